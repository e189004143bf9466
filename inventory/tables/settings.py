"""Words of the form name=value, and the configuration that they stand for."""

import random
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.tables.cells import write_cell
from perfcamp.inventory.tables.configurations import read_configurations
from perfcamp.inventory.tables.table import Table

_DRAWS = 200  # among which values are sought that suit those given


class _Settings(Table):
    """A table of one row, made of name=value words, so that they are read as cells are."""

    def where(self, row: int, column: str | None = None) -> str:
        return str(self.path) + (f", {column}" if column else "")


def read_settings(
    given: Mapping[str, Value], space: Space, where: str, rest: Configuration | None = None
) -> Configuration:
    """An option that is not given is as in `rest`, or else has its default. A switch's default is off."""
    for name in given:
        if name not in space.options:
            raise InputError(where, f"there is no option '{name}'", suggest(name, space.options))
    if not space.options:
        return {}
    known = {name: value for name, value in (rest or {}).items() if value is not None} | dict(given)
    values = {name: known.get(name, _usual(option)) for name, option in space.options.items()}
    cells = {name: [value if isinstance(value, str) else write_cell(value)] for name, value in values.items()}
    return read_configurations(_Settings(Path(where), ",", [0], cells), space)[0]


def completed(
    given: Mapping[str, Value], space: Space, where: str, baseline: Configuration | None
) -> Configuration:
    """Other options are as in the baseline, or have their default or first value, if that is valid."""
    usual = {name: option.default_or_first for name, option in space.options.items() if not option.gaps}

    def filled(rest: Configuration) -> Configuration:
        held = {name: value for name, value in rest.items() if value is not None}
        return read_settings(given, space, where, {**usual, **held})

    try:
        return filled(baseline or {})
    except InputError:
        from perfcamp.inventory.spaces.solving.population import Population  # late: it loads the solvers

        for draw in islice(Population(space).fresh(random.Random(0)), _DRAWS if space.conditions else 0):
            with suppress(InputError):
                return filled(draw)
        raise


def _usual(option: Option) -> Value | None:
    if option.default is None and (option.kind == "switch" or len(option.values) == 1):
        return option.values[0]
    return option.default


def pairs_in(text: str, where: str, names: Collection[str]) -> dict[str, str]:
    """The name=value words of one text, quoted as for a shell."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError(where, "a quote is not closed", "Add the closing quote.") from None
    return read_pairs(words, where, names)


def read_pairs(words: Sequence[str], where: str, names: Collection[str] = ()) -> dict[str, str]:
    """One of the `names` may itself hold an equals sign, as in -march=native=on."""
    pairs: dict[str, str] = {}
    for word in words:
        end = max((len(option) for option in names if word.startswith(f"{option}=")), default=word.find("="))
        name, value = word[:end].strip(), word[end + 1 :].strip()
        if end < 0 or not name:
            raise InputError(where, f"cannot be '{shorten(word)}'", "Write name=value.")
        if name in pairs:
            raise InputError(where, f"names '{name}' twice", "Give it one value.")
        pairs[name] = value
    return pairs
