"""An older model, as seen from the space of a new one."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.spaces.translation import Translation, shared_options
from perfcamp.learners.errors import Floats, has_relative_error
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models.features import Feature, UnseenLevelWarning, encode
from perfcamp.learners.models.gaussian.learner import Blend


class View(NamedTuple):
    """What a source says of some configurations."""

    levels: Floats  # its predictions, as logarithms if its metric is positive
    variances: Floats  # of those
    offsets: Floats  # from the prediction to its own measurement, or 0 where it has none
    features: Floats  # as its learner encodes the configurations

    @classmethod
    def of(cls, columns: Floats) -> "View":
        return cls(columns[:, 0], columns[:, 1], columns[:, 2], columns[:, 3:])


@dataclass(frozen=True, eq=False)
class Source:
    """A Gaussian process on old measurements, which takes configurations of a space that overlaps theirs."""

    name: str
    learner: Blend
    held: Configuration  # the options that the new space lacks
    usual: Configuration  # for an option that is inactive only in the new space
    rows: list[list[float]]  # the features of each measurement, and then its level
    is_logarithmic: bool

    @classmethod
    def fit(cls, name: str, old: Space, values: Mapping[Key, float], new: Space) -> "Source":
        frame, measured = to_frame(old, list(values)), np.array(list(values.values()), dtype=float)
        learner, is_logarithmic = Blend(validate=False).fit(frame, measured), has_relative_error(measured)
        levels = np.log(measured) if is_logarithmic else measured
        rows = np.column_stack([encode(learner.columns_, frame), levels])
        shared = shared_options(old, new)
        held = Translation(Space(replace(new.options[name], when=None) for name in shared), old).held
        usual = {name: frame[name].mode().tolist()[0] for name in shared if frame[name].notna().all()}
        return cls(name, learner, held, usual, rows.tolist(), is_logarithmic)

    @property
    def width(self) -> int:
        """The number of columns that `columns` gives."""
        return 3 + len(self.learner.features_)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of its measured levels."""
        return float(np.std([row[-1] for row in self.rows])) or 1.0

    def relevance(self, feature: Feature) -> float:
        """The logarithm of the weight that it gives to a feature, over the usual. 0 if it has no such."""
        return self._relevances.get((feature.option, feature.level), 0.0)

    def columns(self, frame: pd.DataFrame) -> Floats:
        """The `View` of these configurations, as one matrix."""
        names = list(self.learner.feature_names_in_)
        own = frame.reindex(columns=names).fillna(self.usual).assign(**self.held)
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
            features = encode(self.learner.columns_, own)
        levels, variances = self.learner.moments(features)
        measured = np.array([self._measured.get(row.tobytes(), np.nan) for row in features])
        is_known = ~np.isnan(measured)
        offsets = np.where(is_known, measured - levels, 0)
        return np.column_stack([levels, np.where(is_known, 0, variances), offsets, features])

    def levels(self, frame: pd.DataFrame) -> Floats:
        view = View.of(self.columns(frame))
        return view.levels + view.offsets

    def to_data(self) -> dict[str, Any]:
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        return data | {"learner": self.learner.to_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Source":
        return cls(**data | {"learner": Blend(validate=False).load(data["learner"])})

    def __sklearn_clone__(self) -> Self:
        """It is a parameter of a learner, and never changes."""
        return self

    @cached_property
    def _relevances(self) -> dict[tuple[str, str | None], float]:
        names = ((feature.option, feature.level) for feature in self.learner.features_)
        return dict(zip(names, np.clip(self.learner.log_weights(), -4, 4).tolist(), strict=True))

    @cached_property
    def _measured(self) -> dict[bytes, float]:
        return {row[:-1].tobytes(): row[-1] for row in np.array(self.rows)}


def with_sources(features: Floats, frame: pd.DataFrame, sources: Sequence[Source]) -> Floats:
    """The features of these configurations and then each source's columns, as a `Regression` takes them."""
    return np.hstack([features, *(source.columns(frame) for source in sources)])
