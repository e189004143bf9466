"""Removing what perfcamp keeps on hosts between campaigns."""

import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from perfcamp.agents import protocol, tasks
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.hosts.listing import HostSection, read_hosts
from perfcamp.inventory.hosts.ssh_config import Login, SshConfig
from perfcamp.orchestrator.clusters.cluster import HostDownError
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.clusters.ssh.cluster import logins
from perfcamp.orchestrator.clusters.ssh.session import SshSession
from perfcamp.orchestrator.dispatch.agent_client import AgentClient
from perfcamp.orchestrator.dispatch.visiting import visit

_AT_ONCE = 8

Cleaned = tuple[str, int | None]  # the work folder, and the bytes freed, or None while a campaign uses it


def clean_hosts(cluster: ClusterSpec) -> dict[str, dict[str, Any]]:
    """For each host, the fields of `--json`."""
    if cluster.scheduler is not None or cluster.client is not None:
        with cluster.opener()(Path(tempfile.gettempdir())) as opened:
            return {name: _fields(outcome) for name, outcome in visit(opened, _on_worker).items()}
    listed = None if cluster.hosts is None else read_hosts(cluster.hosts)
    if listed and listed.ssh:
        found = logins(listed.ssh, SshConfig(cluster.ssh_config))
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return dict(zip(found, pool.map(lambda pair: _over_ssh(*pair), found.values()), strict=True))
    # A batch system's nodes share their home folder with this machine.
    request = protocol.Clean(listed.jobs.workdir if listed and listed.jobs else None)
    reply: protocol.Reply = protocol.decode(tasks.handle("", protocol.encode(request)))
    return {socket.gethostname(): _fields(reply.answer if reply.error is None else OSError(reply.error))}


def _fields(outcome: Cleaned | Exception) -> dict[str, Any]:
    if isinstance(outcome, Exception):
        return {"folder": None, "bytes": 0, "error": str(outcome)}
    folder, freed = outcome
    error = None if freed is not None else f"a campaign is using {folder}. Stop that campaign first."
    return {"folder": folder, "bytes": freed or 0, "error": error}


async def _on_worker(agent: AgentClient) -> Cleaned:
    await agent.load()
    return await agent.call_now(protocol.Clean())


def _over_ssh(login: Login, section: HostSection) -> dict[str, Any]:
    with closing(SshSession(login, section)) as session:
        try:
            return _fields(session.clean())
        except (HostDownError, InputError) as error:
            return _fields(error)
