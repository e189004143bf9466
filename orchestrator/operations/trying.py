"""Building and running one configuration, outside any campaign, for a person to watch."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.tables.settings import completed
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.dispatch.trials import Trial
from perfcamp.orchestrator.events import Listener, Notice
from perfcamp.orchestrator.operations.previewing import previewing
from perfcamp.orchestrator.records import Result
from perfcamp.orchestrator.wording import settings


@dataclass(frozen=True)
class Tried:
    """One run. `script` repeats it on its host, if its folder was kept."""

    configuration: Configuration
    run: Result
    units: dict[str, str]
    script: str | None


def try_configuration(
    definition: Definition,
    given: Mapping[str, Value],
    keep: str | None,
    cluster: ClusterSpec,
    listener: Listener,
) -> Tried:
    """Nothing is stored. On another host, a relative `keep` starts at the home folder there."""
    if not (program := definition.program):
        remedy = "Look the configuration up in the table."
        raise InputError(definition.path, "replays a table, so there is nothing to run", remedy)
    if keep and program.nodes:
        raise InputError("--keep", "cannot keep a run that has `nodes`", "Leave --keep out.")
    configuration = completed(given, definition.space, "the configuration", definition.baseline)
    if assumed := settings({name: value for name, value in configuration.items() if name not in given}):
        listener(Notice(f"Assuming {assumed}"))
    trial = Trial(os.path.abspath(os.path.expanduser(keep)) if keep and cluster.is_local else keep or "")
    with previewing(definition, cluster, listener, trial) as runs:
        return Tried(configuration, runs.run(configuration), runs.units, trial.script or None)
