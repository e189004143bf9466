"""Diversified distance-based sampling (Kaltenecker et al.).

A configuration's distance is the number of features that it has on. Uniform draws crowd around the
middle distance. Here each distance is equally likely, and at each the feature used least is turned on.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.circuit import FALSE, TRUE
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.learners.sampling.features import Features, discrete

# With more features than this, an exact distance takes the solver seconds, so it is only aimed at.
MAX_EXACT = 150

_CONFLICTS = 20_000  # a distance that is harder to reach than this is given up
_SOFT_LITERALS = 30


def distance_based(population: Population, rng: random.Random, whole: bool) -> Iterator[Configuration]:
    """Unless `whole`, no two have the same switches and choices."""
    space, features = population.space, Features(population.space)
    solver, literals = features.solver, features.literals
    solver.closest([], features.exactly())
    fewest = len(features.on())
    solver.closest([], literals)
    distances = list(range(fewest, len(features.on()) + 1))
    at_least = [TRUE, *solver.circuit.sort(literals), FALSE] if len(literals) <= MAX_EXACT else None
    used: defaultdict[int, Counter[int]] = defaultdict(Counter)
    guesses = population.draws(rng)
    while distances:
        distance = rng.choice(distances)
        assumed = [at_least[distance], -at_least[distance + 1]] if at_least else []
        guess = next(guesses)
        solver.prefer(guess)
        if not solver.solve(assumed, _CONFLICTS):
            distances.remove(distance)
            continue
        # Left to itself the solver would return near neighbours, so it is steered by random soft literals.
        shuffled = rng.sample(literals, len(literals))
        rarest = sorted(shuffled, key=used[distance].__getitem__)[:1]
        steered = shuffled[:_SOFT_LITERALS]
        soft = [literal if rng.random() < distance / len(literals) else -literal for literal in steered]
        numbers = [solver.literal(option.name, guess[option.name]) for option in space.numeric_options]
        for preferred in (*rarest, *(soft if at_least else ()), *numbers):
            if solver.solve([*assumed, preferred], _CONFLICTS // 100):
                assumed.append(preferred)
        if not at_least:
            _aim(features, assumed, shuffled, distance)
        # The rarest feature counts as used even if it could not be on. Otherwise it would stay the rarest.
        used[distance].update(features.on().union(rarest))
        found = solver.found() if whole else discrete(space, solver.found())
        solver.exclude(found)
        yield found


def _aim(features: Features, assumed: list[int], order: list[int], distance: int) -> None:
    """Bisects how many features the solver should first try to turn on."""
    low, high = 0, len(order)
    while low <= high:
        middle = (low + high) // 2
        features.solver.set_phases([*order[:middle], *(-literal for literal in order[middle:])])
        features.solver.solve(assumed)
        if (reached := len(features.on())) == distance:
            return
        low, high = (middle + 1, high) if reached < distance else (low, middle - 1)
