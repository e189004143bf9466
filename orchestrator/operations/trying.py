"""Building and running one configuration, outside any campaign, for a person to watch."""

import os
import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.tables.settings import read_settings
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.dispatch.trials import Trial
from perfcamp.orchestrator.events import Listener, Notice
from perfcamp.orchestrator.operations.previewing import previewing
from perfcamp.orchestrator.records import Result
from perfcamp.orchestrator.wording import settings

_DRAWS = 200  # among which values are sought that suit those given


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
    configuration = _completed(definition, given)
    if assumed := settings({name: value for name, value in configuration.items() if name not in given}):
        listener(Notice(f"Assuming {assumed}"))
    trial = Trial(os.path.abspath(os.path.expanduser(keep)) if keep and cluster.is_local else keep or "")
    with previewing(definition, cluster, listener, trial) as runs:
        return Tried(configuration, runs.run(configuration), runs.units, trial.script or None)


def _completed(definition: Definition, given: Mapping[str, Value]) -> Configuration:
    """Other options are as in the baseline, or have their default or first value, if that is valid."""
    space, where = definition.space, "the configuration"
    usual: Configuration = {name: option.default_or_first for name, option in space.options.items()}

    def filled(rest: Configuration) -> Configuration:
        return read_settings(given, space, where, usual | {k: v for k, v in rest.items() if v is not None})

    try:
        return filled(definition.baseline or {})
    except InputError:
        for draw in islice(Population(space).fresh(random.Random(0)), _DRAWS):
            with suppress(InputError):
                return filled(draw)
        raise
