"""Growing and pruning CART trees, for many settings at the price of few.

All values of `cp` prune one tree, and all values of `minsplit` with the same `minbucket` cut one
tree short. So one tree is grown for each `minbucket`, and each setting's tree is read off it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from perfcamp.learners.errors import Floats, Indices, error_scales
from perfcamp.learners.models.tree import LEAF, Tree
from perfcamp.learners.resampling import Split

_BATCH_NODES = 100_000


class TreeParameters(NamedTuple):
    """The parameters of R's rpart, which the paper tunes."""

    minsplit: int  # the fewest rows in a node that is split
    minbucket: int  # the fewest rows in a leaf
    cp: float  # the least that a split must gain, as a share of the total squared error


class _Trial(NamedTuple):
    """A tree that was grown on one split of the rows, with the rows to test its prunings on."""

    tree: Any  # scikit-learn's
    settings: list[int]
    test: Indices


class TreeBuilder:
    """Grows and prunes CART trees on one sample, and scores parameters on held-out rows."""

    def __init__(self, features: Floats, values: Floats, seed: int | None) -> None:
        # scikit-learn rounds features to float32 and takes tiny differences for none. Ranks are safe.
        ranked = [np.unique(column, return_inverse=True) for column in features.T]
        self._levels = [levels for levels, _ in ranked]
        self._ranks = np.column_stack([ranks for _, ranks in ranked]).astype(np.float32)
        spread = values.std() or 1.0
        self._measured, self._values = values, (values - values.mean()) / spread
        self._scales = error_scales(values) / spread
        self._regressor = DecisionTreeRegressor(random_state=np.random.RandomState(seed))

    def validation_errors(self, settings: Sequence[TreeParameters], splits: Sequence[Split]) -> Floats:
        """Each setting's mean relative error over the validation rows of all splits."""
        totals = np.zeros(len(settings))
        for trials in self._batches(settings, splits):
            forest = _Forest([trial.tree for trial in trials])
            width = max(len(trial.settings) for trial in trials)
            table = np.array(settings)[[np.resize(trial.settings, width) for trial in trials]]
            predicted = forest.values(forest.splitting(table[..., 0], table[..., 2]))
            for root, (tree, positions, test) in zip(forest.roots, trials, strict=True):
                found = predicted[root + tree.apply(self._ranks[test]), : len(positions)]
                totals[positions] += (1 / self._scales[test]) @ np.abs(found - self._values[test, None])
        return totals / sum(len(test) for _, test in splits)

    def tree(self, setting: TreeParameters) -> Tree:
        """The pruned tree of all rows."""
        grown = self._grow(self._ranks, self._values, setting.minbucket)
        forest = _Forest([grown])
        splits = forest.splitting(np.array([[setting.minsplit]]), np.array([[setting.cp]]))[:, 0]
        kept = np.sort(np.concatenate([[0], forest.left[splits], forest.right[splits]]))
        inner, features = splits[kept], grown.feature[kept]
        thresholds = np.zeros(len(kept))
        for node in np.flatnonzero(inner):
            below = int(grown.threshold[kept[node]])
            thresholds[node] = self._levels[features[node]][below : below + 2].mean()
        return Tree(
            left=np.where(inner, np.searchsorted(kept, forest.left[kept]), LEAF),
            right=np.where(inner, np.searchsorted(kept, forest.right[kept]), LEAF),
            feature=np.where(inner, features, LEAF),
            threshold=thresholds,
            value=(grown.decision_path(self._ranks).T @ self._measured / forest.rows)[kept],
            rows=forest.rows[kept],
        )

    def _batches(self, settings: Sequence[TreeParameters], splits: Sequence[Split]) -> Iterator[list[_Trial]]:
        batch: list[_Trial] = []
        nodes = 0
        for train, test in splits:
            sharing: dict[int, list[int]] = {}
            for position, setting in enumerate(settings):
                sharing.setdefault(min(setting.minbucket, len(train) // 2 + 1), []).append(position)
            ranks, values = self._ranks[train], self._values[train]
            for minbucket, positions in sharing.items():
                if nodes > _BATCH_NODES:
                    yield batch
                    batch, nodes = [], 0
                batch.append(_Trial(self._grow(ranks, values, minbucket), positions, test))
                nodes += batch[-1].tree.node_count
        yield batch

    def _grow(self, ranks: NDArray[np.float32], values: Floats, minbucket: int) -> Any:
        self._regressor.min_samples_leaf = minbucket
        with config_context(skip_parameter_validation=True):
            return self._regressor.fit(ranks, values, check_input=False).tree_


class _Forest:
    """Trees laid end to end, so that all are pruned together, a depth at a time."""

    def __init__(self, trees: Sequence[Any]) -> None:
        sizes = [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        self._owners = np.repeat(np.arange(len(trees)), sizes)
        left = np.concatenate([tree.children_left for tree in trees])
        self.left = left + self.roots[self._owners]
        self.right = np.concatenate([tree.children_right for tree in trees]) + self.roots[self._owners]
        self.rows = np.concatenate([tree.n_node_samples for tree in trees])
        self._means = np.concatenate([tree.value[:, 0, 0] for tree in trees])
        self._squares = np.concatenate([tree.impurity for tree in trees]) * self.rows
        self._depths: list[Indices] = []  # the inner nodes at each
        nodes = self.roots
        while len(nodes := nodes[left[nodes] != LEAF]):
            self._depths.append(nodes)
            nodes = np.concatenate([self.left[nodes], self.right[nodes]])

    def splitting(self, minsplits: Floats, cps: Floats) -> NDArray[np.bool_]:
        """Which nodes stay split in each setting. The arguments have a row a tree, a column a setting."""
        price = cps * self._squares[self.roots, None]
        cost = self._squares[:, None] + price[self._owners]
        splits = np.zeros(cost.shape, dtype=bool)
        for nodes in reversed(self._depths):
            below = cost[self.left[nodes]] + cost[self.right[nodes]]
            splits[nodes] = (below < cost[nodes]) & (self.rows[nodes, None] >= minsplits[self._owners[nodes]])
            cost[nodes] = np.where(splits[nodes], below, cost[nodes])
        for nodes in self._depths:
            for children in (self.left[nodes], self.right[nodes]):
                splits[children] &= splits[nodes]
        return splits

    def values(self, splits: NDArray[np.bool_]) -> Floats:
        """What each setting's tree predicts for the rows that reach each node of the full tree."""
        values = np.repeat(self._means[:, None], splits.shape[1], axis=1)
        for nodes in self._depths:
            for children in (self.left[nodes], self.right[nodes]):
                values[children] = np.where(splits[nodes], values[children], values[nodes])
        return values
