"""Where a campaign stands, and what to do next, as `run` and `status` print it."""

import shlex
import shutil
import socket
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.records import HostState, State
from perfcamp.orchestrator.report.changes import Outcome, as_text
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import StoredRun
from perfcamp.orchestrator.wording import (
    aligned,
    changes_text,
    counted,
    duration,
    failure,
    forecast,
    loss_text,
    percent,
    quantity,
    settings,
    standing,
    try_line,
    validation_error,
)

_WATCHED_FAILURES = 3
_MANY_RUNS = 10  # for each configuration
_HEADLINES = {
    State.MET: "its error meets the target",
    State.FOUND: "the best configuration is confirmed",
    State.INFEASIBLE: "no configuration that it measured keeps the limits",
    State.NOISY: "the measurements' own noise is above the target",
    State.EXHAUSTED: "every configuration that can work is measured",
    State.BUDGET: "it reached {limit} before the target was met",
    State.FAILED: "no configuration could be measured",
    State.RUNNING: "it is measuring",
    State.INTERRUPTED: "it was stopped, and can be resumed",
}


def summary(store: StoreReader, is_watched: bool = False) -> str:
    """While a campaign `is_watched`, it shows every host and several failures, and no next steps."""
    status = store.status()
    if comparison := Outcome.of(store):
        return printable("\n\n".join([as_text(comparison), *_hosts(status, False, is_watched)]))
    sections = [findings(status), *_hosts(status, True, is_watched), *status.notes]
    if is_watched:
        latest = [
            f"  {run.result.status} on {run.result.host}: it {run.result.reason}\n"
            f"    {retry_of(store, run) or settings(run.options)}"
            for run in store.latest_failures(_WATCHED_FAILURES)
        ]
        return printable(
            "\n\n".join(sections + (["\n".join(["The latest failures:", *latest])] if latest else []))
        )
    if status.failed and status.state != State.FAILED:
        sections += last_failure(store)
    return printable("\n\n".join([*sections, _next_steps(status, store)]))


def findings(status: Status) -> str:
    said = filter(None, [standing(status.best) if status.best else None])
    return "\n\n".join([_figures(status), *_front(status), *said])


def last_failure(store: StoreReader) -> list[str]:
    """Empty if no run has failed."""
    return [
        f"The last failure, with {settings(run.options)}:\n{failure(run.result, retry_of(store, run))}"
        for run in store.latest_failures(1)
    ]


def retry_of(store: StoreReader, run: StoredRun, folder_name: str = "") -> str:
    """The `try` command for a run. Empty unless the campaign runs a program."""
    if not store.origin().commands:
        return ""
    return try_line(folder_name or store.folder, run.options, run.result.host, store.status().host_flags)


def _figures(status: Status) -> str:
    headline = describe_aim(status).headlines.get(status.state) or _HEADLINES[status.state]
    headline = headline.format(limit=f"`{status.limit}`" if status.limit else "a limit")
    rows = [("measured", f"{counted(status.measured, 'configuration')} in {counted(status.runs, 'run')}")]
    rows.append(("failed", counted(status.failed, "configuration")))
    if status.cut_short:
        rows.append(("cut short", f"{counted(status.cut_short, 'configuration')} that had already lost"))
    if status.imported:
        rows.append(("imported", counted(status.imported, "configuration")))
    rows += [("require", text) for text in status.require]
    if found := status.best or status.nearest:
        rows += _best(status, found, "best" if status.best else "nearest") if not status.front else []
    else:
        rows += _errors(status)
    if describe_aim(status).has_target:
        rows.append(("target", percent(status.target)))
    if status.noise is not None:
        what = (
            "a single run, from repeats at different times"
            if status.spreads_runs
            else "a measurement, from its repeats"
        )
        rows.append(("noise", f"{percent(status.noise)} in {what}"))
    rows.append(("elapsed", duration(status.elapsed)))
    if ahead := forecast(status):
        rows.append(("forecast", ahead))
    if not status.notes:
        rows += [("fails if", text) for text in status.failing]
    return "\n".join(
        [f"{status.name}: {status.state} ({headline})", *(f"  {name:9} {text}" for name, text in rows)]
    )


def _hosts(status: Status, with_factors: bool, is_watched: bool) -> Iterator[str]:
    """Nothing for this machine alone, unless the campaign is watched."""
    is_live = status.state == State.RUNNING
    hosts = {
        name: one
        for name, one in status.hosts.items()
        if is_live or one["runs"] or one["state"] != HostState.STARTING
    }
    unshown = {"replay"} if is_watched else {socket.gethostname(), "replay"}
    if set(hosts) <= unshown and not any(one["reason"] for one in hosts.values()):
        return
    rows = (
        [
            name,
            host["state"]
            if is_live or host["state"] not in (HostState.READY, HostState.STARTING, HostState.SERVING)
            else "done",
            *(f"{host[count]:,}" for count in ("runs", "failed", "lost")),
            duration(host["seconds"]),
            *([f"{host['factor']:.2f}"] if with_factors else []),
        ]
        for name, host in hosts.items()
    )
    yield aligned(
        ["host", "state", "runs", "failed", "lost", "time", *(["factor"] if with_factors else [])], rows
    )
    told = HostState.SET_ASIDE if status.notes else ""
    yield from (
        f"{name}: {one['reason']}" for name, one in hosts.items() if one["reason"] and one["state"] != told
    )


