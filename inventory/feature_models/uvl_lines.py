"""UVL's text as a tree of indented lines, without comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from perfcamp.inventory.errors import InputError

MAX_DEPTH = 500
NESTING = dict.fromkeys("({[", 1) | dict.fromkeys(")}]", -1)  # how each bracket changes the depth

_PIECE = re.compile(r"""//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"[^"\n]*"|'[^'\n]*'|[^\n"'/(){}\[\]]+|(?s:.)""")


@dataclass(slots=True)
class Line:
    """A line of UVL, with the lines that are indented under it."""

    text: str
    where: str
    children: list["Line"] = field(default_factory=list)

    def error(self, why: str, remedy: str) -> InputError:
        return InputError(self.where, why, remedy)


def read_lines(path: Path, text: str) -> list[Line]:
    """The lines that are not indented, each with those under it."""
    top = Line("", str(path))
    open_ = [(-1, top)]
    for number, written in _logical_lines(path, text):
        line = Line(written.strip(), f"{path}, line {number}")
        indent = len(written[: len(written) - len(written.lstrip())].expandtabs(8))
        closed = None
        while open_[-1][0] >= indent:
            closed = open_.pop()[0]
        if closed not in (None, indent):
            raise line.error(
                "its indentation matches no line above", "Indent siblings alike, with tabs or spaces."
            )
        if len(open_) > MAX_DEPTH:
            raise line.error(f"is nested deeper than the limit of {MAX_DEPTH}", "Flatten the model.")
        open_[-1][1].children.append(line)
        open_.append((indent, line))
    return top.children


def _logical_lines(path: Path, text: str) -> Iterator[tuple[int, str]]:
    """A line goes on while a bracket is open."""
    pieces: list[str] = []
    start = number = 1
    depth = 0
    for match in _PIECE.finditer(text + "\n"):
        piece = match[0]
        number += piece.count("\n")
        if piece == "\n" and depth <= 0:
            if "".join(pieces).strip():
                yield start, "".join(pieces)
            pieces, start, depth = [], number, 0
        elif not piece.startswith(("//", "/*")):
            depth += NESTING.get(piece, 0)
            pieces.append(piece.replace("\n", " "))
        elif piece.startswith("/*") and not piece.endswith("*/"):
            depth = 1
    if depth > 0:
        raise InputError(f"{path}, line {start}", "a bracket or comment is not closed", "Close it.")
