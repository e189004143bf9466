"""Where a search starts: the baseline, the options' defaults, and a first round around them."""

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.search.changes import variation
from perfcamp.learners.search.spreading import far_apart
from perfcamp.orchestrator.campaign.candidates import UnmeasuredSpace
from perfcamp.orchestrator.priors import Priors

_VARIED = 0.25  # the share of a uniform draw in a variation of the baseline
_OLD_LEADERS, _POOL = 3, 200


def starts(definition: Definition) -> list[Configuration]:
    """The baseline first, on each workload. In a replay, each must be a row of its table."""
    found = filter(None, [baseline_of(definition), _valid(definition, _defaults(definition, may_guess=True))])
    each = (one for start in found for one in definition.on_each_workload(start))
    return list({definition.space.key(one): one for one in each}.values())


def baseline_of(definition: Definition) -> Configuration | None:
    """What a winner is compared with: `[baseline]`, or for a search the defaults, if every option has one."""
    space, usual = definition.space, definition.baseline
    if definition.rule != "search":
        return usual
    if usual and space.rows is None and not space.holds(usual):  # a number need not be among the values
        return space.configuration(space.key(usual))
    return _valid(definition, usual or _defaults(definition, may_guess=False))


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
        variation(space, usual, one, _VARIED, rng) if usual and place % 2 else one
        for place, one in enumerate(draws)
    ]
    old = priors.leaders(metric, definition.goal(metric), _OLD_LEADERS)
    keys = dict.fromkeys([*old, *map(space.key, [*varied, *draws])])
    new = (space.configuration(key) for key in keys if key not in left.history.drawn and space.fits_rows(key))
    return [one for one in new if space.holds(one)][:count]


def _defaults(definition: Definition, may_guess: bool) -> Configuration | None:
    """A switch is off by default, except in a table.

    If some option states a default, one that has none may take the baseline's value, or else its first.
    """
    options, usual = definition.space.options, definition.baseline or {}
    stated = {name: one.default for name, one in options.items() if one.default is not None}
    if not stated and definition.space.rows is not None:
        return None
    values: Configuration = dict.fromkeys(options)
    for name, one in options.items():
        if one.kind == "switch" or len(one.values) == 1:
            values[name] = one.values[0]
        elif stated and may_guess:
            values[name] = one.values[0] if usual.get(name) is None else usual[name]
    first = definition.workloads.cases[0] if definition.workloads else {}
    return definition.space.deactivate(values | stated | first)


def _valid(definition: Definition, configuration: Configuration | None) -> Configuration | None:
    """None unless it is valid on every workload."""
    space, each = definition.space, definition.on_each_workload(configuration) if configuration else []
    if not (each and all(map(space.holds, each))):
        return None
    keys = list(map(space.canonical, each))
    return space.configuration(keys[0]) if all(map(space.fits_rows, keys)) else None
