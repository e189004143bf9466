"""What has been drawn and measured so far: the store's contents, held ready for the campaign."""

import random
from collections import deque
from collections.abc import Sequence
from itertools import islice

from inventory.campaigns.definition import Definition
from inventory.errors import InputError
from inventory.spaces.space import Key
from learners.timings.scale import Scale, Timing
from orchestrator.campaign.hosts.calibration import Calibration
from orchestrator.campaign.hosts.conditions import Conditions
from orchestrator.campaign.hosts.roster import Roster
from orchestrator.campaign.measuring import Measuring, Method, medians
from orchestrator.records import COUNTED, Draw, Job, Result
from orchestrator.store.timings import timing_of
from orchestrator.store.writer import Store

_MOST_INTERLEAVED = 8


class Ledger:
    """Its methods write to the store, so they belong inside a transaction."""

    def __init__(self, store: Store, definition: Definition) -> None:
        self._store, self._space = store, definition.space
        self.method, self._confirming = Method.of(definition), Method.of(definition, confirming=True)
        self.roster, self.conditions = Roster(), Conditions(definition.learned)
        self.calibration = Calibration(store, definition, self.roster)
        self.rounds = self.runs = 0
        self.drawn: dict[Key, Draw] = {}  # in the order drawn, which does not depend on which run ended first
        self.values: dict[Key, dict[str, float]] = {}
        self.timings: dict[Key, list[Timing]] = {}  # the runs of which those are the corrected medians
        self.reference_timings: dict[Key, list[Timing]] = {}
        self.failures: dict[Key, str] = {}
        self.confirming: dict[Key, Measuring] = {}
        self.waiting: deque[Measuring] = deque()
        self.sent: dict[int, Measuring] = {}
        self.begun = 0  # configurations that have had a job since the opening, and have no outcome yet
        self.rescalings: int = store.get("rescalings") or 0
        self._ids: dict[Key, int] = {}
        self._keys: dict[int, Key] = {}
        self._remeasuring: set[Key] = set()
        self._applied: Scale | None = None if store.get("calibration") else self.calibration.scale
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
            key, number = (
                self._space.key(draw.configuration),
                self._store.add_configuration(self.rounds, draw),
            )
            self.drawn[key], self._ids[key], self._keys[number] = draw, number, key
            self.waiting.append(Measuring(number, draw.configuration, self.method))

    def confirm(self, keys: Sequence[Key]) -> None:
        """Has these measured again, in turns, unless that has been done. Writes nothing."""
        for key in keys:
            if (measuring := self._confirmation(key)).status(self.calibration.scale) is None:
                self.waiting.appendleft(measuring)

    def reference(self, closing: bool) -> Measuring | None:
        """The reference run that is due."""
        if not (due := self.calibration.due(closing)):
            return None
        configuration = self.drawn[self._keys[due[1]]].configuration
        return Measuring(due[1], configuration, self._confirming, purpose="reference", host=due[0])

    def send(self, measuring: Measuring) -> Job:
        if measuring.purpose == "reference":
            self.calibration.sent(str(measuring.host))
        else:
            self.waiting.remove(measuring)
        self.begun += measuring.purpose == "measure" and not measuring.is_begun
        measuring.is_begun, purpose = True, measuring.next_purpose(self.calibration.scale)
        job = measuring.job(self._store.add_job(measuring.id, purpose), purpose)
        self.sent[job.id] = measuring
        return job

    def withdraw(self, job: Job) -> None:
        self._store.drop_job(job.id)
        measuring = self.sent.pop(job.id)
        if measuring.purpose == "reference":
            self.calibration.sent(str(measuring.host), is_out=False)
        else:
            measuring.cool()
            self.waiting.appendleft(measuring)

    def receive(self, job: Job, result: Result) -> None:
        self._store.add_result(job.id, result)
        measuring = self.sent.pop(job.id)
        self._see(measuring.id, job.purpose, result, is_new=True)
        if measuring.purpose == "reference":
            return
        measuring.add(result, self.roster)
        if (status := measuring.status(self.calibration.scale)) is None:
            self.waiting.insert(self._place(measuring, result), measuring)
        elif measuring.purpose == "measure":
            self.begun -= 1
            self._settle(measuring, status)
        elif measuring.purpose == "remeasure" and status == "ok":
            self._remeasuring.discard(self._keys[measuring.id])
            self._settle(measuring, status)

    def rescale(self) -> None:
        """Brings the values to the latest scale, and has what was measured during a change measured again."""
        scale, changed = self.calibration.scale, False
        for key, runs in self.timings.items() if scale is not self._applied else ():
            if (values := medians(runs, scale)) != self.values[key]:
                self._store.settle_configuration(self._ids[key], "ok", values)
                changed |= any(values[name] != self.values[key][name] for name in self.method.learned)
                self.values[key] = values
            if key not in self._remeasuring and any(
                len(scale.values(name, runs)) < len(runs) for name in self.method.learned
            ):
                again = Measuring(
                    self._ids[key], self.drawn[key].configuration, self.method, [*runs], "remeasure"
                )
                if again.status(scale) is None:
                    self._remeasuring.add(key)
                    self.waiting.appendleft(again)
        self._applied = scale
        if changed:
            self._count_rescaling()

    def _count_rescaling(self) -> None:
        self.rescalings += 1
        self._store.set({"rescalings": self.rescalings})

    def _place(self, measuring: Measuring, result: Result) -> int:
        """Repeats are shuffled among other runs, so that a slow spell spoils few of one configuration."""
        if measuring.purpose == "confirm":
            return sum(one.purpose == "confirm" for one in self.waiting)
        if self.method.warmups or result.status != "ok":
            return 0
        rng = random.Random(measuring.id * 1009 + len(measuring.runs))
        return rng.randint(1, min(2 + self.settled, _MOST_INTERLEAVED))

    def _see(self, number: int, purpose: str, result: Result, is_new: bool) -> None:
        self.runs += 1
        self.roster.count(result)
        self.conditions.see(result)
        self.calibration.see(number, purpose, result, is_new)
        if purpose == "reference" and result.status == "ok" and not self.method.warmups:
            self.reference_timings.setdefault(self._keys[number], []).append(timing_of(result))

    def _confirmation(self, key: Key) -> Measuring:
        fresh = Measuring(self._ids[key], self.drawn[key].configuration, self._confirming, purpose="confirm")
        return self.confirming.setdefault(key, fresh)

    def _settle(self, measuring: Measuring, status: str) -> None:
        values = medians(measuring.runs, self.calibration.scale) if status == "ok" else {}
        self._store.settle_configuration(measuring.id, status, values)
        if self._keys[measuring.id] in self.values:
            self._count_rescaling()
        self._count(self._keys[measuring.id], status, values, measuring.runs)

    def _count(self, key: Key, status: str, values: dict[str, float], runs: list[Timing]) -> None:
        if status == "ok":
            self.values[key], self.timings[key] = values, runs
        else:
            self.failures[key] = status

    def _read_store(self) -> None:
        """A job that was never answered is simply asked again."""
        self._store.drop_unanswered_jobs()
        configurations = list(self._store.configurations())
        for stored in configurations:
            key, self.rounds = self._space.key(stored.options), stored.round
            self.drawn[key] = Draw(self._space.configuration(key), stored.role, stored.prediction)
            self._ids[key], self._keys[stored.id] = stored.id, key
        timings: dict[int, list[Timing]] = {}
        for number, purpose, result in self._store.outcomes():
            self._see(number, purpose, result, is_new=False)
            if purpose in COUNTED and result.status == "ok":
                timings.setdefault(number, []).append(timing_of(result))
            elif purpose == "confirm":
                self._confirmation(self._keys[number]).add(result, self.roster)
        for stored in configurations:
            key, runs = self._keys[stored.id], timings.get(stored.id, [])
            if stored.status == "ok" and (missing := set(self.method.learned) - set(stored.metrics)):
                why = f"has measurements without the metric '{min(missing)}', so that cannot be learned"
                raise InputError(self._store.folder, why, "Learn another, or start anew with --dir.")
            if stored.status is not None:
                self._count(key, stored.status, stored.metrics, runs)
                continue
            measuring = Measuring(stored.id, self.drawn[key].configuration, self.method, runs)
            if status := measuring.status(self.calibration.scale):
                self._settle(measuring, status)
            else:
                self.waiting.append(measuring)
