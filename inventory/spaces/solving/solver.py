"""Finding valid configurations with a SAT solver. What it finds is valid, but far from uniform."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pysat.solvers import Solver as SatSolver

from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.solving.circuit import TRUE
from perfcamp.inventory.spaces.solving.formula import Formula
from perfcamp.inventory.spaces.space import Space


class Solver:
    """Finds valid configurations of a space with a SAT solver.

    Questions are put as assumptions: literals of `circuit`, which may be added to at any time.
    """

    def __init__(self, space: Space, guarded: bool = False) -> None:
        formula = Formula(space, guarded)
        self.circuit, self.guards, self._variables = formula.circuit, formula.guards, formula.variables
        self._sat = SatSolver(name="minisat22")
        self._clauses_given = 0
        self._model: list[int] = []

    def literal(self, name: str, value: Value | None) -> int:
        return self._variables.equals(name, value)

    def solve(self, assumptions: Iterable[int] = (), conflicts: int | None = None) -> bool | None:
        """None if it gave up after that many conflicts. A failure leaves the last solution in place."""
        assumed = list(assumptions)  # first, since making them may add gates
        self._catch_up()
        if conflicts is None:
            answer = self._sat.solve(assumed)
        else:
            self._sat.conf_budget(conflicts)
            answer = self._sat.solve_limited(assumed)
        if answer:
            self._model = self._sat.get_model()
        return None if answer is None else bool(answer)

    def holds(self, literal: int) -> bool:
        """Whether the literal is true in the last solution."""
        return self._model[abs(literal) - 1] == literal

    def found(self) -> Configuration:
        return self._variables.decode(self.holds)

    def core(self) -> set[int]:
        """Assumptions that were enough to make the last `solve` fail."""
        return set(self._sat.get_core() or ())

    def implied(self, literal: int) -> list[int]:
        """Some of what follows from the literal: that which needs no search."""
        self._catch_up()
        return list(self._sat.propagate([literal])[1])

    def prefer(self, configuration: Mapping[str, Value | None]) -> None:
        """Makes these values the first guess wherever the solver is free to choose."""
        self.set_phases(self._literals(configuration))

    def set_phases(self, literals: list[int]) -> None:
        """As `prefer`, for literals."""
        self._catch_up()
        self._sat.set_phases(literals)

    def exclude(self, values: Mapping[str, Value | None]) -> None:
        """Rules out these values together."""
        self.circuit.require([-literal for literal in self._literals(values)])

    def remaining(self, names: Collection[str] | None = None) -> Iterator[Configuration]:
        """Each combination of these options, or of all, that is not yet excluded. Excludes it in turn."""
        while self.solve():
            found = self.found()
            found = found if names is None else {name: found[name] for name in names}
            self.exclude(found)
            yield found

    def closest(self, assumptions: Sequence[int], soft: Iterable[int]) -> list[int] | None:
        """Finds a solution that breaks as few `soft` literals as can be, or returns None if there is none.

        Returns assumptions that hold in all such solutions and no others. This is the OLL algorithm
        for MaxSAT, on the one solver: starting a new one for each question would take most of the time.
        """
        bounds: list[tuple[int, list[int], int]] = [(literal, [-literal], 1) for literal in soft]
        while not self.solve(assumed := [*assumptions, *(bound for bound, _, _ in bounds)]):
            core = self.core().difference(assumptions)
            if not core:
                return None
            # A bound says that fewer than `limit` of its group are true. One in the core is loosened.
            clashing = list({bound[0]: bound for bound in bounds if bound[0] in core}.values())
            given_up = set(map(id, clashing))
            bounds = [bound for bound in bounds if id(bound) not in given_up]
            loosened = [(group, limit + 1) for _, group, limit in clashing]
            for group, limit in (*loosened, (sorted(-bound for bound, _, _ in clashing), 2)):
                if limit <= len(group):
                    bounds.append((-self.circuit.at_least(limit, group), group, limit))
        return assumed

    def _literals(self, values: Mapping[str, Value | None]) -> list[int]:
        return [literal for name in values for literal in self._variables.literals(name, values[name])]

    def _catch_up(self) -> None:
        clauses = self.circuit.clauses
        if self._clauses_given < len(clauses) or self._sat.nof_vars() < self.circuit.variables:
            self._sat.append_formula([*clauses[self._clauses_given :], (TRUE, self.circuit.variables)])
            self._clauses_given = len(clauses)
