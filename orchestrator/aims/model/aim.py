"""The aim of a campaign that learns a model."""

from dataclasses import replace

from perfcamp.orchestrator.aims.model import stop_rule
from perfcamp.orchestrator.aims.model.audit import Auditor
from perfcamp.orchestrator.aims.model.notes import constant_notes, sampling_notes
from perfcamp.orchestrator.aims.model.repeatable import runs_so_far
from perfcamp.orchestrator.aims.rounds.aim import RoundsAim
from perfcamp.orchestrator.aims.rounds.candidates import RoundBuilder, UnmeasuredSpace
from perfcamp.orchestrator.aims.rounds.fitting import Sample
from perfcamp.orchestrator.aims.rounds.goal import Goal, GoalSettings
from perfcamp.orchestrator.aims.rounds.planner import DrawRound
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Snapshot
from perfcamp.orchestrator.loop import archiving
from perfcamp.orchestrator.records import Draw
from perfcamp.orchestrator.status import Status


class ModelAim(RoundsAim[Snapshot]):
    """Its goal is the campaign file's stop rule. It may run for so long that old results leave its memory."""

    _archived_at = 0  # the count of runs

    def _new_goal(self, settings: GoalSettings) -> Goal[Snapshot]:
        return stop_rule(self.definition.rule)(settings)

    def _own_snapshot(self, snapshot: Snapshot, left: UnmeasuredSpace) -> Snapshot:
        return snapshot

    def _draws(self, builder: RoundBuilder, decision: DrawRound, left: UnmeasuredSpace) -> list[Draw]:
        return builder.build(decision)

    @property
    def _avoids_failing(self) -> bool:
        return self._sampler.sampling.is_active

    def _assessment(self, sample: Sample, left: UnmeasuredSpace, is_final: bool) -> Assessment:
        """By an audit, if the stop rule has a bound and there is something to audit. Else by validation."""
        ledger, auditor = self.ledger, None
        if self._goal.description.has_bound and (model := self._fitter.model_to_audit(sample, is_final)):
            assessment = self._validated(sample, left)
            auditor = Auditor(left, self._scope, model, self._goal.settings.target)
            audits, accuracy = (
                list(auditor.audits(in_order=False).values()),
                auditor.accuracy(assessment.accuracy),
            )
            assessment = replace(assessment, accuracy=accuracy, audits=audits, rows=len(model.measured))
        else:
            assessment = super()._assessment(sample, left, is_final)
        if not (ledger.queue.policy.spreads_runs and ledger.history.measured):
            return assessment
        audited, surprises = (auditor.audited(in_order=False), auditor.surprises) if auditor else ([], set())
        runs = runs_so_far(self.definition, left, ledger.costs, ledger.queue.extending, audited, surprises)
        return replace(assessment, runs=runs)

    def _own_notes(
        self, status: Status, snapshot: Snapshot, left: UnmeasuredSpace, shared: list[str]
    ) -> list[str]:
        notes = [*constant_notes(status, self.definition, left), *shared]
        if status.measured and not snapshot.is_all_measured:
            notes += sampling_notes(status, left)
        return notes

    def save(self) -> None:
        runs = self.ledger.history.runs
        if runs != self._archived_at and not runs % archiving.EVERY:
            self._archived_at = runs
            self._bound_memory()
        super().save()

    def _bound_memory(self) -> None:
        history, calibration, queue = self.ledger.history, self.ledger.calibration, self.ledger.queue
        references = calibration.references
        if not (
            archive := archiving.next_archive(
                self._archive, history, self.ledger.store, references, queue.busy
            )
        ):
            return
        self._archive = replace(archive, is_scaled=archive.is_scaled or calibration.scale.corrects)
        self._scope = archiving.shifted(self._scope, archive, history, references)
        summed = archiving.evict(archive, history, references)
        queue.extending = {key for key in queue.extending if key in history.drawn}.union(summed)
        self.ledger.costs.keep_only(history.drawn)
        self.ledger.store.save(self._archive)
        self.ledger.store.save(self._scope)
