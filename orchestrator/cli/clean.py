"""`perfcamp clean`."""

import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from agents import tasks
from inventory.errors import InputError
from inventory.hosts.listing import HostSection, read_hosts
from inventory.hosts.ssh_config import Login, SshConfig
from inventory.tables.cells import printable
from orchestrator.cli import printing
from orchestrator.clusters.choice import Choice
from orchestrator.clusters.cluster import HostDownError
from orchestrator.clusters.ssh.hosts import logins
from orchestrator.clusters.ssh.session import Session
from orchestrator.dispatch.link import Link
from orchestrator.dispatch.visiting import visit
from orchestrator.wording import quantity

_AT_ONCE = 8


def clean_hosts(choice: Choice, as_json: bool) -> int:
    """Returns the exit code."""
    hosts = {name: _findings(outcome) for name, outcome in _outcomes(choice).items()}
    if as_json:
        printing.print_json({"hosts": hosts})
    for name, found in () if as_json else hosts.items():
        print(
            printable(
                f"{name}: "
                + (found["error"] or f"removed {quantity(found['bytes'], 'B')} from {found['folder']}")
            )
        )
    return int(any(found["error"] for found in hosts.values()))


def _outcomes(choice: Choice) -> dict[str, Any]:
    if choice.scheduler is not None:
        with choice.opener()(Path(tempfile.gettempdir())) as cluster:
            return visit(cluster, _on_worker)
    listed = None if choice.hosts is None else read_hosts(choice.hosts)
    if listed and listed.ssh:
        found = logins(listed.ssh, SshConfig(choice.ssh_config))
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return dict(zip(found, pool.map(lambda pair: _over_ssh(*pair), found.values()), strict=True))
    # Slurm's nodes share their home folder with this machine.
    worked, answer = tasks.handle(("clean", listed.slurm.workdir if listed and listed.slurm else None))
    return {socket.gethostname(): answer if worked else OSError(answer)}


async def _on_worker(link: Link) -> Any:
    await link.load()
    return await link.ask("clean", None)


def _over_ssh(login: Login, host: HostSection) -> Any:
    with closing(Session(login, host)) as session:
        try:
            return session.clean()
        except (HostDownError, InputError) as error:
            return error


def _findings(outcome: Any) -> dict[str, Any]:
    if isinstance(outcome, Exception):
        return {"folder": None, "bytes": 0, "error": str(outcome)}
    folder, freed = outcome
    error = None if freed is not None else f"a campaign is using {folder}. Stop it first."
    return {"folder": folder, "bytes": freed or 0, "error": error}
