"""`perfcamp explain`."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from perfcamp.inventory.errors import listing
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import Json, Metric, ModelPath
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.wording import aligned, settings, value_text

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

    warnings.simplefilter("ignore", UserWarning)  # It warns of values that were never measured.
    # Only finding the best configuration needs the runs, and it is the default for --to.
    results = Results.load(model, with_runs="best" in (start, end) or (start is None) != (end is None))
    metric = results.metric(metric)
    if ends := {name: text for name, text in (("start", start), ("end", end)) if text is not None}:
        _print_difference(results, metric, analysis.explain_difference(results, metric, **ends), as_json)
        return
    with working("estimating effects"):
        found = analysis.explain(results, metric)
    if as_json:
        print_json({**asdict(found), "notes": results.notes(metric)})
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
        texts = (interaction_text(results, found.metric, pair) for pair in found.interactions)
        yield "\n  ".join(["Interactions:", *texts])
    for effect in found.by_workload:
        change_text = f"{effect.option}: {value_text(effect.reference)} -> {value_text(effect.value)}"
        shares = ([f"  {settings(own.workload)}", f"{own.share:+.0%}"] for own in effect.changes)
        table = aligned([change_text, found.metric], shares)
        yield f"The effect of {effect.option} depends on the workload:\n{table}"
    if results.model.space.workload_names and not found.by_workload:
        yield (
            "No option's effect was seen to depend on the workload, beyond scaling with the workload's size."
        )
    if found.growth:
        yield "\n  ".join(["Growth:", *(law_text(results, found.metric, law) for law in found.growth)])
    if found.irrelevant:
        yield f"{irrelevance(results, found)}: {', '.join(found.irrelevant)}"
    if found.unknown:
        names = ", ".join(found.unknown)
        yield f"These options were never varied alone, so their effects are unknown: {names}"
    yield from results.notes(found.metric)
    if others := [name for name in results.model.learners if name != found.metric]:
        yield f"This is about {found.metric}. For {listing(others)}, add --metric NAME."


def _print_difference(results: "Results", metric: str, found: "Difference", as_json: bool) -> None:
    start, end, before, after, shares = found.start, found.end, found.before, found.after, found.contributions
    if as_json:
        ends = {
            "from": {"configuration": start, "predicted": before},
            "to": {"configuration": end, "predicted": after},
        }
        print_json({"metric": metric, **ends, "contributions": shares, "notes": results.notes(metric)})
        return
    text = partial(results.text, metric)
    rows = [
        [f"{name}: {value_text(start[name])} -> {value_text(end[name])}", text(share, signed=True)]
        for name, share in shares.items()
    ]
    sections = [
        f"From {text(before)}: {settings(start)}\nTo {text(after)}: {settings(end)}",
        aligned(["change", metric], [*rows, ["together", text(after - before, signed=True)]]),
        *results.notes(metric),
    ]
    print(printable("\n\n".join(sections)))
