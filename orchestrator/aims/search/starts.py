"""Where a search starts: the baseline, the options' defaults, and a first round around them."""

from perfcamp.inventory.campaigns.baselines import defaults, valid
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.search.changes import variation
from perfcamp.learners.search.spreading import far_apart
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.priors import Priors

_VARIED = 0.25  # the share of a uniform draw in a variation of the baseline
_OLD_LEADERS, _POOL = 3, 200


def starts(definition: Definition) -> list[Configuration]:
    """The baseline first, on each workload. In a replay, each must be a row of its table."""
    space, workloads = definition.space, definition.workloads
    guessed = valid(space, workloads, defaults(space, workloads, definition.baseline or {}))
    found = filter(None, [definition.runnable_baseline, guessed])
    each = (configuration for start in found for configuration in definition.on_each_workload(start))
    return list({definition.space.key(configuration): configuration for configuration in each}.values())


def first_round(
    definition: Definition, left: UnmeasuredSpace, priors: Priors, count: int
) -> list[Configuration]:
    """The best of older models, and then in turn draws that lie far apart and variations of the baseline.

    Among dozens of options, nearly every uniform draw has some that ruin it.
    """
    space, rng, metric = left.sampler.population.space, left.rng("variations"), definition.learned[0]
    draws = far_apart(space, left.draws(max(count, _POOL)), [*left.history.drawn], count)
    usual = next(iter(starts(definition)), None)
    varied = [
        variation(space, usual, configuration, _VARIED, rng) if usual and place % 2 else configuration
        for place, configuration in enumerate(draws)
    ]
    old = priors.leaders(metric, definition.goal(metric), _OLD_LEADERS)
    keys = dict.fromkeys([*old, *map(space.key, [*varied, *draws])])
    new = (space.configuration(key) for key in keys if key not in left.history.drawn and space.fits_rows(key))
    return [configuration for configuration in new if space.holds(configuration)][:count]
