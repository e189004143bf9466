"""The data behind a report's controls: predictions for many configurations, and the measurements.

The page cannot run the model, so it looks figures up. A configuration that was tried has its result, and any
other has the prediction of `perfcamp predict`.
"""

import base64
import gzip
import json
import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import compress, islice, product
from typing import Any

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.tables.cells import printable
from perfcamp.learners.direction import cost_sign
from perfcamp.orchestrator.analysis.best import RISKY
from perfcamp.orchestrator.analysis.estimates import Estimate, Source, estimates_of
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.report.contents import Contents
from perfcamp.orchestrator.wording import chance, settings, value_text

_MOST_PREDICTIONS, _FEWEST_PREDICTIONS = 12_000, 2_000  # over all metrics
_EFFORT = 2_000_000  # predictions times the rows of the model, which decide how long each takes
_MOST_CONTROLS = 60  # the other options stay as recommended
_COARSE, _FINE = 4, 25  # values of an option in a grid
_DRAWS = 300  # beside the grid, of which constraints may leave little
_MOST_ROWS, _MOST_CELLS = 10_000, 400_000  # in the table of measurements, and of predictions
_MOST_TRIED_CELLS = 5_000_000  # configurations that were tried, times options


def explorer_data(contents: Contents) -> str:
    """Compressed JSON in Base64. A column has its distinct `texts`, and for each row a place in those."""
    tried = _tried(contents)
    keys, is_whole = _offered(contents, tried)
    predictions = _predictions(contents, keys) | {"isWhole": is_whole}
    data = {"predictions": predictions, "measurements": _measurements(contents, tried, keys)}
    return base64.b64encode(gzip.compress(json.dumps(data, allow_nan=False).encode(), 6, mtime=0)).decode()


def _by_importance(contents: Contents) -> list[str]:
    first = [*contents.space.workload_names, *(effect.option for effect in contents.effects)]
    return list(dict.fromkeys([*first, *contents.results.domain.choices.options]))


def _tried(contents: Contents) -> list[Key]:
    """The best first, and last those without a result."""
    results, metric = contents.results, contents.metric
    sign = cost_sign(results.goal(metric))
    worked = sorted(results.values, key=lambda key: sign * results.values[key].get(metric, sign * math.inf))
    return [*worked, *sorted((results.failed | results.cut_short) - results.values.keys(), key=repr)]


