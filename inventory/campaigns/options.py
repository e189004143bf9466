"""The `[options]` table."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from perfcamp.inventory.campaigns.amounts import is_number
from perfcamp.inventory.campaigns.document import Place
from perfcamp.inventory.campaigns.schema import OptionSection
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.errors import shorten, suggest
from perfcamp.inventory.names import check_name
from perfcamp.inventory.spaces.options import Kind, NumberRange, Option, Value, exact, number_text
from perfcamp.inventory.spaces.parser import parse

_FORMS = 'Write a list such as [1, 2, 4], a range { min = 1, max = 9 }, or a switch { on = "--flag" }.'
_RANGE_KEYS = {"min", "max", "step", "factor", "continuous", "scale"}
_MOST_FACTORS = 2000
_WIDEST = 1e15  # the ratio of the ends of a continuous, logarithmic range


def read_options(source: CampaignSource) -> list[Option]:
    declared, inferred = source.settings.options.items(), table_workloads(source)
    return [_read(source, name, written) for name, written in declared if name not in inferred]


def table_workloads(source: CampaignSource) -> list[str]:
    """In a replay, { workload = true } alone marks a column, whose values are the table's."""
    options = source.settings.options if source.settings.system.replay is not None else {}
    return [name for name, written in options.items() if written == {"workload": True}]


def range_hints(source: CampaignSource) -> Iterator[str]:
    """On ranges such as { min = 0.0, max = 1.0 }, which look continuous and have the default step of 1."""
    for name, written in source.settings.options.items():
        if isinstance(written, dict) and not written.keys() & {"step", "factor", "continuous"}:
            low, high = written.get("min"), written.get("max")
            if low is not None and high is not None and float in (type(low), type(high)) and low < high:
                values = NumberRange.between(low, high, 1)
                some = values[:] if len(values) <= 3 else [*values[:2], "...", values[-1]]
                yield (
                    f"{name} takes only the values {', '.join(map(str, some))}. For any number from {low} to "
                    f"{high}, add continuous = true. For other values, add a `step`."
                )


def _read(source: CampaignSource, name: str, written: Any) -> Option:
    place = ("options", name)
    if name == "constraints" or (name == "space" and isinstance(written, str)):
        remedy = f"Move `{name}` to the top of the file, before the first [table]."
        raise source.error(place, "stands in [options], where it would be an option", remedy)
    check_name(name, source.where(place))
    if not isinstance(written, list | dict):
        raise source.error(place, f"cannot be {shorten(repr(written), 60)}", _FORMS)
    table = source.validate(
        OptionSection, {"values": written} if isinstance(written, list) else written, place
    )
    given = table.model_fields_set
    forms = ["values" in given, bool(given & _RANGE_KEYS), bool(given & {"on", "off"})]
    if forms.count(True) != 1:
        raise source.error(place, "needs just one of `values`, `min` with `max`, or `on`", _FORMS)
    when = None if table.when is None else parse(table.when, source.where((*place, "when")))
    if table.values is not None:
        kind, values = _listed(source, place, table.values)
        if kind == "switch" and when and len(values) == 1:
            raise source.error(
                place, "a switch with `when` needs both values", "Write values = [false, true]."
            )
        option = Option(name, kind, values, when, table.default)
    elif forms[1]:
        option = Option(name, "number", _range(source, place, table), when, table.default)
        is_logarithmic = table.scale == "log" and table.factor is None
        option = replace(option, is_continuous=table.continuous, is_logarithmic=is_logarithmic)
    else:
        option = Option(name, "switch", (False, True), when, table.default, table.on or "", table.off or "")
        if option.on == option.off:
            raise source.error(
                place, "writes the same when on and off", "Give `on` and `off` different text."
            )
    if "\0" in table.flag + option.on + option.off + "".join(map(str, table.values or ())):
        raise source.error(
            place, "a value holds a NUL character", "Remove it: a program's arguments cannot hold a NUL."
        )
    if "default" in given and not (_is_value(table.default) and option.position(table.default) is not None):
        raise source.error(
            (*place, "default"), "is not one of the option's values", "Set `default` to one of the values."
        )
    weights = _weights(source, (*place, "weights"), table, option)
    return replace(_with_flag(source, place, option, table.flag), is_workload=table.workload, weights=weights)


def _with_flag(source: CampaignSource, place: Place, option: Option, flag: str) -> Option:
    """A flag that ends in = is one word with its value."""
    if flag != "".join(flag.split()):
        raise source.error((*place, "flag"), "holds a space", "Write one word. The value follows it.")
    if not flag.endswith("="):
        return replace(option, flag=flag)
    return replace(
        option, prefix=flag, on=option.on and flag + option.on, off=option.off and flag + option.off
    )


