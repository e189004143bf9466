"""A TOML file, and where in it each key stands."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.secrets import WrittenSecrets, is_secret
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.text import read_text

MAX_MEGABYTES = 4

Place = tuple[str | int, ...]

_PART = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_KEY = rf"{_PART}(?:[ \t]*\.[ \t]*{_PART})*"
_ENTRY = re.compile(rf"[ \t]*(?:\[[ \t]*(?P<table>{_KEY})[ \t]*\]|(?P<key>{_KEY})[ \t]*=(?![=>]))")
_MAX_KEY_PARTS = 100
_MAX_DEPTH, _MAX_ITEMS = 10, 100_000  # of a dictionary, and of each list in it

DICTIONARY = Path("the campaign")  # stands for the file of a campaign that has none


@dataclass(frozen=True)
class Document:
    """A parsed TOML file that can name the line of each key, for messages."""

    path: Path
    text: str
    data: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Document":
        text = read_text(path, MAX_MEGABYTES)
        try:
            if re.search(rf"^[ \t\[]*(?:{_PART}[ \t]*\.[ \t]*){{{_MAX_KEY_PARTS}}}", text, re.MULTILINE):
                raise RecursionError  # the parser would take quadratic time
            return cls(path, text, tomllib.loads(text))
        except RecursionError:
            raise InputError(path, "is nested too deeply", "Three levels are enough.") from None
        except ValueError as error:
            raise _syntax_error(path, text, str(error)) from None

    @classmethod
    def of(cls, dictionary: Mapping[str, Any]) -> "Document":
        """The document of a campaign's dictionary, whose paths are relative to the current folder."""
        import tomlkit  # late, for commands that only read files

        data = _plain(dictionary, ())
        return cls(DICTIONARY, tomlkit.dumps(data), data)

    def without_secrets(self) -> "tuple[Document, dict[str, str]]":
        """The document with `{$NAME}` for each secret that it spells out, and the secrets by name."""
        system = self.data.get("system")
        if not isinstance(system, dict) or not (secrets := WrittenSecrets.in_system(system)).values:
            return self, {}
        import tomlkit  # late, for commands that only read files

        edited = tomlkit.parse(self.text)
        secrets.hide_in(edited["system"])
        return Document(self.path, text := tomlkit.dumps(edited), tomllib.loads(text)), secrets.values

    def holds(self, place: Place) -> bool:
        node: Any = self.data
        for step in place:
            if not isinstance(node, dict):
                return True
            if step not in node:
                return False
            node = node[step]
        return True

    def where(self, place: Place) -> str:
        """The file, the line if it can be found, and the key."""
        if self.path == DICTIONARY:
            return _in_dictionary(place)
        key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")
        lines = (self._lines.get(place[:length]) for length in range(len(place), 0, -1))
        line = next(filter(None, lines), None)
        return str(self.path) + (f", line {line}" if line else "") + (f", {key}" if key else "")

    @cached_property
    def _lines(self) -> dict[Place, int]:
        lines: dict[Place, int] = {}
        table: Place = ()
        for number, line in enumerate(self.text.split("\n"), 1):
            if entry := _ENTRY.match(line):
                parts = tuple(part.strip("\"'") for part in re.findall(_PART, entry["table"] or entry["key"]))
                if entry["table"]:
                    table, parts = parts, ()
                lines.setdefault((*table, *parts), number)
        return lines


def _in_dictionary(place: Place) -> str:
    return "campaign" + "".join(f"[{step!r}]" for step in place)


def _plain(value: Any, place: Place) -> Any:
    """The value as TOML would give it. Sequences become lists, and a key that is None is left out."""
    where = _in_dictionary(place)
    if len(place) > _MAX_DEPTH:
        raise InputError(where, "is nested too deeply", "Three levels are enough.")
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's and pandas's
    if isinstance(value, str | os.PathLike):
        return str.__str__(os.fspath(value))
    if isinstance(value, int | float):
        return next(kind(value) for kind in (bool, int, float) if isinstance(value, kind))
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(item, (*place, key)) for key, item in value.items() if item is not None}
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        if value[_MAX_ITEMS:]:
            raise InputError(where, f"has over {_MAX_ITEMS:,} values", 'Give a range: {"min": 1, "max": 99}.')
        return [_plain(item, (*place, number)) for number, item in enumerate(value)]
    remedy = "Give numbers, text, True or False, lists of them, or a dictionary whose keys are text."
    if place[:1] == ("options",):
        remedy = (
            "A command takes only numbers, text, True and False. A function, as `measure`, takes any object."
        )
    raise InputError(where, f"cannot be {shorten(repr(value), 60)}", remedy)


def _syntax_error(path: Path, text: str, message: str) -> InputError:
    place = re.search(r" \(at line (\d+), column (\d+)\)", message)
    if place is None:
        return InputError(path, f"is not valid TOML: {message}", "Close each quote and bracket.")
    line = text.split("\n")[int(place[1]) - 1]
    remedy = 'Write key = value once for each key, with text in quotes: run = "./app".'
    if re.search("[\u201c\u201d\u2018\u2019\u00a0]", line):
        remedy = "Retype its curly quotes and non-breaking spaces as plain ones."
    elif "\\" in line:
        remedy = "Put text with backslashes in single quotes: pattern = '(\\d+) bytes'."
    is_private = any(is_secret(name, "value") for name in re.findall(r"(\w+)\s*=", line))
    why = f"is not valid TOML: {message[: place.start()]}" + (
        "" if is_private else f"\n  {line.strip()[:200]}"
    )
    return InputError(f"{path}, line {place[1]}, column {place[2]}", why, remedy)