def _offered(contents: Contents, tried: list[Key]) -> tuple[list[Key], bool]:
    """What the controls can be set to, from the recommended configuration on, and whether that is all."""
    results, space = contents.results, contents.space
    most = min(max(_EFFORT // len(results.model.measured), _FEWEST_PREDICTIONS), _MOST_PREDICTIONS)
    most //= len(contents.metrics)
    named = [contents.center, *([contents.on_a_workload(contents.baseline)] if contents.baseline else [])]
    listed = _whole_space(contents, most)
    others = list(map(space.key, listed or _around_the_best(contents, most)))
    keys = [
        *map(space.key, named),
        *tried[: _MOST_TRIED_CELLS // max(len(space.options), 1)],
        *compress(others, results.domain.are_possible(others)),
    ]
    return list(dict.fromkeys(keys)), bool(listed)


def _predictions(contents: Contents, keys: list[Key]) -> dict[str, Any]:
    results, space, choices = contents.results, contents.space, contents.results.domain.choices
    configurations = list(map(space.configuration, keys))
    options = _option_columns(contents, keys)
    for column in options:
        unfolded = (choices.unfolded({column["option"]: value}) for value in column.pop("values"))
        column["words"] = [printable(settings(own)) for own in unfolded]
    chances = results.failure_chances(configurations)
    baseline = contents.baseline and space.key(contents.on_a_workload(contents.baseline))
    return {
        "options": options,
        "metrics": [_figures(contents, name, configurations, keys) for name in contents.metrics],
        "chances": None if chances is None else [risk and chance(risk) for risk in chances.round(3).tolist()],
        "risky": [] if chances is None else np.flatnonzero(chances >= RISKY).tolist(),
        "outcomes": {row: said for row, key in enumerate(keys) if (said := _outcome(results, key))},
        "baseline": keys.index(baseline) if baseline else None,
    }


def _outcome(results: Results, key: Key) -> str:
    """Empty unless the configuration was tried and has not always given a result."""
    if key in results.failed or key in results.dropouts:
        return "failed"
    return "cut short" if key in results.cut_short else ""


def _figures(
    contents: Contents, metric: str, configurations: list[Configuration], keys: list[Key]
) -> dict[str, Any]:
    results, text = contents.results, cache(partial(contents.results.text, metric))
    pairs = zip(keys, estimates_of(results, configurations, metric), strict=True)
    found = [(contents.figures_of(key) or {}).get(metric, own) for key, own in pairs]
    intervals = [own if own.source == Source.PREDICTED and own.low is not None else None for own in found]
    return {
        "name": printable(metric),
        "goal": results.goal(metric),
        "values": [float(f"{own.ranked_value:.7g}") for own in found],
        "texts": [text(own.ranked_value) for own in found],
        "sources": [_source(own, text) for own in found],
        "lowered": [
            own and text(own.value) != text(own.ranked_value) and text(own.value) for own in intervals
        ],
        "lows": [own and text(own.low) for own in intervals],
        "highs": [own and text(own.high) for own in intervals],
    }


def _source(figure: Estimate, text: Callable[[float], str]) -> str:
    is_blended = figure.source != Source.PREDICTED and text(figure.value) != text(figure.ranked_value)
    return "expected" if is_blended else figure.source


def _option_columns(contents: Contents, keys: Sequence[Key]) -> list[dict[str, Any]]:
    """As the options are shown, with those first that matter most."""
    choices, names = contents.results.domain.choices, list(contents.space.options)
    cells: dict[str, Sequence[Any]] = dict(zip(names, zip(*keys, strict=True), strict=False))
    for name, members in choices.members.items():
        rows = zip(*(cells.get(member, ()) for member in members), strict=True)
        cells[name] = [members[row.index(True)] if True in row else None for row in rows]
    return [
        _column(name, cells.get(name, ()), value_text, choices.options[name])
        for name in _by_importance(contents)
    ]


def _whole_space(contents: Contents, most: int) -> list[Configuration]:
    """Empty if the space is too large. The space of a table is its rows."""
    domain = contents.results.domain
    most = min(most, _MOST_CELLS // max(len(domain.space.options), 1))
    if domain.is_tabular and domain.space.rows is None:  # its rows need no prediction
        most += len(contents.results.values)
    listed = list(islice(domain.listed(most) or (), most + 1))
    return listed if len(listed) <= most else []


def _around_the_best(contents: Contents, most: int) -> Iterator[Configuration]:
    """Every single change, all combinations of the options that matter most, and some typical draws."""
    domain, space, center = contents.results.domain, contents.space, contents.center
    options, shown = domain.choices.options, contents.results.shown(center)
    names = [name for name in _by_importance(contents) if len(options[name].values) > 1][:_MOST_CONTROLS]
    most = min(most, _MOST_CELLS // len(space.options))
    spare: Configuration = {
        name: option.values[0] if shown.get(name) is None else shown[name] for name, option in options.items()
    }

    def values(name: str, count: int) -> list[Value | None]:
        usual = contents.results.shown(contents.baseline or {}).get(name)
        own = [spare[name], *options[name].some_values(count), *([usual] if usual is not None else [])]
        return list(dict.fromkeys(own))

    grid: dict[str, list[Value | None]] = {}
    for count in (_COARSE, _FINE // 2, _FINE):
        for name in names:
            if math.prod(map(len, (grid | {name: values(name, count)}).values())) <= most:
                grid[name] = values(name, count)
    for name in names:
        for value in grid.get(name) or values(name, _FINE):
            if moved := domain.changed(center, {name: value}, spare):
                yield moved
    valid = 0
    for row in product(*grid.values()):
        chosen = domain.choices.unfolded(spare | dict(zip(grid, row, strict=True)))
        if not space.broken(configuration := space.deactivate(chosen)):
            valid += 1
            yield configuration
    yield from (contents.on_a_workload(pick.configuration) for pick in contents.best.configurations)
    if space.constraints and valid < most / 10 and len(space.options) <= _MOST_CONTROLS:
        yield from domain.typical(_DRAWS, random.Random(0))


def _measurements(contents: Contents, tried: list[Key], offered: list[Key]) -> dict[str, Any]:
    """The best rows, if there are too many. `targets` has each one's place among those offered."""
    results, space = contents.results, contents.space
    kept = list(filter(contents.keeps_limits, tried)) if contents.is_narrowed else tried
    keys = kept[: min(_MOST_ROWS, _MOST_CELLS // max(len(space.options), len(results.metrics)))]
    columns = [
        _column(name, [results.values.get(key, {}).get(name) for key in keys], partial(results.text, name))
        for name in dict.fromkeys([*contents.metrics, *results.metrics])
    ]
    if results.failed or results.cut_short:
        columns.append(_column("status", [_outcome(results, key) or "ok" for key in keys], str))
    columns += _option_columns(contents, keys)
    for column in columns:
        column["positions"] = _positions(column.pop("values"))
    places, sign = {key: place for place, key in enumerate(offered)}, cost_sign(results.goal(contents.metric))
    targets = [places.get(key, -1) for key in keys]
    return {"columns": columns, "rows": len(keys), "total": len(kept), "sign": sign, "targets": targets}


def _column(
    name: str, cells: Sequence[Any], text: Callable[[Any], str], option: Option | None = None
) -> dict[str, Any]:
    """A row without a value has the place -1."""
    order = (lambda value: option.position(value) or 0) if option and option.kind == "choice" else None
    values = sorted(set(cells) - {None}, key=order)
    places = {value: place for place, value in enumerate(values)}
    return {
        "name": printable(name),
        "option": name if option else None,
        "isOrdered": not any(isinstance(value, str | bool) for value in values),
        "values": values,
        "texts": [printable(text(value)) for value in values],
        "places": [places.get(cell, -1) for cell in cells],
    }


def _positions(values: Sequence[Value]) -> list[float]:
    """Places the values on an axis from 0 to 1, which is logarithmic if they span a wide range."""
    if len(values) < 2:
        return [0.5] * len(values)
    numbers = [float(place if isinstance(value, str) else value) for place, value in enumerate(values)]
    if numbers[-1] > 30 * numbers[0] > 0 and numbers[len(numbers) // 2] < numbers[-1] / 4:
        numbers = list(map(math.log, numbers))
    return [round((number - numbers[0]) / (numbers[-1] - numbers[0] or 1), 4) for number in numbers]
