"""What the constraints rule out: values that no configuration has, or the whole space."""

from collections.abc import Iterable

from perfcamp.inventory.spaces.expressions import Condition
from perfcamp.inventory.spaces.options import Value
from perfcamp.inventory.spaces.solving.solver import Solver
from perfcamp.inventory.spaces.space import Space

# An option with one of its values, or with None for being inactive.
Level = tuple[str, Value | None]


def possible(solver: Solver, literals: Iterable[int]) -> set[int]:
    """Those of the literals, and of their negations, that hold in some configuration."""
    found: set[int] = set()
    open_ = list(dict.fromkeys(sign * literal for literal in literals for sign in (1, -1)))
    while open_:
        solver.set_phases(open_)  # so that each solution settles many
        if solver.solve([literal := open_.pop()]):
            found |= {literal, *filter(solver.holds, open_)}
            open_ = [other for other in open_ if other not in found]
    return found


def fixed_options(space: Space) -> tuple[list[Level], list[Level]]:
    """What is never on, and what is never off: switches, values of choices, and conditional numbers."""
    solver = Solver(space)
    literals: dict[Level, int] = {}
    for name, option in space.options.items():
        if option.kind != "number":
            values = [True] if option.kind == "switch" else option.values
            literals |= {(name, value): solver.literal(name, value) for value in values}
        elif option.conditional:
            literals[name, True] = -solver.literal(name, None)
    can = possible(solver, literals.values())
    never_on = [level for level, literal in literals.items() if literal not in can]
    return never_on, [level for level, literal in literals.items() if -literal not in can]


def clashing(space: Space) -> list[Condition]:
    """Constraints that no configuration meets together, of which none can be spared."""
    solver = Solver(space, guarded=True)
    constraints = dict(zip(solver.guards, space.constraints, strict=True))
    if solver.solve(constraints):
        return []
    needed = solver.core()
    for guard in sorted(needed):
        if guard in needed and not solver.solve(sorted(needed - {guard})):
            needed = solver.core()
    return [constraints[guard] for guard in sorted(needed)]
