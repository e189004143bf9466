"""A generated performance model, as Thor writes it: `option: number`, or `a#b: number`, a line each."""

from pathlib import Path

from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.text import read_text

_MAX_MEGABYTES = 16
_ROOT = "root"

# A configuration's value is the sum of the numbers whose switches are all on.
Formula = list[tuple[list[str], float]]


def read_formula(path: Path, space: Space) -> Formula:
    switches = {name for name, option in space.options.items() if option.kind == "switch"}
    formula = []
    for number, line in enumerate(read_text(path, _MAX_MEGABYTES).split("\n"), 1):
        if not line.strip():
            continue
        where, (term, _, text) = f"{path}:{number}", line.rpartition(":")
        coefficient = read_number(text.strip().replace(",", "."))
        if not term or coefficient is None:
            why = f"'{shorten(line.strip())}' is not a term and a number"
            raise InputError(where, why, "Write `option: 1.5`, or `a#b: 1.5` for an interaction.")
        names = [name for name in map(str.strip, term.split("#")) if name != _ROOT or name in switches]
        for name in names:
            if name not in switches:
                raise InputError(where, f"the space has no switch '{name}'", suggest(name, switches))
        formula.append((names, float(coefficient)))
    if not formula:
        raise InputError(path, "is empty", "Write a line for each term, such as `root: 10`.")
    return formula
