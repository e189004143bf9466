"""Jobs for an agent, written out by hand."""

import hashlib
import os
import sys

from agents.agent import Agent
from tests.support import marked_processes


def step(*scripts, timeout=None, env=None, files=None):
    commands = [["sh", "-c", script] if isinstance(script, str) else script for script in scripts]
    return {"commands": commands, "env": env or {}, "files": files or {}, "timeout": timeout}


def run(agent, *scripts, build=None, patterns=None, job=None, cpus=(), exit_codes=(0,), **settings):
    timed = {**step(*scripts, **settings), "exit_codes": exit_codes}
    return agent.run(
        {"build": build or step(), "run": timed, "patterns": patterns or {}, **(job or {})}, cpus
    )


def ship(agent, files):
    """Returns the digests that had to be sent. None stands for a folder."""
    digests = {
        name: hashlib.sha256(text.encode()).hexdigest() if text else "" for name, text in files.items()
    }
    missing = agent.missing(list(filter(None, digests.values())))
    agent.receive(
        [(digest, files[name].encode(), True) for name, digest in digests.items() if digest in missing]
    )
    agent.lay_out([(name, digest, False, 0) for name, digest in digests.items()])
    return missing


def started(files=None, cache_bytes=1 << 30, slots=2, **settings):
    agent = Agent(slots, os.path.abspath(f"perfcamp-{os.urandom(4).hex()}"), **settings)
    ship(agent, files or {})
    agent.set_up(step(), cache_bytes)
    return agent


def python(code):
    return [sys.executable, "-I", "-S", "-c", code]


def sleepers():
    return [process for process in marked_processes() if process.name() == "sleep"]
