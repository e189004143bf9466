"""Jobs for an agent, written out by hand."""

import hashlib
import os
import sys

from perfcamp.agents.agent import Agent
from perfcamp.agents.protocol import AgentSettings, FileEntry, FilePiece, RunSpec, SetUp, Step


def step(*scripts, timeout=None, env=None, files=None):
    commands = [["sh", "-c", script] if isinstance(script, str) else script for script in scripts]
    return Step(commands, env or {}, files or {}, timeout)


def run(agent, *scripts, build=None, patterns=None, memory_limit=None, cpus=(), **settings):
    spec = RunSpec(
        step(*scripts, **settings), build or Step(), patterns=patterns or {}, memory_limit=memory_limit
    )
    return agent.run(spec, cpus)


def ship(agent, files):
    """Returns the digests that had to be sent. None stands for a folder."""
    digests = {
        name: hashlib.sha256(text.encode()).hexdigest() if text else "" for name, text in files.items()
    }
    missing = agent.missing_files(list(filter(None, digests.values())))
    agent.receive(
        [
            FilePiece(digest, files[name].encode(), True)
            for name, digest in digests.items()
            if digest in missing
        ]
    )
    agent.lay_out([FileEntry(name, digest) for name, digest in digests.items()])
    return missing


def started(files=None, cache_bytes=1 << 30, slots=2, campaign="", **settings):
    agent = Agent(AgentSettings(slots, os.path.abspath(f"perfcamp-{os.urandom(4).hex()}"), **settings))
    ship(agent, files or {})
    agent.set_up(SetUp(Step(), cache_bytes, campaign=campaign, shares_builds=not campaign))
    return agent


def python(code):
    return [sys.executable, "-I", "-S", "-c", code]
