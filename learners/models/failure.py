"""The chance that a configuration fails, from those that have worked and those that have not."""

from collections.abc import Collection, Sequence

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.errors import Floats
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models.features import encode, learn_columns
from perfcamp.learners.spacing import spread

_TREES, _MOST_ROWS = 100, 10_000
_MOST_COMPARED = 40  # features at each split


class FailureModel:
    """Extremely randomized trees, which unlike a forest's bootstrap see each of a few failures every time.

    Their random cuts make the chance fall off gradually between a failure and the nearest success.
    """

    def __init__(
        self, space: Space, working: Collection[Key], failed: Collection[Key], trees: int = _TREES
    ) -> None:
        self._space = space
        self._known = dict.fromkeys(working, 0.0) | dict.fromkeys(failed, 1.0)
        keys = list(self._known)
        keys = [keys[place] for place in spread(np.arange(len(keys)), _MOST_ROWS)]
        frame = to_frame(space, keys)
        self._columns = learn_columns(frame)
        features = encode(self._columns, frame)
        self._trees = ExtraTreesClassifier(
            trees, max_features=min(features.shape[1], _MOST_COMPARED), random_state=0
        ).fit(features, [self._known[key] for key in keys])

    def chances(self, keys: Sequence[Key]) -> Floats:
        """1 for a configuration that has failed, and 0 for one that has only worked."""
        if not keys:
            return np.zeros(0)
        shares = self._trees.predict_proba(encode(self._columns, to_frame(self._space, keys)))
        guessed = shares @ self._trees.classes_
        return np.array([self._known.get(key, guess) for key, guess in zip(keys, guessed, strict=True)])
