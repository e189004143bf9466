"""`perfcamp explain`."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from perfcamp.inventory.errors import listing
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import (
    Json,
    Metric,
    ModelPath,
)
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.wording import (
    aligned,
    settings,
    value_text,
)

if TYPE_CHECKING:
    from perfcamp.orchestrator.analysis.explain import Difference, Explanation
    from perfcamp.orchestrator.analysis.results import Results

_END = '`best`, `baseline`, or options such as "level=3 threads=2".'


def explain(
    model: ModelPath,
    metric: Metric = None,
    start: Annotated[str | None, typer.Option("--from", metavar="CONFIGURATION", help=_END)] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="CONFIGURATION", help="As --from, or only what differs.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what each option costs, or why two configurations differ."""
    from perfcamp.orchestrator.analysis import explain as analysis
    from perfcamp.orchestrator.analysis.results import Results
    from perfcamp.orchestrator.terminal import working

    warnings.simplefilter("ignore", UserWarning)  # of values that were never measured
    results = Results.load(model, with_runs="best" in (start, end) or (start is None) != (end is None))
    metric = results.metric(metric)
    if ends := {name: text for name, text in (("start", start), ("end", end)) if text is not None}:
        _print_difference(results, metric, analysis.explain_difference(results, metric, **ends), as_json)
        return
    with working("estimating effects"):
        found = analysis.explain(results, metric)
    if as_json:
        print_json({**asdict(found), "notes": _notes(results, metric)})
    else:
        print(printable("\n\n".join(_sections(results, found))))


def _sections(results: "Results", found: "Explanation") -> Iterator[str]:
    from perfcamp.orchestrator.analysis.explain import interaction_text, irrelevance
    from perfcamp.orchestrator.analysis.predict import law_text

    change = partial(results.text, found.metric, signed=True)
    yield f"A typical configuration has {found.metric} {results.text(found.metric, found.typical)}."
    rows = (
        [
            f"{effect.option}: {value_text(effect.reference)} -> {value_text(level.value)}",
            change(level.change),
            f"{change(level.low)} to {change(level.high)}",
        ]
        for effect in found.effects
        for level in effect.levels
    )
    if found.effects:
        yield aligned(["change", "on average", "in 9 configurations of 10"], rows)
    if found.interactions:
        texts = (interaction_text(results, found.metric, one) for one in found.interactions)
        yield "\n  ".join(["Interactions:", *texts])
    for one in found.by_workload:
        change_text = f"{one.option}: {value_text(one.reference)} -> {value_text(one.value)}"
        shares = ([f"  {settings(own.workload)}", f"{own.share:+.0%}"] for own in one.changes)
        table = aligned([change_text, found.metric], shares)
        yield f"The effect of {one.option} depends on the workload:\n{table}"
    if results.model.space.workload_names and not found.by_workload:
        yield (
            "No option's effect was seen to depend on the workload, beyond scaling with the workload's size."
        )
    if found.growth:
        yield "\n  ".join(["Growth:", *(law_text(results, found.metric, one) for one in found.growth)])
    if found.irrelevant:
        yield f"{irrelevance(results, found)}: {', '.join(found.irrelevant)}"
    if found.unknown:
        yield (
            f"These options were never varied alone, so their effects are unknown: {', '.join(found.unknown)}"
        )
    yield from _notes(results, found.metric)
    if others := [one for one in results.model.learners if one != found.metric]:
        yield f"This is about {found.metric}. For {listing(others)}, add --metric NAME."


def _notes(results: "Results", metric: str) -> list[str]:
    return [results.caveat(metric), *results.doubts([metric])]


def _print_difference(results: "Results", metric: str, found: "Difference", as_json: bool) -> None:
    start, end, before, after, shares = found.start, found.end, found.before, found.after, found.contributions
    if as_json:
        ends = {
            "from": {"configuration": start, "predicted": before},
            "to": {"configuration": end, "predicted": after},
        }
        print_json({"metric": metric, **ends, "contributions": shares, "notes": _notes(results, metric)})
        return
    text = partial(results.text, metric)
    rows = [
        [f"{name}: {value_text(start[name])} -> {value_text(end[name])}", text(share, signed=True)]
        for name, share in shares.items()
    ]
    sections = [
        f"From {text(before)}: {settings(start)}\nTo {text(after)}: {settings(end)}",
        aligned(["change", metric], [*rows, ["together", text(after - before, signed=True)]]),
        *_notes(results, metric),
    ]
    print(printable("\n\n".join(sections)))
