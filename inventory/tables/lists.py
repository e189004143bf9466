"""A user's own list of configurations, named in place of a sampling strategy."""

from pathlib import Path

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.tables.configurations import read_configurations, read_values
from perfcamp.inventory.tables.formats import read_table


def list_file(strategy: str) -> Path | None:
    is_file = strategy.startswith("list:") or strategy.lower().endswith((".csv", ".tsv"))
    return Path(strategy.removeprefix("list:")) if is_file else None


def resolve_strategy(text: str, folder: Path, space: Space, crossed: bool) -> str | list[Configuration]:
    """The rows of `list:FILE` or `FILE.csv`, or else the text. Rows to be `crossed` need no numbers."""
    if (file := list_file(text)) is None:
        return text
    table = read_table(folder / file.expanduser(), expected=space.options)
    table.refuse_if_empty()
    if crossed:
        options = [space.options[name] for name in space.discrete_names]
        return read_values(table, options) if options else [{}]
    configurations = read_configurations(table, space)
    for row, configuration in enumerate(configurations):
        for name, value in configuration.items():
            if value is not None and space.options[name].position(value) is None:
                why = f"{value} is not a value of this option"
                raise InputError(table.where(row, name), why, "Change it, or add it to the option's values.")
    return configurations
