"""Any Python object as an option's value. A campaign stores its label, and Python gets the object."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.spaces.options import Configuration, Value, number_text

_LONGEST_LABEL = 120
_MOST_VALUES = 100_000  # a longer list is refused later


class Objects:
    """By option and value, the objects that were listed, where they are not those values themselves."""

    def __init__(self, options: object = None) -> None:
        """`options` is a campaign's table of that name. It need not be valid."""
        self.by_option: dict[str, dict[Value, Any]] = {}
        self._lists: dict[str, list[Value]] = {}
        for name, written in options.items() if isinstance(options, Mapping) else ():
            if items := _items(written.get("values") if isinstance(written, Mapping) else written):
                pairs = list(zip(values := _values_for(items), items, strict=True))
                if objects := {
                    value: item for value, item in pairs if type(item) is not type(value) or item != value
                }:
                    self.by_option[name], self._lists[name] = objects, values

    def labelled(self, campaign: Mapping[str, Any]) -> dict[str, Any]:
        """The campaign's dictionary, with values in place of the objects."""
        if not self._lists:
            return dict(campaign)
        options = dict(campaign["options"])
        for name, values in self._lists.items():
            if not isinstance(written := options[name], Mapping):
                options[name] = values
                continue
            options[name] = {**written, "values": values}
            if "default" in written:
                options[name]["default"] = self.value_of(name, written["default"])
            if isinstance(weights := written.get("weights"), Mapping):
                options[name]["weights"] = {
                    str(self.value_of(name, key)): weight for key, weight in weights.items()
                }
        labelled = {**campaign, "options": options}
        if isinstance(baseline := campaign.get("baseline"), Mapping):
            labelled["baseline"] = self.to_values(baseline)
        return labelled

    def to_objects(self, configuration: Configuration) -> dict[str, Any]:
        return {name: self.object_of(name, value) for name, value in configuration.items()}

    def to_values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.value_of(name, item) for name, item in given.items()}

    def object_of(self, option: str, value: Any) -> Any:
        return self.by_option[option].get(value, value) if option in self.by_option else value

    def value_of(self, option: str, item: Any) -> Any:
        """What is not among the option's objects stays as it is."""
        if not (objects := self.by_option.get(option)):
            return item
        identical = (value for value, own in objects.items() if own is item)
        alike = (
            value for value, own in objects.items() if type(own) is type(item) and label(own) == label(item)
        )
        return next(identical, next(alike, item))


def label(item: Any) -> str:
    """A text for the object. It is the same in every process, if the object's own `repr` is."""
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, bool):
        return str(item).lower()
    if type(item) in (int, float) and math.isfinite(item):
        return number_text(item)
    text = item.__name__ if isinstance(getattr(item, "__name__", None), str) else repr(item)
    if text == "<lambda>":
        text = f"lambda {Function(item).code_digest[:6]}"
    if isinstance(item, set | frozenset):
        text = "{" + ", ".join(sorted(map(repr, item))) + "}"
    text = " ".join(re.sub(r" at 0x[\da-fA-F]+|\0", "", text).split())
    if len(text) <= _LONGEST_LABEL:
        return text
    return f"{text[: _LONGEST_LABEL - 12]}... {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


def _items(written: Any) -> list[Any]:
    if hasattr(written, "tolist") and not isinstance(written, type):  # NumPy's and pandas's
        written = written.tolist()
    is_list = isinstance(written, Sequence) and not isinstance(written, str | bytes | range)
    return list(written) if is_list and len(written) <= _MOST_VALUES else []


def _values_for(items: list[Any]) -> list[Value]:
    """Switches and numbers stay so. Any other list is a choice."""
    plain = [item.item() if _is_numpy_scalar(item) else item for item in items]
    if all(isinstance(item, bool) for item in plain):
        return plain
    if all(
        isinstance(item, int | float) and not isinstance(item, bool) and math.isfinite(item) for item in plain
    ):
        values: list[Value] = [int(item) if isinstance(item, int) else float(item) for item in plain]
        # 1 and 1.0 would be one number, so a list with both is a choice.
        if len(set(values)) == len({(type(value), value) for value in values}):
            return values
    labels: list[Value] = []
    taken = {item for item in plain if type(item) is str}
    for item in plain:
        text = first = label(item)
        is_repeat = type(item) is str or (
            isinstance(item, int | float | tuple | None) and _is_among(item, plain[: len(labels)])
        )
        for number in range(2, len(plain) + 2):
            if text not in taken or is_repeat:  # a value that is listed twice is refused later
                break
            text = f"{first} #{number}"
        taken.add(text)
        labels.append(text)
    return labels


def _is_among(item: Any, others: list[Any]) -> bool:
    return any(type(other) is type(item) and repr(other) == repr(item) for other in others)


def _is_numpy_scalar(item: Any) -> bool:
    return type(item).__module__ == "numpy" and getattr(item, "shape", None) == ()
