"""How fast each host is, from the configurations that have run on several.

A run is taken to be its configuration's value times a factor for its host.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LEAST_DIFFERENCE = math.log(1.01)
_SURE, _SUSPECT = 2.5, 1.5  # standard errors
_UNKNOWN_NOISE = 0.1  # the deviation of a run, while there are too few to tell
_HUBER, _ROUNDS, _STEPS = 2, 3, 20


class HostLevel(NamedTuple):
    """The logarithm of a host's factor over the base host's, with its standard error."""

    shift: float
    error: float

    @property
    def factor(self) -> float:
        """A difference that may be chance counts as none."""
        return math.exp(self.shift) if abs(self.shift) > max(_LEAST_DIFFERENCE, _SURE * self.error) else 1.0

    @property
    def is_suspect(self) -> bool:
        """Whether the host may differ, so that more runs are worth making."""
        return abs(self.shift) > max(_LEAST_DIFFERENCE, _SUSPECT * self.error)


def host_levels(configurations: Sequence[Sequence[tuple[str, float]]], base: str) -> dict[str, HostLevel]:
    """From each run's host and logarithm. A host that shares no configuration with another is left out.

    It fits the configurations' values and the hosts' levels in turn, with Huber's weights.
    """
    rows = [(number, *run) for number, runs in enumerate(configurations) for run in runs]
    shared = {host for runs in configurations if len(dict(runs)) > 1 for host, _ in runs}
    if base not in shared:
        return {}
    numbers, names, logarithms = map(np.array, zip(*rows, strict=True))
    values = np.unique(numbers, return_inverse=True)[1]
    names, hosts = np.unique(names, return_inverse=True)
    levels, weights = np.zeros(len(names)), np.ones(len(rows))
    spare = len(rows) - (values.max() + 1) - (len(shared) - 1)
    cells = np.unique(values * len(names) + hosts, return_inverse=True)[1]
    # A run tells of its host as far as the other runs of its configuration were made elsewhere.
    telling = 1 - np.bincount(cells)[cells] / np.bincount(values)[values]
    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            residuals = logarithms - levels[hosts]
            residuals -= (np.bincount(values, weights * residuals) / np.bincount(values, weights))[values]
            # Half of the step that each host would take alone, since all hosts step at once.
            steps = np.bincount(hosts, weights * residuals) / np.maximum(
                np.bincount(hosts, weights * telling), 1e-9
            )
            levels += steps / 2
        deviation = (
            math.sqrt(weights @ residuals**2 / spare) * (1 + 1 / spare) if spare > 1 else _UNKNOWN_NOISE
        )
        weights = _HUBER / np.maximum(np.abs(residuals) / max(deviation, 1e-9), _HUBER)
    information = np.bincount(hosts, telling) * len(shared) / (len(shared) - 1)
    first = names.tolist().index(base)
    return {
        name: HostLevel(
            float(level - levels[first]), deviation * math.sqrt(1 / known + 1 / information[first])
        )
        for name, level, known in zip(names.tolist(), levels, information, strict=True)
        if name in shared
    }
