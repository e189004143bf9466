"""DIMACS CNF. A comment `c 7 name` names variable 7, which is otherwise `x7`.

`c 7$ name` is a helper variable, which stands for a part of a formula and means nothing to the program.
"""

import re
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.feature_models.builder import MAX_OPTIONS, FeatureTreeBuilder, feature, too_many
from perfcamp.inventory.metrics import BUILT_IN_METRICS
from perfcamp.inventory.names import is_reserved
from perfcamp.inventory.spaces.expressions import Name, call, joined

_HEADER = re.compile(r"p\s+cnf\s+(\d{1,15})\s+(\d{1,15})")
_NAMING = re.compile(r"c\s+(\d{1,15})(\$?)\s+(\S.*)")
_PROSE = re.compile(r"(variables?|vars|clauses?|literals)(\s|[,.;]|$)", re.IGNORECASE)
_LITERAL = re.compile(r"[-+]?\d{1,15}", re.ASCII)


class _Naming(NamedTuple):
    """A comment that has the form of a variable's name."""

    variable: int
    name: str
    is_helper: bool
    where: str


def read(path: Path, text: str, old_reading: bool = False) -> FeatureTreeBuilder:
    header: tuple[int, int, str] | None = None
    namings: list[_Naming] = []
    clauses: list[tuple[list[int], str]] = []
    clause: list[int] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        where = f"{path}, line {number}"
        if line == "%":  # ends the files of SATLIB
            break
        if naming := _NAMING.fullmatch(line):
            namings.append(_Naming(int(naming[1]), naming[3], bool(naming[2]) and not old_reading, where))
        elif not line or line.startswith("c"):
            continue
        elif header is None:
            header = (*_read_header(line, where), where)
        else:
            for literal in _read_literals(line, header[0], where):
                if literal:
                    clause.append(literal)
                else:
                    clauses.append((clause, where))
                    clause = []
    if header is None:
        raise InputError(path, "has no header", "Start it with a line `p cnf VARIABLES CLAUSES`.")
    variables, promised, where = header
    if clause or len(clauses) != promised:
        why = f"promises {promised} clauses, and {len(clauses)} follow" + (
            ", then one with no end" if clause else ""
        )
        raise InputError(
            where, why, "Is the file cut off? If not, correct the header, and end each clause with 0."
        )

    builder = FeatureTreeBuilder()
    if not old_reading:
        namings = _without_prose(namings, variables)
    named = {naming.variable: naming for naming in namings}
    for variable in range(1, variables + 1):
        _, word, is_helper, place = named.get(variable) or _Naming(variable, f"x{variable}", False, where)
        name = f"x{variable}_{word.lstrip('_')}" if is_reserved(word) or word in BUILT_IN_METRICS else word
        builder.add(feature(name, role="", writes="" if is_helper else word), place)
    options = [Name(name) for name in builder.options]
    for clause, place in clauses:
        literals = [options[code - 1] if code > 0 else call("not", options[-code - 1]) for code in clause]
        builder.constrain(joined("or", literals), place)
    return builder


def _without_prose(namings: list[_Naming], variables: int) -> list[_Naming]:
    """A comment may begin with a number too. Several words are a name only where most variables have one."""
    names_most = len({naming.variable for naming in namings if naming.variable <= variables}) > variables / 2
    if not names_most:
        namings = [naming for naming in namings if not (_PROSE.match(naming.name) or " " in naming.name)]
    # Of two for one variable, the later in this order counts.
    ordered = sorted(namings, key=lambda naming: (not _PROSE.match(naming.name), " " not in naming.name))
    return [naming for naming in ordered if not (_PROSE.match(naming.name) and " " in naming.name)]


def _read_header(line: str, where: str) -> tuple[int, int]:
    header = _HEADER.fullmatch(line)
    if header is None:
        raise InputError(
            where, f"'{shorten(line, 40)}' is not a header", "Write `p cnf VARIABLES CLAUSES` first."
        )
    if int(header[1]) > MAX_OPTIONS:
        raise too_many(where)
    return int(header[1]), int(header[2])


def _read_literals(line: str, variables: int, where: str) -> list[int]:
    for word in line.split():
        if not _LITERAL.fullmatch(word):
            raise InputError(
                where, f"'{shorten(word, 40)}' is not a literal", "Write whole numbers, and 0 last."
            )
        if abs(int(word)) > variables:
            raise InputError(
                where, f"{word} is past the {variables} variables declared", "Correct the header."
            )
    return [int(word) for word in line.split()]
