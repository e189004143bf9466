"""A TOML file, and where in it each key stands."""

import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from inventory.errors import InputError
from inventory.text import read_text

MAX_MEGABYTES = 4

Place = tuple[str | int, ...]

_PART = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_KEY = rf"{_PART}(?:[ \t]*\.[ \t]*{_PART})*"
_ENTRY = re.compile(rf"[ \t]*(?:\[[ \t]*(?P<table>{_KEY})[ \t]*\]|(?P<key>{_KEY})[ \t]*=(?![=>]))")
_MAX_KEY_PARTS = 100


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
    why = f"is not valid TOML: {message[: place.start()]}\n  {line.strip()[:200]}"
    return InputError(f"{path}, line {place[1]}, column {place[2]}", why, remedy)
