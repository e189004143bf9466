"""A regression tree as plain arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.models.features import Feature

LEAF = -1


@dataclass(frozen=True)
class Tree:
    """A fitted regression tree.

    Node 0 is the root. A row goes left if its feature is at most the threshold.
    """

    left: Indices
    right: Indices
    feature: Indices
    threshold: Floats
    value: Floats
    rows: Indices

    def predict(self, features: Floats) -> Floats:
        return self.value[self.leaves(features)]

    def leaves(self, features: Floats) -> Indices:
        nodes = np.zeros(len(features), dtype=np.intp)
        moving = np.flatnonzero(self.left[nodes] != LEAF)
        while len(moving):
            at = nodes[moving]
            goes_left = features[moving, self.feature[at]] <= self.threshold[at]
            nodes[moving] = np.where(goes_left, self.left[at], self.right[at])
            moving = moving[self.left[nodes[moving]] != LEAF]
        return nodes

    def lines(self, features: Sequence[Feature]) -> Iterator[str]:
        """A line for each node, indented by its depth."""
        pending = [(0, 0, "all")]
        while pending:
            node, depth, condition = pending.pop()
            yield f"{'  ' * depth}{condition}: {self.value[node]:.5g} (n = {self.rows[node]})"
            if self.left[node] != LEAF:
                below, above = features[self.feature[node]].sides(self.threshold[node])
                pending += [(self.right[node], depth + 1, above), (self.left[node], depth + 1, below)]

    def to_data(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Tree":
        tree = cls(**{name: np.array(values) for name, values in data.items()})
        inner = np.flatnonzero(tree.left != LEAF)
        if (tree.left[inner] <= inner).any() or (tree.right[inner] <= inner).any():
            raise ValueError("a node of the tree comes after its children")
        return tree
