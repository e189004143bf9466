"""`perfcamp check`."""

import asyncio
import random
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inventory.campaigns.definition import Definition, load_campaign
from inventory.campaigns.program import Program
from inventory.errors import InputError
from inventory.spaces.options import Configuration
from inventory.spaces.solving.population import Population
from inventory.tables.cells import printable
from orchestrator.campaign.hosts.conditions import BUSY_CORES, SHORTEST
from orchestrator.cli import printing
from orchestrator.cli.signals import stop_on_signals
from orchestrator.clusters.choice import Choice
from orchestrator.dispatch import preparing
from orchestrator.dispatch.link import Link
from orchestrator.dispatch.visiting import visit
from orchestrator.records import Result
from orchestrator.wording import counted, error_text, failure, quantity, settings

_LITTLE_SPACE = 500 << 20
_CALM_SECONDS = 0.3


def check_hosts(name: str, choice: Choice, as_json: bool) -> int:
    """Returns the exit code."""
    stop_on_signals()
    definition = load_campaign(name).runnable()
    configuration = _configuration(definition)
    if not isinstance(program := definition.system, Program):
        rows = len(definition.space.rows or ())
        text = f"{definition.path} replays {counted(rows, 'configuration')} from a table, and needs no host."
        printing.print_json({"ok": True, "hosts": {}}) if as_json else print(text)
        return 0
    printing.say(f"Trying {settings(configuration)}")
    with choice.opener()(Path(f"{definition.name}.perfcamp")) as cluster:
        outcomes = visit(cluster, lambda link: _try(link, program, configuration))
    hosts = {host: _findings(outcome) for host, outcome in outcomes.items()}
    passed = all(found["ok"] for found in hosts.values())
    if as_json:
        printing.print_json({"ok": passed, "configuration": configuration, "hosts": hosts})
    else:
        print(printable("\n\n".join("\n".join(_lines(host, found)) for host, found in hosts.items())))
    if all(isinstance(outcome, InputError) for outcome in outcomes.values()):
        raise next(iter(outcomes.values()))
    return 0 if passed else 1


def _configuration(definition: Definition) -> Configuration:
    population = Population(definition.space)
    population.refuse_if_empty()
    return next(population.fresh(random.Random(0)))


async def _try(link: Link, program: Program, configuration: Configuration) -> dict[str, Any]:
    description = await preparing.start(link, program)
    await asyncio.sleep(_CALM_SECONDS)
    busy = await link.call("busy_cores")
    await preparing.set_up(link, program, [], printing.say)
    answer = await link.call("run", program.job(configuration))
    answer.pop("restart", None)
    built = answer.pop("build_seconds", None)
    return {**description, "busy_cores": round(busy, 1), "build_seconds": built, "run": Result(**answer)}


def _findings(outcome: Any) -> dict[str, Any]:
    if isinstance(outcome, Exception):
        return {"ok": False, "error": error_text(outcome)}
    run, facts = outcome["run"], outcome["facts"]
    warnings = {
        "It is busy, which will disturb the timings.": outcome["busy_cores"] > BUSY_CORES,
        "Its disk is nearly full.": outcome["free_bytes"] < _LITTLE_SPACE,
        "Its governor lets the speed vary. `performance` gives steadier timings.": facts["governor"]
        not in (None, "performance"),
        "The run is too short to time well.": run.metrics.get("time", 1) < SHORTEST,
    }
    return {
        "ok": run.status == "ok",
        "error": None if run.status == "ok" else failure(run),
        **facts,
        **{name: outcome[name] for name in ("free_bytes", "busy_cores", "cgroups", "build_seconds")},
        "load": run.load,
        "metrics": run.metrics,
        "warnings": [text for text, holds in warnings.items() if holds],
    }


def _lines(host: str, found: dict[str, Any]) -> Iterator[str]:
    yield f"{host}: {'ok' if found['ok'] else 'failed'}"
    if "python" in found:
        rows = [
            ("login", f"{found['hostname']}, {found['kernel']}"),
            ("python", found["python"]),
            (
                "cpu",
                f"{found['cpu']}, {counted(found['cores'], 'core')}, {'no ' * (not found['cgroups'])}cgroups",
            ),
            *(("tool", f"{name}: {version}") for name, version in found["tools"].items()),
            ("disk", f"{quantity(found['free_bytes'], 'B')} free"),
            ("load", f"{found['busy_cores']} cores busy, load average {found['load']}"),
            *([("build", f"{found['build_seconds']:.3g} s")] if found["build_seconds"] is not None else []),
            *(
                [("run", "  ".join(f"{name} {value:.4g}" for name, value in found["metrics"].items()))]
                * found["ok"]
            ),
            *(("warning", text) for text in found["warnings"]),
        ]
        yield from (f"  {name:8} {text}" for name, text in rows)
    if found["error"]:
        yield textwrap.indent(textwrap.dedent(found["error"]), "  ")