def _errors(status: Status) -> Iterator[tuple[str, str]]:
    for metric, error in status.errors.items():
        if not status.audited:
            yield "error", validation_error(metric, error)
            continue
        yield (
            "error",
            f"{percent(error)} in {metric}, on the last {status.audited} that it predicted before measuring",
        )
        if (bound := status.bounds.get(metric)) is not None:
            yield "bound", f"{percent(bound)} on configurations that it never ran, with 95% confidence"


def _best(status: Status, best: dict[str, Any], label: str) -> Iterator[tuple[str, str]]:
    metric, number = best["metric"], partial(_number, status)
    yield label, _described(best)
    runs = counted(best["runs"], "new run" if best["confirmed"] else "run") + (
        " on each workload" if "loss" in best else ""
    )
    spread = (
        ", from {} to {}".format(*(number(metric, end) for end in best["range"])) if best["runs"] > 1 else ""
    )
    doubt = ", not yet confirmed" if label == "best" and not best["confirmed"] else ""
    yield metric, f"{number(metric, best['value'])} in {runs}{spread}{doubt}"
    yield from (
        (name, number(name, value)) for name, value in best.get("metrics", {}).items() if name != metric
    )
    if "loss" in best:
        yield "loss", loss_text(best["loss"], best["across"])
        for one in best["workloads"]:
            loss, value = percent(round(one["loss"], 3)), number(metric, one["metrics"][metric])
            yield "", f"{loss:>6} on {settings(one['workload'])}, with {value}"
    if (usual := best.get("baseline")) and best["changes"] and usual["value"] is not None:
        figures = ", ".join(f"{name} {number(name, value)}" for name, value in usual["metrics"].items())
        yield "baseline", f"{figures} in {counted(usual['runs'], 'new run' if best['confirmed'] else 'run')}"


def _front(status: Status) -> Iterator[str]:
    if not (status.front and status.best):
        return
    names, usual = list(status.front[0]["metrics"]), status.best.get("baseline") or {"value": None}
    rows = [(one["metrics"], _described(one)) for one in status.front]
    if usual["value"] is not None and all(one["changes"] for one in status.front):
        rows.append((usual["metrics"], "(the baseline, which is not on the front)"))
    header, *lines = aligned(
        names, ([_number(status, name, row[name]) for name in names] for row, _ in rows)
    ).splitlines()
    width = max(map(len, [header, *lines]))
    doubt = "" if status.best["confirmed"] else ", not yet confirmed"
    yield "\n".join(
        [
            f"The Pareto front{doubt}. None of these is beaten in every metric:",
            header,
            *(f"{line:{width}}  {text}" for line, (_, text) in zip(lines, rows, strict=True)),
        ]
    )


def _number(status: Status, metric: str, value: float) -> str:
    if unit := status.units.get(metric):
        return quantity(value, unit)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _described(found: dict[str, Any]) -> str:
    if "changes" not in found:
        return settings(found["configuration"])
    return changes_text(found["changes"], {})


def _next_steps(status: Status, store: StoreReader) -> str:
    command, place = _command(), shlex.quote(str(store.folder))
    campaign = store.origin().campaign or ""
    table = "[stop]" + (f" in {campaign}" if Path(campaign).is_relative_to(store.folder.absolute()) else "")
    steps = []
    if status.state == State.INTERRUPTED:
        steps.append("Run the campaign again to resume it.")
    elif status.state == State.BUDGET:
        keys = f"`{status.limit}`" if status.limit else "`max_configurations` or `max_time`"
        steps.append(f"To go on, set a higher {keys} under {table}, and run it again.")
        if (
            describe_aim(status).has_target
            and status.error_bound is None
            and status.runs > _MANY_RUNS * status.measured
        ):
            steps.append("Most of its runs were repeats. Fewer of them, under [measure], get further sooner.")
    elif status.state == State.INFEASIBLE:
        further = f", or set a higher `{status.limit}`" if status.limit else ""
        steps.append(f"Loosen `require`{further}, and run it again. Its results are kept.")
    elif status.state == State.NOISY:
        steps.append("Change the target or the repeats, and run it again. Its results are kept.")
    elif status.state == State.FAILED:
        steps.append(
            "Fix the cause, and run it again. If only some configurations can work, add a constraint."
        )
    if status.error is not None:
        steps.append(f"Read the report:       {command} report {place}")
        steps.append(f"Find the best:         {command} best {place}")
        steps.append(f"See what matters:      {command} explain {place}")
    if status.measured:
        steps.append(f"See the measurements:  {command} export {place} > measured.csv")
    if status.failed:
        steps.append(f"See each failure:      {command} export {place} --output")
    return "\n".join(["Next:", *(f"  {step}" for step in steps or ["Wait for the first results."])])


def _command() -> str:
    """How this command can be typed again, also from a virtual environment that is not active."""
    called = Path(sys.argv[0])
    if called.name != "perfcamp" or shutil.which("perfcamp"):
        return "perfcamp"
    return shlex.quote(str(called))
