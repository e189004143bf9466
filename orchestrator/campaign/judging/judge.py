"""How good a campaign's model is by its rule, fitted again first if that is due."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from inventory.campaigns.definition import Definition
from learners.acquisition.sizes import FIRST_ROUND
from learners.stopping.noise import Noise, noise_of
from learners.stopping.verdict import MIN_ROWS, worth_refitting
from orchestrator.campaign.drawing.survey import Survey
from orchestrator.campaign.judging.learning import Learning, Sample
from orchestrator.campaign.judging.scope import Scope
from orchestrator.campaign.ledger import Ledger
from orchestrator.store.writer import Store

if TYPE_CHECKING:
    from learners.stopping.audit import Audit
    from orchestrator.model import Model

_SLOW_TO_FIT = 2000  # rows


@dataclass
class Judgement:
    """Single figures are of the worst metric."""

    figures: dict[str, Any]  # fields of the status
    noise: Noise | None
    error: float | None = None  # what the rule goes by
    hoped_error: float | None = None  # that, if the jobs that are out turn out like the others
    too_noisy: bool = False
    forecast: int | None = None
    model: "Model | None" = None  # under audit
    audits: "list[Audit]" = field(default_factory=list)


class Judge:
    def __init__(
        self, store: Store, definition: Definition, ledger: Ledger, learning: Learning, scope: Scope
    ) -> None:
        self._store, self._ledger, self._learning, self._scope = store, ledger, learning, scope
        self._rule, self._target = definition.rule, definition.settings.stop.error
        self._metrics, self._fitted_at = definition.learned, 0.0

    @property
    def figures(self) -> dict[str, Any]:
        """Those of the last judgement, if it was by the same rule, of the same model and space."""
        last = self._store.get("judgement")
        if last and last["basis"] == self._basis:
            return dict(last["figures"])
        return {"errors": dict.fromkeys(self._metrics)}

    def judge(self, survey: Survey, sample: Sample, misfit: float, ending: bool, elapsed: float) -> Judgement:
        """`misfit` is the known error of imported rows, as a mean over all that is unmeasured."""
        learning, rows = self._learning, len(sample.rows)
        with self._store.transaction(durable=False):
            self._scope.follow(survey, sample.sources, len(self._ledger.drawn))
        auditing = (
            self._rule == "confident" and rows >= (2 if ending else FIRST_ROUND) and not sample.complete
        )
        due = ending or worth_refitting(
            learning.measured, sample.measured, self._rule, elapsed - self._fitted_at
        )
        if auditing and not learning.model and learning.is_current(sample) and rows > _SLOW_TO_FIT:
            learning.restore()
        if auditing and not (learning.model and learning.is_current(sample)):
            learning.fit(sample, validate=False)
        elif rows and due and not learning.is_current(sample):
            learning.fit(sample, validate=True)
            self._fitted_at = elapsed
        judgement = self._by_validation(survey, sample)
        if auditing and learning.model:
            self._audit(judgement, survey, learning.model, misfit)
        if ending and rows > 1 and judgement.figures["error"] is None:
            learning.fit(sample, validate=True)
            judgement.figures |= self._errors(learning.errors)
        error, noise = judgement.figures["error"], judgement.noise
        judgement.too_noisy = bool(noise and noise.is_above(self._target) and (error or 0) > self._target)
        with self._store.transaction(durable=False):
            self._store.set({"judgement": {"basis": self._basis, "figures": judgement.figures}})
            if rows and learning.is_current(sample):
                self._store.add_fit(sample.measured, judgement.figures["errors"], judgement.figures["bounds"])
        return judgement

    @property
    def _basis(self) -> list[Any]:
        return [self._rule, self._scope.identity]

    def _by_validation(self, survey: Survey, sample: Sample) -> Judgement:
        ledger, learning = self._ledger, self._learning
        scale, repeats = ledger.calibration.scale, ledger.method.repeats
        fixed = repeats.most if repeats.least == repeats.most else None
        noises = (
            noise_of((scale.values(name, runs) for runs in ledger.timings.values()), fixed)
            for name in self._metrics
        )
        noise = max(filter(None, noises), key=lambda one: one.floor, default=None)
        figures = {
            **self._errors(learning.errors),
            "bounds": dict.fromkeys(self._metrics),
            "error_bound": None,
            "audited": 0,
            "noise": noise and noise.floor,
            "failing": survey.failing.texts,
            "failing_share": survey.failing_share,
        }
        # Old rows say nothing of a space that has grown, and imported ones nothing of this machine.
        fresh = sum(key in ledger.values for key in islice(ledger.drawn, self._scope.draws_since, None))
        counts = self._rule == "validation" and learning.is_current(sample) and fresh >= MIN_ROWS
        error = figures["error"] if counts else None
        return Judgement(figures, noise, error, error)

    def _audit(self, judgement: Judgement, survey: Survey, model: "Model", misfit: float) -> None:
        from orchestrator.campaign.judging.auditing import Evidence

        evidence = Evidence(self._ledger, self._scope, survey, model, self._target, misfit)
        audits, hoped = evidence.audits(), evidence.audits(in_order=False).values()
        bounds = {metric: audit.bound for metric, audit in audits.items()}
        judgement.model, judgement.audits = model, list(hoped)
        judgement.error = _worst(bounds.values())
        judgement.hoped_error = _worst(audit.bound for audit in hoped)
        floor = judgement.noise.floor if judgement.noise else 0
        forecasts = [audit.forecast(self._target, len(model.measured), floor) for audit in hoped]
        judgement.forecast = None if None in forecasts else max(filter(None, forecasts))
        estimates = {metric: audit.estimate for metric, audit in audits.items()}
        if None not in estimates.values():
            judgement.figures |= self._errors(estimates) | {"audited": audits[self._metrics[0]].count}
        judgement.figures |= {"bounds": bounds, "error_bound": judgement.error}

    def _errors(self, errors: dict[str, float | None]) -> dict[str, Any]:
        return {"errors": errors, "error": _worst(errors.values())}


def _worst(errors: Iterable[float | None]) -> float | None:
    found = list(errors)
    return None if None in found else max(error or 0.0 for error in found)
