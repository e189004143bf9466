"""The regions of a space in which configurations fail, as conditions that a person can read."""

from collections.abc import Sequence

import numpy as np

from perfcamp.inventory.spaces.expressions import Constant, Expression, Name, call, joined, unparse
from perfcamp.inventory.spaces.options import exact
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models.features import Feature, encode, learn_columns
from perfcamp.learners.regions import Bound, find_regions
from perfcamp.learners.threads import one_thread

_CHANCE = 0.05


def failing_regions(space: Space, working: Sequence[Key], failed: Sequence[Key]) -> list[str]:
    """Conditions, in the language of constraints, that failed configurations meet and no working one does."""
    frame = to_frame(space, [*failed, *working])
    columns = learn_columns(frame)
    features = [feature for column in columns for feature in column.features]
    with one_thread():
        regions = find_regions(encode(columns, frame), np.arange(len(frame)) < len(failed), _CHANCE)
    conditions = (
        [_condition(space, bound, features[bound.feature]) for bound in sorted(region)] for region in regions
    )
    return [unparse(joined("and", parts)) for parts in conditions]


def _condition(space: Space, bound: Bound, feature: Feature) -> Expression:
    """An inactive option stands below all its values, so it meets every upper bound."""
    option = space.options[feature.option]
    name = Name(option.name)
    inactive = call("not", call("active", name))
    if bound.value == feature.gap:
        return inactive
    if option.kind == "switch":
        if bound.is_lower:
            return name if bound.value else call("active", name)
        return call("not", name)
    if feature.level is not None:
        comparison = call("==" if bound.is_lower else "!=", name, Constant(feature.level))
    else:
        comparison = call(">=" if bound.is_lower else "<=", name, Constant(exact(bound.value)))
    return call("or", inactive, comparison) if option.conditional and not bound.is_lower else comparison
