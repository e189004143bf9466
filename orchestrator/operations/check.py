"""Trying a campaign on each host, with one build and run, before any time is spent on it."""

import asyncio
import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from perfcamp.agents import protocol
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.orchestrator.aims.rounds.fitting import LearnerSpec
from perfcamp.orchestrator.campaign import check_rule
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.dispatch.agent_client import AgentClient
from perfcamp.orchestrator.dispatch.cluster_runner import hosts_of_a_run
from perfcamp.orchestrator.dispatch.provisioning import choose_counter, provision, run_spec, set_up
from perfcamp.orchestrator.dispatch.reading import read_result
from perfcamp.orchestrator.dispatch.single import single_runs
from perfcamp.orchestrator.dispatch.visiting import visit
from perfcamp.orchestrator.events import Listener, Notice, ignore
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.hosts import BUSY_CORES, SHORTEST
from perfcamp.orchestrator.loop.telling import with_formulas
from perfcamp.orchestrator.records import Result, RunStatus
from perfcamp.orchestrator.wording import error_text, failure, settings

_LITTLE_SPACE = 500 << 20
_CALM_SECONDS = 0.3  # for the agent's own start to pass, before the load is measured


@dataclass(frozen=True)
class HostCheck:
    """What one host is like, and how the trial run went there."""

    description: protocol.HostDescription
    busy_cores: float
    build_seconds: float | None
    run: Result

    @property
    def warnings(self) -> list[str]:
        varies = self.description.facts["governor"] not in (None, "performance")
        found = {
            "The host is busy, which will disturb the timings.": self.busy_cores > BUSY_CORES,
            "The host's disk is nearly full.": self.description.free_bytes < _LITTLE_SPACE,
            "The CPU governor lets the speed vary. `performance` gives steadier timings.": varies,
            "The run is too short to time well.": (self.run.wall_time or 1) < SHORTEST,
        }
        return [text for text, holds in found.items() if holds]


def check_fields(found: HostCheck | Exception, retry: str = "") -> dict[str, Any]:
    """One host in `--json`."""
    if isinstance(found, Exception):
        return {"ok": False, "error": error_text(found)}
    return {
        "ok": found.run.worked,
        "error": None if found.run.worked else failure(found.run, retry),
        **found.description.facts,
        "free_bytes": found.description.free_bytes,
        "busy_cores": found.busy_cores,
        "cgroups": found.description.has_cgroups,
        "build_seconds": found.build_seconds,
        "load": found.run.load,
        "metrics": found.run.metrics,
        "warnings": found.warnings,
    }


def check_hosts(
    definition: Definition, cluster: ClusterSpec, listener: Listener = ignore
) -> tuple[Configuration, dict[str, HostCheck | Exception]]:
    """The configuration that was tried, and what came of it on each host. A replay needs no host."""
    check_rule(definition.runnable())
    LearnerSpec(definition, None)
    population = Population(definition.space)
    population.refuse_if_empty()
    configuration = definition.baseline or next(population.fresh(random.Random(0)))
    if not (program := definition.program):
        return configuration, {}
    listener(Notice(f"Trying {settings(configuration)}"))
    with cluster.opener()(Path(f"{definition.name}.perfcamp")) as opened:
        spans = bool(program.nodes) or program.settings.service_apart
        hosts_of_a_run(opened, definition, True, ignore, False)
        found = visit(
            opened, lambda agent: _try(agent, definition, None if spans else configuration, listener)
        )
        if not spans or not all(isinstance(check, HostCheck) for check in found.values()):
            return configuration, found
        with single_runs(opened, definition, cluster.wait, listener) as runs:
            run = runs.run(configuration)
        return configuration, {
            name: replace(check, run=run) for name, check in found.items() if isinstance(check, HostCheck)
        }


async def _try(
    agent: AgentClient, definition: Definition, configuration: Configuration | None, emit: Listener
) -> HostCheck:
    """Without a configuration, it makes no run: one that spans hosts follows, for all of them."""
    program = definition.programs[0]
    description = await provision(agent, [program], emit)
    await asyncio.sleep(_CALM_SECONDS)
    busy = round(await agent.call(protocol.MeasureLoad()), 1)
    await set_up(agent, program, [], emit)
    if configuration is None:
        return HostCheck(description, busy, None, Result(RunStatus.OK))
    await choose_counter(agent, program, identity := Identity())
    spec = replace(run_spec(program, configuration, definition.needed), counter=identity.counter or "")
    outcome = await agent.call(protocol.MakeRun(spec))
    result = with_formulas(definition, configuration, read_result(program, outcome, {}))
    return HostCheck(description, busy, outcome.build_seconds, result)
