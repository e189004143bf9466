"""Where a campaign stands, and what to do next, as `run` and `status` print it."""

import shlex
import shutil
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.records import HostState, Purpose, State
from perfcamp.orchestrator.report.changes import Outcome
from perfcamp.orchestrator.report.outcomes import as_text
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

_WATCHED_FAILURES, _MOST_RUNNING = 3, 20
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
    if not is_watched:
        if status.failed and status.state != State.FAILED:
            sections += last_failure(store)
        sections.append(_next_steps(status, store))
    elif failures := store.latest_failures(_WATCHED_FAILURES):
        latest = (
            f"  {run.result.status} on {run.result.host}: it {run.result.reason}\n"
            f"    {retry_of(store, run) or settings(run.options)}"
            for run in failures
        )
        sections.append("\n".join(["The latest failures:", *latest]))
    return printable("\n\n".join(sections))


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
    if not (found := status.best or status.nearest):
        rows += _errors(status)
    elif not status.front:
        rows += _best(status, found, "best" if status.best else "nearest")
    if describe_aim(status).has_target:
        rows.append(("target", percent(status.target)))
    if status.noise is not None:
        what = "a measurement, from its repeats"
        if status.spreads_runs:
            what = "a single run, from repeats at different times"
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
        name: host
        for name, host in status.hosts.items()
        if is_live or host["runs"] or host["state"] not in (HostState.STARTING, HostState.QUEUED)
    }
    yield from _running(hosts)
    if ended := {name: host for name, host in hosts.items() if _has_ended_normally(host)}:
        hosts = {name: host for name, host in hosts.items() if name not in ended}
        totals = {
            count: sum(host[count] for host in ended.values())
            for count in ("runs", "failed", "lost", "seconds")
        }
        hosts[counted(len(ended), "earlier host")] = {
            **totals,
            "state": HostState.ENDED,
            "factor": 1,
            "reason": "",
        }
    unshown = {"replay"} if is_watched else {socket.gethostname(), "replay"}
    if set(hosts) <= unshown and not any(host["reason"] for host in hosts.values()):
        return
    table = [["host", "state", "runs", "failed", "lost", "time", "factor"]]
    for name, host in hosts.items():
        is_done = not is_live and host["state"] in (HostState.READY, HostState.STARTING, HostState.SERVING)
        state = "done" if is_done else host["state"]
        counts = (f"{host[count]:,}" for count in ("runs", "failed", "lost"))
        table.append([name, state, *counts, duration(host["seconds"]), f"{host['factor']:.2f}"])
    header, *rows = table if with_factors else [row[:-1] for row in table]
    yield aligned(header, rows)
    for name, host in hosts.items():
        is_in_notes = status.notes and host["state"] == HostState.SET_ASIDE
        if host["reason"] and not is_in_notes:
            yield f"{name}: {host['reason']}"


def _has_ended_normally(host: Mapping[str, Any]) -> bool:
    """A node whose job is over. One that has a factor is worth its own line."""
    return bool(host["state"] == HostState.ENDED and host["factor"] == 1)


def _running(hosts: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """The runs that have been going on longest."""
    runs = sorted(
        ((name, run) for name, host in hosts.items() for run in host.get("running", ())),
        key=lambda entry: entry[1]["since"],
    )
    lines = []
    for name, run in runs[:_MOST_RUNNING]:
        age, what = duration(max(time.time() - run["since"], 0)), shorten(settings(run["configuration"]), 200)
        is_usual = run["purpose"] in (Purpose.MEASURE, Purpose.COMPARE)
        lines.append(f"  {name} for {age}: {what}" + ("" if is_usual else f" ({run['purpose']})"))
    if len(runs) > len(lines):
        lines.append(f"  and {len(runs) - len(lines):,} more, which --json lists")
    if lines:
        yield "\n".join(["Running now:", *lines])


def _errors(status: Status) -> Iterator[tuple[str, str]]:
    for metric, error in status.errors.items():
        if not status.audited:
            yield "error", validation_error(metric, error)
            continue
        basis = f"on the last {status.audited} that it predicted before measuring"
        yield "error", f"{percent(error)} in {metric}, {basis}"
        if (bound := status.bounds.get(metric)) is not None:
            yield "bound", f"{percent(bound)} on configurations that it never ran, with 95% confidence"


def _best(status: Status, best: dict[str, Any], label: str) -> Iterator[tuple[str, str]]:
    metric, number = best["metric"], partial(_number, status)
    yield label, _described(best)
    kind = "new run" if best["confirmed"] else "run"
    text = f"{number(metric, best['value'])} in {counted(best['runs'], kind)}"
    if "loss" in best:
        text += " on each workload"
    if best["runs"] > 1:
        text += ", from {} to {}".format(*(number(metric, end) for end in best["range"]))
    if label == "best" and not best["confirmed"]:
        text += ", not yet confirmed"
    yield metric, text
    for name, value in best.get("metrics", {}).items():
        if name != metric:
            yield name, number(name, value)
    if "loss" in best:
        yield "loss", loss_text(best["loss"], best["across"])
        for part in best["workloads"]:
            loss, value = percent(round(part["loss"], 3)), number(metric, part["metrics"][metric])
            yield "", f"{loss:>6} on {settings(part['workload'])}, with {value}"
    if (usual := best.get("baseline")) and best["changes"] and usual["value"] is not None:
        figures = ", ".join(f"{name} {number(name, value)}" for name, value in usual["metrics"].items())
        yield "baseline", f"{figures} in {counted(usual['runs'], kind)}"


def _front(status: Status) -> Iterator[str]:
    if not (status.front and status.best):
        return
    names, usual = list(status.front[0]["metrics"]), status.best.get("baseline") or {"value": None}
    rows = [(member["metrics"], _described(member)) for member in status.front]
    if usual["value"] is not None and all(member["changes"] for member in status.front):
        rows.append((usual["metrics"], "(the baseline, which is not on the front)"))
    cells = ([_number(status, name, values[name]) for name in names] for values, _ in rows)
    table = aligned(names, cells, [text for _, text in rows])
    doubt = "" if status.best["confirmed"] else ", not yet confirmed"
    yield f"The Pareto front{doubt}. None of these is beaten in every metric:\n{table}"


def _number(status: Status, metric: str, value: float) -> str:
    if unit := status.units.get(metric):
        return quantity(value, unit)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _described(found: dict[str, Any]) -> str:
    if "changes" not in found:
        return settings(found["configuration"])
    return changes_text(found["changes"], {})


def steps_to_go_on(status: Status, campaign: str | None, folder: Path, shown: Path) -> list[str]:
    """What to do about a campaign that has not reached its aim. `shown` stands for the folder's path."""
    table, file = "[stop]", Path(campaign or "")
    if file.is_relative_to(folder.absolute()):
        table += f" in {shown / file.relative_to(folder.absolute())}"
    steps = []
    if status.state == State.INTERRUPTED:
        steps.append("Run the campaign again to resume it.")
    elif status.state == State.BUDGET:
        keys = f"`{status.limit}`" if status.limit else "`max_configurations` or `max_time`"
        steps.append(f"To go on, set a higher {keys} under {table}, and run it again.")
        lacks_bound = describe_aim(status).has_target and status.error_bound is None
        if lacks_bound and status.runs > _MANY_RUNS * status.measured:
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
    return steps


def _next_steps(status: Status, store: StoreReader) -> str:
    command, place = _command(), shlex.quote(str(store.folder))
    steps = steps_to_go_on(status, store.origin().campaign, store.folder, store.folder.absolute())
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