def _weights(source: CampaignSource, place: Place, table: OptionSection, option: Option) -> tuple[float, ...]:
    if (given := table.weights) is None:
        return ()
    if not table.workload or table.values is None:
        remedy = "Add workload = true and list the `values`, or remove `weights`."
        raise source.error(place, "is for the listed values of a workload", remedy)
    written = list(map(_spelled, table.values))
    if isinstance(given, list) and len(given) != len(written):
        raise source.error(
            place, f"has {len(given)} numbers for {len(written)} values", "Give one weight for each value."
        )
    by_text = dict(zip(written, given, strict=True)) if isinstance(given, list) else given
    for text in by_text.keys() - set(written):
        raise source.error(place, f"'{shorten(text)}' is not one of the values", suggest(text, written))
    weights = tuple(by_text.get(_spelled(value), 1.0) for value in option.values)
    if not (all(0 <= weight < math.inf for weight in weights) and any(weights)):
        raise source.error(place, "must be numbers from 0, and not all 0", "Correct the weights.")
    return weights


def _is_value(value: object) -> bool:
    return is_number(value) or isinstance(value, bool | str)


def _listed(source: CampaignSource, place: Place, written: list[Any]) -> tuple[Kind, tuple[Value, ...]]:
    if not written:
        raise source.error(place, "has no values", _FORMS)
    for value in written:
        if not _is_value(value):
            why = f"{shorten(repr(value), 60)} cannot be a value"
            raise source.error(place, why, "List finite numbers, text in quotes, or false and true.")
    kind: Kind = "choice"
    if all(isinstance(value, bool) for value in written):
        kind, written = "switch", sorted(written)
    elif all(map(is_number, written)):
        kind, written = "number", sorted(written)
    else:
        written = list(map(_spelled, written))
    seen = set()
    for value in written:
        if value in seen:
            raise source.error(place, f"lists {value!r} twice", "List each value once.")
        seen.add(value)
    return kind, tuple(written)


def _spelled(value: Value) -> str:
    if isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, bool) else number_text(value)


def _range(source: CampaignSource, place: Place, table: OptionSection) -> Sequence[int | float]:
    low, high, step = table.min, table.max, 1 if table.step is None else table.step
    numbers = {"min": low, "max": high, "step": step, "factor": 2 if table.factor is None else table.factor}
    for key, value in numbers.items():
        if not is_number(value):
            why = "is missing" if value is None else f"cannot be {shorten(repr(value), 60)}"
            raise source.error((*place, key), why, "Write a finite number, without quotes.")
    if [table.step is not None, table.factor is not None, table.continuous].count(True) > 1:
        raise source.error(
            place, "may have only one of `step`, `factor` and `continuous`", "Keep only one of these keys."
        )
    if step <= 0:
        raise source.error((*place, "step"), f"cannot be {step}", "Write a step above zero.")
    if low > high:
        raise source.error(place, f"min {low} is above max {high}", "Swap them.")
    if low <= 0 and (table.factor is not None or table.scale == "log"):
        what = "a logarithmic scale" if table.factor is None else "a `factor`"
        raise source.error((*place, "min"), f"cannot be {low} with {what}", "Start above zero.")
    if table.factor is not None:
        return _multiples(source, (*place, "factor"), low, high, table.factor)
    if table.continuous:
        return _continuous(source, place, low, high, table.scale == "log")
    if table.step is None and exact(low) < exact(high) < exact(low) + 1:
        remedy = "Add continuous = true, or a smaller `step`."
        raise source.error(place, f"the default step of 1 never gets past {low}", remedy)
    steps = NumberRange.between(low, high, step)
    if steps.is_too_fine:
        raise source.error(place, "has more values than can be told apart", "Use a larger `step`.")
    return steps


def _continuous(source: CampaignSource, place: Place, low: float, high: float, is_log: bool) -> NumberRange:
    if not 1e-290 < high - low < 1e290 or high - low < 1e-9 * abs(high):
        raise source.error(place, "is too narrow or too wide to be continuous", "Change `min` or `max`.")
    if is_log and high > _WIDEST * low:
        raise source.error(place, "spans more than 15 powers of ten", "Raise `min`, or lower `max`.")
    return NumberRange.continuous(float(low), float(high), is_log)


def _multiples(
    source: CampaignSource, place: Place, low: float, high: float, factor: float
) -> tuple[int | float, ...]:
    """The values of a range with a `factor`. Between whole ends, they are rounded to whole numbers."""
    if factor <= 1:
        raise source.error(place, f"cannot be {factor}", "Write a factor above 1.")
    if (count := math.floor((math.log(high) - math.log(low)) / math.log(factor) + 1e-9) + 1) > _MOST_FACTORS:
        raise source.error(place, f"gives more than {_MOST_FACTORS:,} values", "Use a larger `factor`.")
    numbers = (min(exact(low) * exact(factor) ** power, exact(high)) for power in range(count))
    if isinstance(low, int) and isinstance(high, int):
        return tuple(dict.fromkeys(map(round, numbers)))
    return tuple(dict.fromkeys(float(f"{float(number):.12g}") for number in numbers))
