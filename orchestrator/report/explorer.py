"""The data behind a report's controls: predictions for many configurations, and the measurements.

The page cannot run the model, so it looks predictions up. They are therefore those of `perfcamp predict`.
"""

import base64
import gzip
import json
import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.tables.cells import printable
from perfcamp.learners.direction import cost_sign
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.report.contents import Contents
from perfcamp.orchestrator.wording import chance, settings, value_text

_MOST_PREDICTIONS, _FEWEST_PREDICTIONS = 12_000, 2_000  # over all metrics
_EFFORT = 2_000_000  # predictions times the rows of the model, which decide how long each takes
_MOST_CONTROLS = 60  # the other options stay as recommended
_COARSE, _FINE = 4, 25  # values of an option in a grid
_DRAWS = 300  # beside the grid, of which constraints may leave little
_MOST_ROWS, _MOST_CELLS = 10_000, 400_000  # of the measurements


def explorer_data(contents: Contents) -> str:
    """Compressed JSON in Base64. A column has its distinct `texts`, and for each row a place in those."""
    data = {"predictions": _predictions(contents), "measurements": _measurements(contents)}
    return base64.b64encode(gzip.compress(json.dumps(data, allow_nan=False).encode(), 6, mtime=0)).decode()


def _by_importance(contents: Contents) -> list[str]:
    first = [*contents.space.workload_names, *(effect.option for effect in contents.effects)]
    return list(dict.fromkeys([*first, *contents.space.options]))


def _predictions(contents: Contents) -> dict[str, Any]:
    results, space = contents.results, contents.space
    most = min(max(_EFFORT // len(results.model.measured), _FEWEST_PREDICTIONS), _MOST_PREDICTIONS)
    most //= min(len(contents.metrics), 4)
    listed = _whole_space(contents, most)
    baseline = [contents.on_a_workload(contents.baseline)] if contents.baseline else []
    starts = [contents.center, *baseline]
    keys = list(dict.fromkeys(map(space.key, [*starts, *(listed or _around_the_best(contents, most))])))
    configurations = list(map(space.configuration, keys))
    cells = dict(zip(space.options, zip(*keys, strict=True), strict=True))
    options = [
        _column(name, cells[name], value_text, space.options[name]) for name in _by_importance(contents)
    ]
    for column in options:
        column["words"] = [printable(settings({column["option"]: value})) for value in column.pop("values")]
    chances = results.failure_chances(configurations)
    return {
        "options": options,
        "metrics": [_predicted(results, name, configurations) for name in contents.metrics],
        "chances": None if chances is None else [risk and chance(risk) for risk in chances.round(3).tolist()],
        "baseline": keys.index(space.key(baseline[0])) if baseline else None,
        "isWhole": bool(listed),
    }


def _predicted(results: Results, metric: str, configurations: list[Configuration]) -> dict[str, Any]:
    rows = results.model_of(metric).predict_with_intervals(configurations, metric)
    data: dict[str, Any] = {"name": printable(metric), "goal": results.goal(metric)}
    data["values"] = [float(f"{row[0]:.7g}") for row in rows]
    for name, column in zip(("texts", "lows", "highs"), zip(*rows, strict=True), strict=True):
        data[name] = [None if value is None else results.text(metric, value) for value in column]
    return data


def _whole_space(contents: Contents, most: int) -> list[Configuration]:
    """Empty if the space is too large. The space of a table is its rows."""
    domain = contents.results.domain
    if domain.space.rows is None and domain.is_tabular:
        return []
    size = domain.population.size
    fits = size and size <= most and len(domain.space.options) * size <= _MOST_CELLS
    return list(domain.population) if fits else []


def _around_the_best(contents: Contents, most: int) -> Iterator[Configuration]:
    """Every single change, all combinations of the options that matter most, and some typical draws."""
    domain, space, center = contents.results.domain, contents.space, contents.center
    varied = [name for name in _by_importance(contents) if len(space.options[name].values) > 1]
    names = varied[:_MOST_CONTROLS]
    most = min(most, _MOST_CELLS // len(space.options))
    spare: Configuration = {
        name: option.values[0] if center[name] is None else center[name]
        for name, option in space.options.items()
    }

    def values(name: str, count: int) -> list[Value | None]:
        usual = (contents.baseline or {}).get(name)
        own = [spare[name], *space.options[name].some_values(count), *([usual] if usual is not None else [])]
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
        if not space.broken(configuration := space.deactivate(spare | dict(zip(grid, row, strict=True)))):
            valid += 1
            yield configuration
    yield from (contents.on_a_workload(pick.configuration) for pick in contents.best.configurations)
    is_constrained = space.constraints or domain.is_tabular
    if is_constrained and valid < most / 10 and len(space.options) <= _MOST_CONTROLS:
        yield from domain.typical(_DRAWS, random.Random(0))


def _measurements(contents: Contents) -> dict[str, Any]:
    """The best rows, if there are too many."""
    results, space = contents.results, contents.space
    sign = cost_sign(results.goal(contents.metric))
    worked = sorted(
        results.values, key=lambda key: sign * results.values[key].get(contents.metric, sign * math.inf)
    )
    others = dict.fromkeys(results.failed, "failed") | dict.fromkeys(results.cut_short, "cut short")
    tried: list[Key] = [*worked, *sorted(others.keys() - results.values.keys(), key=repr)]
    kept = list(filter(contents.keeps_limits, tried)) if contents.is_narrowed else tried
    keys = kept[: min(_MOST_ROWS, _MOST_CELLS // max(len(space.options), 1))]
    places = {name: place for place, name in enumerate(space.options)}
    columns = [
        _column(name, [results.values.get(key, {}).get(name) for key in keys], partial(results.text, name))
        for name in dict.fromkeys([*contents.metrics, *results.metrics])
    ]
    if others:
        columns.append(_column("status", [others.get(key, "ok") for key in keys], str))
    columns += (
        _column(name, [key[places[name]] for key in keys], value_text, space.options[name])
        for name in _by_importance(contents)
    )
    for column in columns:
        column["positions"] = _positions(column.pop("values"))
    return {"columns": columns, "rows": len(keys), "total": len(kept), "sign": sign}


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
