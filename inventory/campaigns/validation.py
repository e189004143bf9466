"""Checking a table of a TOML file against its schema, with errors in plain words."""

import re
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from perfcamp.inventory.campaigns.document import Place
from perfcamp.inventory.campaigns.schema import Section
from perfcamp.inventory.errors import InputError, shorten, suggest

S = TypeVar("S", bound=Section)

_WANTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number, without quotes",
    "bool_type": "true or false, without quotes",
    "list_type": "a list in square brackets",
    "dict_type": "a table",
    "model_type": "a table",
}


def validate(
    schema: type[S],
    data: object,
    where: Callable[[Place], str],
    where_it_belongs: Callable[[str], str | None] | None = None,
) -> S:
    """`where_it_belongs` says where a known key belongs, for one that stands in the wrong table."""
    try:
        return schema.model_validate(data)
    except ValidationError as invalid:
        first = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        why, remedy = _explain(schema, first)
        if first["type"] == "extra_forbidden" and where_it_belongs:
            remedy = where_it_belongs(str(first["loc"][-1])) or remedy
        raise InputError(where(first["loc"]), why, remedy) from None


def _explain(schema: type[Section], error: ErrorDetails) -> tuple[str, str]:
    kind, value = error["type"], error["input"]
    if kind == "extra_forbidden":
        key = str(error["loc"][-1])
        return f"unknown key '{key}'", suggest(key, keys(section(schema, error["loc"][:-1])))
    why = f"cannot be {shorten(repr(value), 60)}"
    if kind == "literal_error":
        return why, suggest(str(value), re.findall(r"'([^']*)'", error["ctx"]["expected"]))
    if kind == "value_error":
        return why, str(error["ctx"]["error"])
    if kind == "greater_than_equal":
        return why, f"Write a number from {error['ctx']['ge']}."
    if kind == "less_than_equal":
        return why, f"Write a number up to {error['ctx']['le']}."
    return why, f"Write {_WANTED[kind]}." if kind in _WANTED else error["msg"] + "."


def keys(section: type[Section]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def section(schema: type[Section], place: Place) -> type[Section]:
    steps = iter(place)
    for step in steps:
        inner: Any = schema.model_fields[str(step)].annotation
        if get_args(inner):  # a table of tables, whose own key is the user's
            inner = get_args(inner)[1]
            next(steps)
        schema = inner
    return schema
