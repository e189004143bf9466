"""Gaussian processes on several scales of one metric, and their weighted average."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.gaussian.inputs import Inputs
from perfcamp.learners.models.gaussian.multitask import MultitaskProcess
from perfcamp.learners.models.gaussian.process import TUNING_ROWS, Process
from perfcamp.learners.models.gaussian.warp import Warp

Moments = tuple[Floats, Floats]  # means and variances

_TWO_UP_TO = 500  # rows. Above the tuning rows only the best two stay, and above these the best.
_ERROR_EXPONENT = 1.5
_AS_GOOD = 1.4  # times an error
_WIDEST_WARPED = 30  # a metric that spans more powers of e than this is only seen by its logarithm
_MAX_VARIANCE_RATIO = 25  # times the least variance
_TINY = 1e-30


@dataclass(frozen=True)
class Member:
    """One Gaussian process of an ensemble, with the scale that it sees the metric on."""

    warp: Warp
    process: Process
    error: float  # on rows left out

    @classmethod
    def of(cls, warp: Warp, process: Process, levels: Floats) -> "Member":
        """From a process that was tuned on the first of these levels."""
        misses = np.abs(warp.undo(*process.left_out())[0] - levels[:TUNING_ROWS])
        return cls(warp, process, float(misses.mean()))

    def given(self, inputs: Floats, levels: Floats, known: Floats, is_hasty: bool = False) -> "Member":
        """With the same parameters, on other rows."""
        targets, variances = self.warp.apply(levels), self.warp.apply_to_variances(levels, known)
        return replace(self, process=self.process.given(inputs, targets, variances, is_hasty))

    def to_data(self) -> dict[str, Any]:
        return {"warp": asdict(self.warp), "process": self.process.to_data(), "error": self.error}


@dataclass(frozen=True)
class Ensemble:
    """Gaussian processes on several scales, whose predictions are averaged.

    Each is weighted by the inverse of its predictive deviation, and by its leave-one-out error.
    """

    members: list[Member]

    @classmethod
    def fit(
        cls, inputs: Inputs, features: Floats, levels: Floats, powers: Sequence[float], known: Floats
    ) -> "Ensemble":
        """`known` is each level's variance from measuring."""
        rows, members = inputs.of(features), []
        for power in powers if np.ptp(levels) < _WIDEST_WARPED else [0]:
            warp = Warp.learn(levels, power)
            # On the raw scale, uneven noise would explain the slow configurations away.
            noise_slopes = len(inputs.knots) if power < 1 else 0
            targets, variances = warp.apply(levels), warp.apply_to_variances(levels, known)
            if inputs.tasks:
                process: Process = MultitaskProcess.of_tasks(rows, targets, inputs.priors, variances)
            else:
                process = Process.fit(rows, targets, inputs.priors, noise_slopes, variances)
            members.append(Member.of(warp, process, levels))
        if len(levels) > TUNING_ROWS:
            best = sorted(members, key=lambda member: member.error)[: 2 if len(levels) <= _TWO_UP_TO else 1]
            members = [member.given(rows, levels, known) for member in best]
        return cls(members)

    def adapted(self, inputs: Inputs, features: Floats, levels: Floats, known: Floats) -> "Ensemble | None":
        """Its best member, tuned a little on other rows, which is far quicker than a fit.

        None if it does clearly worse there. The member keeps the error of the fit that it comes from.
        """
        if inputs.tasks or np.ptp(levels) >= _WIDEST_WARPED:
            return None
        best, rows = min(self.members, key=lambda member: member.error), inputs.of(features)
        warp = Warp.learn(levels, best.warp.power)
        targets, variances = warp.apply(levels), warp.apply_to_variances(levels, known)
        factor = (best.warp.spread or 1) / (warp.spread or 1)
        member = Member.of(warp, best.process.adapted(rows, targets, variances, factor), levels)
        if member.error > _AS_GOOD * best.error:
            return None
        return Ensemble([replace(member, error=best.error).given(rows, levels, known, is_hasty=True)])

    def predict(self, inputs: Floats, with_variance: bool) -> Moments:
        with_variance |= len(self.members) > 1
        return self._blend([member.process.predict(inputs, with_variance) for member in self.members])

    def left_out(self) -> Moments:
        return self._blend([member.process.left_out() for member in self.members])

    def to_data(self) -> list[dict[str, Any]]:
        return [member.to_data() for member in self.members]

    @classmethod
    def from_data(cls, data: list[dict[str, Any]]) -> "Ensemble":
        return cls([Member(Warp(**row["warp"]), _process(**row["process"]), row["error"]) for row in data])

    def _blend(self, predictions: list[Moments]) -> Moments:
        """The variance includes the members' disagreement."""
        undone = [member.warp.undo(*own) for member, own in zip(self.members, predictions, strict=True)]
        means, variances = np.array(undone).swapaxes(0, 1)
        errors = np.array([[member.error + _TINY] for member in self.members])
        weights = (errors.min() / errors) ** _ERROR_EXPONENT / np.sqrt(variances + _TINY)
        weights /= weights.sum(axis=0)
        # A member that is at the end of its scale has a huge variance, which says nothing of the value.
        variances = np.minimum(variances, _MAX_VARIANCE_RATIO * variances.min(axis=0))
        mean = (weights * means).sum(axis=0)
        return mean, (weights * (variances + (means - mean) ** 2)).sum(axis=0)


def _process(tasks: int = 0, **lists: list[Any]) -> Process:
    arrays = {name: np.array(cells) for name, cells in lists.items()}
    return MultitaskProcess(**arrays, tasks=tasks) if tasks else Process(**arrays)
