"""A space as JSON data, for stores and model files. The rows of a table are left out."""

from dataclasses import asdict, fields
from typing import Any

from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.space import Space


def space_to_data(space: Space) -> dict[str, Any]:
    return {
        "options": [_option_to_data(option) for option in space.options.values()],
        "constraints": [constraint.text for constraint in space.constraints],
    }


def space_from_data(data: dict[str, Any], where: str) -> Space:
    options = [_option_from_data(option, where) for option in data["options"]]
    return Space(options, [parse(text, where) for text in data["constraints"]])


def _option_to_data(option: Option) -> dict[str, Any]:
    defaults = {field.name: field.default for field in fields(option)}
    data = {name: getattr(option, name) for name in defaults if getattr(option, name) != defaults[name]}
    data["values"] = asdict(option.values) if isinstance(option.values, NumberRange) else list(option.values)
    if option.when:
        data["when"] = option.when.text
    return data


def _option_from_data(data: dict[str, Any], where: str) -> Option:
    values = NumberRange(**data["values"]) if isinstance(data["values"], dict) else tuple(data["values"])
    when = parse(data["when"], where) if "when" in data else None
    return Option(**{**data, "values": values, "when": when, "weights": tuple(data.get("weights", ()))})
