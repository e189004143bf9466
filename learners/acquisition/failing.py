"""The regions of a space in which configurations fail, as conditions that a person can read."""

from collections.abc import Sequence

import numpy as np

from perfcamp.inventory.spaces.expressions import Constant, Expression, Name, call, joined, unparse
from perfcamp.inventory.spaces.options import Option, exact
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models.features import Feature, encode, learn_columns
from perfcamp.learners.regions import Bound, find_regions
from perfcamp.learners.threads import one_thread

_CHANCE = 0.05


def failing_regions(space: Space, working: Sequence[Key], failed: Sequence[Key]) -> list[str]:
    """In the language of constraints. No working configuration meets one of them."""
    frame = to_frame(space, [*failed, *working])
    columns = learn_columns(frame)
    features = [feature for column in columns for feature in column.features]
    with one_thread():
        regions = find_regions(encode(columns, frame), np.arange(len(frame)) < len(failed), _CHANCE)
    return [
        unparse(
            joined(
                "and",
                [
                    _condition(one, features[one.feature], space.options[features[one.feature].option])
                    for one in sorted(region)
                ],
            )
        )
        for region in regions
    ]


def _condition(bound: Bound, feature: Feature, option: Option) -> Expression:
    """An inactive option stands below all its values, so it meets every upper bound."""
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
