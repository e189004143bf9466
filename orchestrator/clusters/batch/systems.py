"""Which batch system is meant, and cancelling the jobs that a killed campaign has left in it."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from perfcamp.agents.workspace.locks import locked
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.hosts.listing import BatchSection, HostList
from perfcamp.orchestrator.clusters.batch.lsf import Lsf
from perfcamp.orchestrator.clusters.batch.pbs import Pbs
from perfcamp.orchestrator.clusters.batch.sge import GridEngine
from perfcamp.orchestrator.clusters.batch.slurm import Slurm
from perfcamp.orchestrator.clusters.batch.system import NAME_PATTERN, BatchSystem

SYSTEMS: dict[str, type[BatchSystem]] = {system.key: system for system in (Slurm, Pbs, Lsf, GridEngine)}

KEYS, _RECORD = "keys-", "jobs.json"


def system_of(hosts: HostList) -> BatchSystem:
    if isinstance(hosts.jobs, BatchSection):
        return SYSTEMS[hosts.system](hosts.jobs.directives)
    for system in SYSTEMS.values():
        if os.environ.get(system.job_variable) and (
            system is not GridEngine or "SGE_O_WORKDIR" in os.environ
        ):
            return system()
    remedy = (
        "Put this command in a job's script. To have perfcamp submit jobs, give --hosts a file with [slurm]."
    )
    raise InputError("--hosts allocation", "perfcamp is not running in a batch job", remedy)


def walltime_of(hosts: HostList) -> float | None:
    """The seconds that a job has for its runs. None if there is no limit."""
    if isinstance(hosts.jobs, BatchSection):
        return hosts.jobs.walltime or None
    return system_of(hosts).own_seconds_left() if hosts.jobs else None


def cancel_leftovers(folder: Path) -> None:
    """Only a live campaign holds the lock on the record of its jobs."""
    for key, system in SYSTEMS.items():
        for record in (folder / key).glob(f"{KEYS}*/{_RECORD}") if shutil.which(system.submitter) else ():
            with suppress(OSError, ValueError), locked(record, wait=False) as is_abandoned:
                if is_abandoned:
                    name, directives = json.loads(record.read_text())
                    if re.fullmatch(NAME_PATTERN, name):
                        system(directives, name).close()
                    shutil.rmtree(record.parent, ignore_errors=True)


@contextmanager
def recorded(system: BatchSystem, settings: BatchSection, keys: Path) -> Iterator[None]:
    """The campaign's jobs are cancelled at the end, or else by the next campaign in the same folder."""
    with locked(keys / _RECORD), closing(system):
        (keys / _RECORD).write_text(json.dumps([system.name, settings.directives]))
        yield
