"""`perfcamp explain`."""

import shlex
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from inventory.errors import InputError
from inventory.spaces.options import Configuration
from inventory.tables.cells import printable
from inventory.tables.settings import read_pairs, read_settings
from learners.analysis.difference import contributions
from orchestrator.answers.best import find_best
from orchestrator.answers.explanation import Explanation, explain, interaction_text, irrelevance
from orchestrator.answers.knowledge import Knowledge
from orchestrator.cli.printing import aligned, print_json
from orchestrator.wording import settings, value_text


def print_explanation(
    path: Path, named: str | None, start: str | None, end: str | None, as_json: bool
) -> None:
    warnings.simplefilter("ignore", UserWarning)  # of values that were never measured
    knowledge = Knowledge.load(path)
    metric = knowledge.metric(named)
    if start is not None or end is not None:
        first = _configuration(knowledge, metric, "baseline" if start is None else start, "--from", None)
        second = _configuration(knowledge, metric, "best" if end is None else end, "--to", first)
        _print_difference(knowledge, metric, first, second, as_json)
    elif as_json:
        print_json({**asdict(explain(knowledge, metric)), "notes": [knowledge.caveat(metric)]})
    else:
        print(printable("\n\n".join(_sections(knowledge, explain(knowledge, metric)))))


def _sections(knowledge: Knowledge, found: Explanation) -> Iterator[str]:
    change = partial(knowledge.text, found.metric, signed=True)
    yield f"A typical configuration has {found.metric} {knowledge.text(found.metric, found.typical)}."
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
        texts = (interaction_text(knowledge, found.metric, one) for one in found.interactions)
        yield "\n  ".join(["Interactions:", *texts])
    if found.irrelevant:
        yield f"{irrelevance(knowledge, found)}: {', '.join(found.irrelevant)}"
    if found.unknown:
        yield f"Nothing is known of these, which were never varied alone: {', '.join(found.unknown)}"
    yield knowledge.caveat(found.metric)


def _configuration(
    knowledge: Knowledge, metric: str, text: str, flag: str, rest: Configuration | None
) -> Configuration:
    baseline: Configuration | None = knowledge.origin.get("baseline")
    if text == "best":
        return find_best(knowledge, {metric: knowledge.goal(metric)}, count=1).configurations[0].configuration
    if text == "baseline":
        if baseline is None:
            remedy = f'Give its options: {flag} "level=3 threads=2".'
            raise InputError(flag, "there is no [baseline] to stand for it", remedy)
        return {name: baseline[name] for name in knowledge.model.space.options}
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError(flag, "a quote is not closed", "Close it.") from None
    return read_settings(read_pairs(words, flag), knowledge.model.space, flag, rest or baseline)


def _print_difference(
    knowledge: Knowledge, metric: str, start: Configuration, end: Configuration, as_json: bool
) -> None:
    predict = partial(knowledge.model_of(metric).predict, metric=metric)
    shares, (before, after) = contributions(start, end, predict), predict([start, end]).tolist()
    if as_json:
        ends = {
            "from": {"configuration": start, "predicted": before},
            "to": {"configuration": end, "predicted": after},
        }
        print_json({"metric": metric, **ends, "contributions": shares})
        return
    text = partial(knowledge.text, metric)
    rows = [
        [f"{name}: {value_text(start[name])} -> {value_text(end[name])}", text(share, signed=True)]
        for name, share in shares.items()
    ]
    sections = [
        f"From {text(before)}: {settings(start)}\nTo {text(after)}: {settings(end)}",
        aligned(["change", metric], [*rows, ["together", text(after - before, signed=True)]]),
        knowledge.caveat(metric),
    ]
    print(printable("\n\n".join(sections)))
