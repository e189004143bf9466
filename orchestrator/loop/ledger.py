"""All that a campaign has measured: in its store, and in memory for its aim to decide from."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.timings.scale import Timing
from perfcamp.orchestrator.events import Event, EventLog, Listener
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.calibration import Calibration
from perfcamp.orchestrator.loop.costs import CostHistory
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import HostHistory, TimingWarnings
from perfcamp.orchestrator.loop.marks import FailureMarks
from perfcamp.orchestrator.loop.queue import RunPolicy, RunQueue
from perfcamp.orchestrator.loop.references import ReferenceRuns
from perfcamp.orchestrator.loop.resuming import identity_in
from perfcamp.orchestrator.records import Draw, HostState, Purpose, Result, RunStatus
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.schema import OWN, CalibrationState, Experiment
from perfcamp.orchestrator.store.writer import Store


class Ledger:
    """It holds the folder's lock, and is the only way to write to its store."""

    # These are there once an aim has called `begin`.
    identity: Identity  # a runner adds to it
    calibration: Calibration
    references: ReferenceRuns
    queue: RunQueue

    def __init__(self, definition: Definition, directory: Path, metrics: Sequence[str], slots: int) -> None:
        """`metrics` are those that the aim goes by."""
        self.definition, self.slots = definition, slots
        self.history = History(definition.space)
        self.hosts = HostHistory()
        self.costs = CostHistory(definition)
        self.warnings = TimingWarnings(metrics, definition.requirements.metrics, self._corrected)
        self.marks = FailureMarks(definition)
        self.store, self._log = Store(directory), EventLog(directory)
        self.listeners: list[Listener] = [self._log]
        self._saved_experiment: Experiment | None = None
        self._saved_calibration: object = None

    def begin(
        self,
        policy: RunPolicy,
        saved: CalibrationState | None = None,
        has_references: bool = False,
        queue: type[RunQueue] = RunQueue,
    ) -> None:
        """In the transaction that opens the store, once that has its tables."""
        self.identity = identity_in(self.store, self.definition)
        self.save_identity()
        self.history.estimator = replace(self.history.estimator, is_spread=policy.spreads_runs)
        calibrates = self.definition.calibrates and not self.definition.system.is_exact
        self.calibration = Calibration(self.definition, self.history, self.hosts, saved, calibrates)
        self.references = ReferenceRuns(self.hosts, self.calibration, calibrates and has_references)
        self.queue = queue(self.history, self.hosts, self.references, policy)
        self.queue.shares_runs = bool(self.definition.benchmarks)

    def remember_nodes(self, before: Status) -> None:
        """Notes which hosts were in batch jobs when the campaign last ran."""
        self.hosts.earlier_nodes = {
            name for name, host in before.hosts.items() if host["state"] == HostState.ENDED or host.get("job")
        }

    def save_calibration(self) -> None:
        calibration = self.calibration
        now = calibration.scale, len(calibration.references), calibration.rescalings
        if now != self._saved_calibration:
            self.store.save(calibration.state)
            self._saved_calibration = now

    def save_identity(self) -> None:
        identity = self.identity
        experiment = Experiment(identity.id, identity.hosts, dict(identity.units), identity.counter)
        if experiment != self._saved_experiment:
            self.store.save(experiment)
            self._saved_experiment = experiment

    def enter(self, draw: Draw, round_: int, confirmation: int = OWN) -> Key:
        """Stores a configuration that is to be measured."""
        return self.history.add(self.store.add_configuration(round_, draw, confirmation), draw, round_)

    def observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        """Takes every run: new ones, and on a resume the stored ones."""
        history = self.history
        if result.part_of is None:
            history.runs += 1
            self.hosts.count(result)
            self.warnings.observe(key, result)
        history.last_runs[key] = history.runs
        self.costs.observe(key, result)
        history.observe(key, purpose, result)
        if result.at_least is not None and purpose in (Purpose.MEASURE, Purpose.WARMUP):
            history.stops[key] = result.timing._replace(metrics={WALL_TIME.name: result.at_least})
        self.marks.observe(result.metrics)
        self.calibration.observe(key, purpose, result)
        if result.part_of is None:
            self.references.observe(history.ids[key], purpose, result, is_new)

    def settle(self, key: Key, status: str, runs: list[Timing]) -> None:
        """Stores a configuration's value, or its failure."""
        values = self.history.estimator.values(runs) if status == RunStatus.OK else {}
        self.store.settle_configuration(self.history.ids[key], status, values)
        if key in self.history.values:
            self.calibration.rescalings += 1
        self.history.settle(key, status, values, runs)

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _corrected(self) -> Collection[str] | None:
        return self.calibration.scale.cores.responses if self.definition.settings.measure.calibrate else None

    def close(self) -> None:
        self._log.close()
        self.store.close()
