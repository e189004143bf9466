"""The configuration that a few name=value words stand for in a question about results."""

from collections.abc import Mapping

from perfcamp.inventory.errors import known
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.tables.cells import read_switch, write_cell
from perfcamp.inventory.tables.settings import completed
from perfcamp.learners.analysis.choices import Choices
from perfcamp.orchestrator.analysis.results import Results

_NEAREST_ROWS = 200


def named_configuration(
    results: Results, given: Mapping[str, Value], where: str, rest: Configuration | None = None
) -> Configuration:
    """Other options are as in `rest`, or else as `perfcamp try` has them.

    If a table's rows rule that out, they are as in the nearest row that makes it possible.
    """
    space, rest = results.model.space, rest or results.origin.baseline
    if not results.model.tabular:
        return completed(given, space, where, rest)
    domain = results.domain
    given = _as_switches(given, domain.choices, where)
    configuration = completed(given, space, where, rest)
    if given.keys() >= space.options.keys() or domain.are_possible([key := space.key(configuration)])[0]:
        return configuration
    places = [place for place, name in enumerate(space.options) if name in given]

    def distance(row: tuple[Value | None, ...]) -> tuple[int, int]:
        differences = [own != other for own, other in zip(key, row, strict=True)]
        return sum(differences[place] for place in places), sum(differences)

    asked = {name: configuration[name] for name in given}
    rows = sorted(results.values, key=distance)[:_NEAREST_ROWS]
    others = [space.configuration(row) | asked for row in rows]
    verdicts = domain.are_possible(list(map(space.key, others)))
    return next((other for other, fits in zip(others, verdicts, strict=True) if fits), configuration)


def _as_switches(given: Mapping[str, Value], choices: Choices, where: str) -> dict[str, Value]:
    """A choice among switches is made by its own name, or by setting one of them on."""
    chosen = {
        choices.owners[name]: name
        for name, value in given.items()
        if name in choices.owners and read_switch(write_cell(value))
    }
    for name in given.keys() & choices.members.keys():
        chosen[name] = known(str(given[name]), choices.members[name], f"{where}, {name}")
    switches = {name: bool(value) for name, value in choices.unfolded(chosen).items()}
    return {**switches, **{name: value for name, value in given.items() if name not in choices.members}}
