"""The `[options]` table."""

from typing import Any

from inventory.campaigns.amounts import is_number
from inventory.campaigns.document import Place
from inventory.campaigns.schema import OptionSection
from inventory.campaigns.source import CampaignSource
from inventory.errors import shorten
from inventory.names import check_name
from inventory.spaces.options import Kind, NumberRange, Option, Value, exact, number_text
from inventory.spaces.parser import parse

_FORMS = 'Write a list such as [1, 2, 4], a range { min = 1, max = 9 }, or a switch { on = "--flag" }.'


def read_options(source: CampaignSource) -> list[Option]:
    return [_read(source, name, written) for name, written in source.settings.options.items()]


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
    forms = ["values" in given, bool(given & {"min", "max", "step"}), bool(given & {"on", "off"})]
    if sum(forms) != 1:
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
    else:
        option = Option(name, "switch", (False, True), when, table.default, table.on or "", table.off or "")
        if option.on == option.off:
            raise source.error(
                place, "writes the same when on and off", "Give `on` and `off` different text."
            )
    if "\0" in option.on + option.off + "".join(map(str, table.values or ())):
        raise source.error(place, "a value holds a NUL character", "Remove it: no program can be given one.")
    if "default" in given and not (_is_value(table.default) and option.position(table.default) is not None):
        raise source.error((*place, "default"), "is not one of the option's values", "Choose one of them.")
    return option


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
        written = [one if isinstance(one, str) else _spelled(one) for one in written]
    seen = set()
    for value in written:
        if value in seen:
            raise source.error(place, f"lists {value!r} twice", "List each value once.")
        seen.add(value)
    return kind, tuple(written)


def _spelled(value: bool | int | float) -> str:
    return str(value).lower() if isinstance(value, bool) else number_text(value)


def _range(source: CampaignSource, place: Place, table: OptionSection) -> NumberRange:
    low, high, step = table.min, table.max, 1 if table.step is None else table.step
    for key, value in (("min", low), ("max", high), ("step", step)):
        if not is_number(value):
            why = "is missing" if value is None else f"cannot be {shorten(repr(value), 60)}"
            raise source.error((*place, key), why, "Write a finite number, without quotes.")
    if step <= 0:
        raise source.error((*place, "step"), f"cannot be {step}", "Write a step above zero.")
    if low > high:
        raise source.error(place, f"min {low} is above max {high}", "Swap them.")
    if table.step is None and exact(low) < exact(high) < exact(low) + 1:
        raise source.error(place, f"the default step of 1 never gets past {low}", "Add a smaller `step`.")
    steps = NumberRange.between(low, high, step)
    if steps.is_too_fine:
        raise source.error(place, "has more values than can be told apart", "Use a larger `step`.")
    return steps
