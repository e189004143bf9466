"""What the aims have in common that measure versions of a program in pairs of runs."""

import math
import random
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from perfcamp.inventory.campaigns.command_lines import command_lines, commands_of
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import BENCHMARK, SIDES
from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.system_interface import Fingerprint
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.orchestrator.aims.compare import profiles
from perfcamp.orchestrator.aims.compare.pairs import Chain, PairQueue
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.changes import Pair, Region, Side
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.notes import noise_notes
from perfcamp.orchestrator.loop.queue import Measurement, RunPolicy
from perfcamp.orchestrator.loop.resuming import layout_of
from perfcamp.orchestrator.loop.suites import by_benchmark
from perfcamp.orchestrator.records import Draw, Job, Purpose, Result, Role, RunStatus, State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.schema import CalibrationState

R = TypeVar("R", bound=Region)

MOST_RUNS = 2000  # without another limit
MOST_PROFILED = 5  # regions


class PairedAim(Aim):
    """Each job's configuration says which version runs. A round is planned when all of the last has ended."""

    chains_runs = True

    def __init__(self, definition: Definition, question: Question, seed: int | None) -> None:
        stop, has_limit = definition.settings.stop, question.max_runs or question.max_time
        super().__init__(definition, definition.learned, question.max_time if has_limit else stop.max_time)
        if question.profile and (not definition.program or definition.program.nodes):
            why = "needs a program that runs on one host"
            raise InputError("--profile", why, "Leave it out.")
        self.question, self._given_seed = question, seed
        self.most_configurations = None if has_limit else stop.max_configurations
        self.pairs: dict[int, Pair] = {}  # by their ids in the store
        self._compared, self._failed = set[object](), set[object]()  # configurations, each with its benchmark
        self._turns = Counter[object]()  # the pairs that each configuration has had on two versions
        self._profiles: dict[Key, list[Result]] = {}

    @abstractmethod
    def sides(self, pair: Pair) -> list[Configuration]:
        """The configurations of its jobs, the old version first. A job of a suite names no benchmark."""

    @abstractmethod
    def has_benchmark(self, name: str) -> bool:
        """Of a suite, whether it is to be compared."""

    @property
    def queue(self) -> PairQueue:
        assert isinstance(self.ledger.queue, PairQueue)
        return self.ledger.queue

    @property
    def old_failure(self) -> str:
        """How an old version first failed."""
        return next((pair.old.failure for pair in self.pairs.values() if pair.old and pair.old.failure), "")

    # Starting and resuming

    def restore(self, rule: str, fingerprint: Fingerprint) -> None:
        """Reads what is stored, in the transaction that opens the store. Call `resume_pairs` next."""
        definition, store, history = self.definition, self.ledger.store, self.ledger.history
        blank = Status(definition.name, State.RUNNING, self.question.threshold, rule, units=definition.units)
        before = blank if store.is_new else store.status()
        if store.is_new:
            store.create_tables()
        self.ledger.remember_nodes(before)
        warmups = 0 if definition.system.is_exact else definition.settings.measure.warmup
        policy = RunPolicy(definition.learned, Repeats(1, 1), warmups)
        self.ledger.begin(policy, store.read(CalibrationState), queue=PairQueue)
        store.save(layout_of(definition, None))
        store.save_fingerprint(fingerprint)
        store.drop_unanswered_jobs()
        seed = before.seed if self._given_seed is None else self._given_seed
        self.status = replace(blank, seed=seed, elapsed=before.elapsed)
        blanks: Configuration = dict.fromkeys(history.space.options)
        for stored in store.configurations():
            history.add(stored.id, Draw(blanks | stored.options, stored.role), stored.round)
        for number, purpose, result in store.outcomes():
            self.observe(history.keys[number], purpose, result, False)
        self.ledger.calibration.restored()
        self.rescale()
        self.pairs = dict(store.pairs())

    def resume_pairs(self, unfinished: Iterable[int]) -> None:
        """A pair that was cut short is made anew, since its two runs must be close in time."""
        for pair in (pair for pair in self.pairs.values() if pair.old):
            self._turns[_turn_key(pair)] += 1
            self._count(pair)
        self._enqueue(list(unfinished))

    # Rounds

    @property
    def runs_of_each(self) -> int:
        """Of each side of a pair, with its warm-ups."""
        return 1 + self.queue.policy.warmups

    def fitting(self, wanted: Sequence[Pair], room: float) -> list[Pair]:
        """The first of these that so many runs are enough for."""
        kept: list[int] = []
        for chain in self._chained(wanted):
            if (room := room - len(chain.keys) * self.runs_of_each) < 0:
                break
            kept += chain.numbers
        return [wanted[place] for place in sorted(kept)]

    def add_round(self, pairs: Sequence[Pair]) -> None:
        """Stores and queues them, within a transaction."""
        round_, numbers = self.ledger.history.rounds + 1, []
        for pair in pairs:
            for configuration in self.sides(pair):
                self._key(Draw(configuration, Role.CHOSEN if pair.draw is None else Role.UNIFORM), round_)
            numbers.append(self.ledger.store.add_pair(pair))
            self.pairs[numbers[-1]] = pair
        self._enqueue(numbers)

    def _chained(self, pairs: Sequence[Pair]) -> list[Chain]:
        """A pair joins a chain that ends with its old side. The chains' numbers are places in `pairs`."""
        chains: list[Chain] = []
        by_end: dict[Key, list[Chain]] = {}
        for place, pair in enumerate(pairs):
            old, new = map(self.ledger.history.space.key, self.sides(pair))
            waiting = by_end.get(old, [])
            if waiting and new not in waiting[0].keys:
                chain = waiting.pop(0)
            else:
                chains.append(chain := Chain([old]))
            chain.keys.append(new)
            chain.numbers.append(place)
            by_end.setdefault(new, []).append(chain)
        return chains

    def _enqueue(self, numbers: Sequence[int]) -> None:
        for chain in self._chained([self.pairs[number] for number in numbers]):
            self._enqueue_chain(Chain(chain.keys, [numbers[place] for place in chain.numbers]))

    def _enqueue_chain(self, chain: Chain) -> None:
        """Of two pairs of a configuration, each version runs first in one. Which begins is left to chance."""
        first = _turn_key(self.pairs[chain.numbers[0]])
        block, turn = divmod(self._turns[first], 2)
        self._turns.update(_turn_key(self.pairs[number]) for number in chain.numbers)
        is_new_first = random.Random(f"{self.status.seed}/{first}/{block}").getrandbits(1) != turn
        self.queue.add(chain.reversed() if is_new_first else chain)

    def _key(self, draw: Draw, round_: int) -> Key:
        """The configuration is stored if it is new."""
        key = self.ledger.history.space.key(draw.configuration)
        return key if key in self.ledger.history.drawn else self.ledger.enter(draw, round_)

    # Each run

    def take_suite(self, job: Job, result: Result) -> None:
        """The job's row becomes that of the first benchmark."""
        ledger, measurement = self.ledger, self.queue.out[job.id]
        role = ledger.history.drawn[measurement.key].role
        for name, part in by_benchmark(job, result).items():
            key = self._key(Draw(job.configuration | {BENCHMARK: name}, role), ledger.history.rounds)
            if part.part_of is None:
                ledger.store.move_job(number := job.id, ledger.history.ids[key])
            else:
                number = ledger.store.add_job(ledger.history.ids[key], job.purpose)
            ledger.store.add_result(number, part)
            self.observe(key, job.purpose, part, is_new=True)
        if settled := self.queue.receive(job, result):
            self.settle(measurement, settled)

    def observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        super().observe(key, purpose, result, is_new)
        if purpose == Purpose.COMPARE and result.worked:
            self.ledger.history.timings.setdefault(key, []).append(result.timing)
        elif purpose == Purpose.PROFILE:
            self._profiles.setdefault(key, []).append(result)

    def settle(self, measurement: Measurement, status: str) -> None:
        """A pair has ended. Each version's configuration also gets its value so far, for `export`."""
        number, first, second = self.queue.ended.pop(measurement)
        pair, key = self.pairs[number], self.ledger.history.space.key
        is_new_first = key(first[0].configuration) != key(self.sides(pair)[0])
        old, new = (second, first) if is_new_first else (first, second)
        self.ledger.store.settle_pair(number, old[0].id, new[0].id)
        self.pairs[number] = pair._replace(
            old=self._settled(*old), new=self._settled(*new), is_new_first=is_new_first
        )
        self._count(self.pairs[number])

    def _settled(self, job: Job, result: Result) -> Side:
        history = self.ledger.history
        if result.worked and result.benchmarks:
            parts = {
                name: self._settled(replace(job, configuration=job.configuration | {BENCHMARK: name}), part)
                for name, part in by_benchmark(job, result).items()
            }
            return Side({}, benchmarks=parts)
        runs = history.timings.get(key := history.space.key(job.configuration))
        values = history.estimator.values(runs) if runs else {}
        self.ledger.store.settle_configuration(
            history.ids[key], RunStatus.OK if runs else result.status, values
        )
        return Side.of(result)

    def _count(self, pair: Pair) -> None:
        names: list[str | None] = [name for name in pair.benchmarks if self.has_benchmark(name)]
        for name in names if pair.benchmarks else [None]:
            own = pair.of_benchmark(name)
            self._compared.add(entry := (sorted_values(pair.configuration), name))
            if any(side and side.failure for side in (own.old, own.new)):
                self._failed.add(entry)

    def rescale(self) -> None:
        history = self.ledger.history
        for key, runs in history.timings.items():
            self.ledger.store.settle_configuration(
                history.ids[key], RunStatus.OK, history.estimator.values(runs)
            )

    def save(self) -> None:
        self.status = replace(
            self.status,
            measured=len(self._compared) - len(self._failed),
            failed=len(self._failed),
            runs=self.ledger.history.runs,
            hosts=self.ledger.hosts.summary({}),
            units=self.ledger.identity.units | self.definition.units,
        )
        super().save()

    # Findings

    def add_profiles(self, examples: Sequence[Pair]) -> bool:
        """Queues the next run under a profiler of each side of these. Returns whether any was lacking."""
        if not self.question.profile or self.time_left <= 0:
            return False
        sides = (configuration for pair in examples[:MOST_PROFILED] for configuration in self.sides(pair))
        keys = dict.fromkeys(self._key(Draw(side, Role.CHOSEN), self.ledger.history.rounds) for side in sides)
        lacking = [key for key in keys if not profiles.is_enough(self._profiles.get(key, ()))]
        for key in lacking:
            self.queue.add_profile(key)
        return bool(lacking)

    def described(self, region: R, example: Pair) -> R:
        """With its example's commands, and the functions that have changed in it."""
        commands, sides = {}, self.sides(example)
        for side, configuration in zip(SIDES, sides, strict=True):
            place, values = self.definition.locate(configuration)
            version = self.definition.versions[place]
            if written := commands_of(version.settings.system):
                commands[side] = command_lines(written, version.space.options, values)
        old, new = (self._profiles.get(self.ledger.history.space.key(side), ()) for side in sides)
        return replace(region, commands=commands, functions=profiles.changed_functions(old, new))

    def run_notes(self) -> list[str]:
        """On the conditions that the runs were made under."""
        return [
            *self.ledger.warnings.final_notes(),
            *noise_notes(self.ledger.calibration, self.definition.learned),
            *profiles.why_missing([run for runs in self._profiles.values() for run in runs]),
        ]

    def room(self, default: float, used: int) -> float:
        """The runs that are left, if `default` is the limit where the user has set none."""
        question = self.question
        return (question.max_runs or (math.inf if question.max_time else default)) - used


def _turn_key(pair: Pair) -> tuple[object, ...]:
    return *(pair.versions or ()), *sorted_values(pair.configuration)
