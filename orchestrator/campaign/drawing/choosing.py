"""Configurations that are chosen for what has been measured: to teach the model, or to beat the best."""

from collections.abc import Mapping, Sequence

import numpy as np

from inventory.spaces.options import Configuration
from inventory.spaces.space import Key
from learners.acquisition.active import most_informative
from learners.acquisition.neighbours import neighbours
from learners.acquisition.search import most_promising
from learners.acquisition.sizes import CANDIDATES
from learners.frames import to_frame
from orchestrator.campaign.drawing.survey import Survey

Rows = Mapping[Key, Mapping[str, float]]

_MOST_TAKEN = 200
_SEARCH_CANDIDATES, _LEADERS = 700, 3


def instructive(
    survey: Survey, rows: Rows, metrics: Sequence[str], taken: list[Key], count: int
) -> list[Configuration]:
    """`taken` are drawn and have no value. It gives fewer than `count` if that leaves too little choice."""
    candidates, taken = survey.draws(CANDIDATES, "candidates", taken), taken[-_MOST_TAKEN:]
    if not candidates:
        return []
    frame = to_frame(survey.space, [*rows, *taken, *map(survey.space.key, candidates)])
    values = [np.array([row[metric] for row in rows.values()], dtype=float) for metric in metrics]
    places = most_informative(frame, values, len(taken), min(count, CANDIDATES // 4), _rng(survey))
    return [candidates[place] for place in places]


def promising(
    survey: Survey, rows: Rows, metric: str, goal: str, drawn: Mapping[Key, object], count: int
) -> list[Configuration]:
    space, pool = survey.space, survey.draws(_SEARCH_CANDIDATES, "candidates")
    if not pool:
        return []
    best = sorted(rows, key=lambda key: rows[key][metric], reverse=goal == "max")[:_LEADERS]
    leaders = [space.configuration(key) for key in best]
    near = (
        neighbours(space, leaders, pool, survey.rng("neighbours")) if len(pool) == _SEARCH_CANDIDATES else ()
    )
    fresh = {space.key(one): one for one in (*pool, *near) if not survey.avoided.holding(one)}
    # What was imported is worth measuring here only if it leads, since only our own figures can win.
    if unchecked := [key for key in best if key not in drawn]:
        return [space.configuration(key) for key in unchecked[:count]]
    candidates = [key for key in fresh if key not in drawn]
    taken = [key for key in drawn if key not in rows][-_MOST_TAKEN:]
    values = np.array([row[metric] for row in rows.values()], dtype=float)
    places = most_promising(
        to_frame(space, [*rows, *taken, *candidates]), values, len(taken), count, goal, _rng(survey)
    )
    return [fresh[candidates[place]] for place in places]


def _rng(survey: Survey) -> np.random.Generator:
    return np.random.default_rng(survey.rng("choice").getrandbits(64))
