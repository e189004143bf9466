"""Runs that are made without a campaign's store, to learn something about its program."""

import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.events import Listener, Notice

if TYPE_CHECKING:
    from perfcamp.orchestrator.dispatch.single import SingleRuns
    from perfcamp.orchestrator.dispatch.trials import Trial

_MOST_TRIED = 8  # configurations
_DRAWS = 200  # among which those are picked


@contextmanager
def previewing(
    definition: Definition, cluster: ClusterSpec, listener: Listener, trial: "Trial | None" = None
) -> "Iterator[SingleRuns]":
    from perfcamp.orchestrator.dispatch.single import single_runs  # late, as Dask is

    # A job's nodes must see the folder, and they do not see this machine's temporary files.
    with (
        tempfile.TemporaryDirectory(prefix=".perfcamp-", dir="." if cluster.hosts else None) as folder,
        cluster.opener()(Path(folder)) as opened,
        single_runs(opened, definition, cluster.wait, listener, trial) as runs,
    ):
        yield runs


def list_benchmarks(definition: Definition, cluster: ClusterSpec, listener: Listener) -> list[str]:
    """Of a suite, from the first configuration that works."""
    listener(Notice("Running the suite once, to list its benchmarks."))
    configurations = list(islice(_draws(definition), _MOST_TRIED))
    with previewing(definition, cluster, listener) as runs:
        for configuration in configurations:
            if (run := runs.run(configuration)).benchmarks:
                return list(run.benchmarks or ())
    raise HostError("The suite failed, so its benchmarks are not known.", run)


def works_by_itself(revision: Definition, cluster: ClusterSpec, listener: Listener) -> bool:
    """Whether a git revision's runs work. One that uses what lies outside the revision raises InputError.

    A choice may name a program, so several values of each are run, unless they need builds of their own.
    """
    built = set(revision.system.build_options() or ())
    choices = [name for name, option in revision.space.options.items() if option.kind == "choice"]
    first, *others = islice(_draws(revision), _DRAWS)
    picked = [first]
    for draw in (draw for draw in others if all(draw[name] == first[name] for name in built)):
        if any(all(draw[name] != other[name] for other in picked) for name in choices):
            picked.append(draw)
    listener(Notice("Checking that the program uses no file that differs between the revisions."))
    with previewing(revision, cluster, listener) as runs:
        return all(runs.run(configuration).worked for configuration in picked[:_MOST_TRIED])


def _draws(definition: Definition) -> Iterator[Configuration]:
    population = Population(definition.space)
    population.refuse_if_empty()
    return chain(filter(None, [definition.runnable_baseline]), population.fresh(random.Random(0)))
