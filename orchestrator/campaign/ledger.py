"""What has been drawn and measured so far: the store's contents, held ready for the campaign."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from inventory.campaigns.definition import Definition
from inventory.errors import InputError
from inventory.spaces.space import Key
from inventory.tables.measurements import Measurements
from orchestrator.campaign.measuring import Measuring
from orchestrator.records import Draw, Job, Result
from orchestrator.store.writer import Store

_AUTO_REPEATS = 3
_LEAST_CONFIRMATIONS = 5


class Ledger:
    """Its methods write to the store, so they belong inside a transaction."""

    def __init__(self, store: Store, definition: Definition) -> None:
        self._store, self._space, self._learned = store, definition.space, definition.learned
        measure = definition.settings.measure
        self._warmup = measure.warmup
        self.repeats = _AUTO_REPEATS if measure.repeats == "auto" else measure.repeats
        self._confirmations = max(self.repeats, _LEAST_CONFIRMATIONS)
        if isinstance(definition.system, Measurements):  # a table answers the same every time
            self._warmup, self.repeats, self._confirmations = 0, 1, 1
        self.rounds = self.runs = 0
        self.drawn: dict[Key, Draw] = {}  # in the order drawn, which does not depend on which run ended first
        self.values: dict[Key, dict[str, float]] = {}
        self.results: dict[Key, list[dict[str, float]]] = {}  # the runs of which those are the medians
        self.failures: dict[Key, str] = {}
        self.confirming: dict[Key, Measuring] = {}
        self.waiting: deque[Measuring] = deque()
        self.sent: dict[int, Measuring] = {}
        self._ids: dict[Key, int] = {}
        self._read_store()

    @property
    def measured(self) -> int:
        return len(self.values)

    @property
    def failed(self) -> int:
        return len(self.failures)

    @property
    def settled(self) -> int:
        return self.measured + self.failed

    def measurements(self) -> dict[Key, dict[str, float]]:
        return {key: self.values[key] for key in self.drawn if key in self.values}

    def unmeasurable(self, since: int = 0) -> list[Key]:
        """Those that failed through no fault of a host."""
        return [key for key in islice(self.drawn, since, None) if self.failures.get(key, "lost") != "lost"]

    def add_round(self, draws: Sequence[Draw]) -> None:
        self.rounds += bool(draws)
        for draw in draws:
            key = self._space.key(draw.configuration)
            self.drawn[key], self._ids[key] = draw, self._store.add_configuration(self.rounds, draw)
            self.waiting.append(Measuring(self._ids[key], draw.configuration, self._warmup, self.repeats))

    def confirm(self, keys: Sequence[Key]) -> None:
        """Has these measured again, in turns, unless that has been done. Writes nothing."""
        for key in keys:
            if (measuring := self._confirmation(key)).status is None:
                self.waiting.appendleft(measuring)

    def send(self) -> Job:
        measuring = self.waiting.popleft()
        purpose = measuring.next_purpose
        job = Job(self._store.add_job(measuring.id, purpose), dict(measuring.configuration), purpose)
        self.sent[job.id] = measuring
        return job

    def receive(self, job: Job, result: Result) -> None:
        self._store.add_result(job.id, result)
        measuring = self.sent.pop(job.id)
        self.runs += 1
        measuring.add(result)
        if measuring.purpose == "confirm":
            if measuring.status is None:
                self.waiting.insert(sum(one.purpose == "confirm" for one in self.waiting), measuring)
        elif not self._settle(measuring):
            self.waiting.appendleft(measuring)

    def _confirmation(self, key: Key) -> Measuring:
        fresh = Measuring(
            self._ids[key], self.drawn[key].configuration, 0, self._confirmations, purpose="confirm"
        )
        return self.confirming.setdefault(key, fresh)

    def _settle(self, measuring: Measuring) -> bool:
        if measuring.status is not None:
            self._store.settle_configuration(measuring.id, measuring.status, measuring.metrics)
            self._count(measuring, measuring.status, measuring.metrics)
        return measuring.status is not None

    def _count(self, measuring: Measuring, status: str, metrics: dict[str, float]) -> None:
        key = self._space.key(measuring.configuration)
        if status == "ok":
            self.values[key], self.results[key] = metrics, measuring.results
        else:
            self.failures[key] = status

    def _read_store(self) -> None:
        """A job that was never answered is simply asked again."""
        self._store.drop_unanswered_jobs()
        results: dict[int, list[dict[str, float]]] = {}
        confirmations = []
        for run in self._store.runs():
            self.runs += 1
            if run.purpose == "measure" and run.result.status == "ok":
                results.setdefault(run.configuration, []).append(run.result.metrics)
            elif run.purpose == "confirm":
                confirmations.append(run)
        for stored in list(self._store.configurations()):
            key = self._space.key(stored.options)
            configuration, self.rounds = self._space.configuration(key), stored.round
            self.drawn[key], self._ids[key] = Draw(configuration, stored.role, stored.prediction), stored.id
            measuring = Measuring(
                stored.id, configuration, self._warmup, self.repeats, results.get(stored.id, [])
            )
            if stored.status == "ok" and (missing := set(self._learned) - set(stored.metrics)):
                why = f"has measurements without the metric '{min(missing)}', so that cannot be learned"
                raise InputError(self._store.folder, why, "Learn another, or start anew with --dir.")
            if stored.status is not None:
                self._count(measuring, stored.status, stored.metrics)
            elif not self._settle(measuring):
                self.waiting.append(measuring)
        for run in confirmations:
            self._confirmation(self._space.key(run.options)).add(run.result)
