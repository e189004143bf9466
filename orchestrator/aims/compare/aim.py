"""The aim behind `perfcamp compare`."""

import math
import random
from collections import Counter
from dataclasses import replace
from functools import cache, cached_property

from perfcamp.inventory.campaigns.command_lines import command_lines, commands_of
from perfcamp.inventory.campaigns.common_space import CommonSpace
from perfcamp.inventory.campaigns.fingerprint import are_alike, fingerprint
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError, listing, suggest
from perfcamp.inventory.names import BENCHMARK, SIDES, VERSION
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.changes.conditions import Conditions
from perfcamp.learners.threads import one_thread
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.orchestrator.aims.compare.gaps import gaps_of_spaces
from perfcamp.orchestrator.aims.compare.pairs import OpenPair, PairQueue
from perfcamp.orchestrator.aims.compare.planning import PairPlanner
from perfcamp.orchestrator.aims.compare.scope import Question, Scope
from perfcamp.orchestrator.aims.compare.verdict import PairSummary
from perfcamp.orchestrator.changes import EVERYWHERE, Pair, Region, Side, corrected
from perfcamp.orchestrator.events import Assessed, Notice
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.notes import noise_notes
from perfcamp.orchestrator.loop.queue import Measurement, RunPolicy
from perfcamp.orchestrator.loop.resuming import changes_since, layout_of
from perfcamp.orchestrator.loop.suites import by_benchmark
from perfcamp.orchestrator.records import Draw, Job, Purpose, Result, Role, RunStatus, State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.schema import CalibrationState
from perfcamp.orchestrator.wording import short_hash, try_line

# Without another limit. Where every configuration is run, each adds to it.
MOST_RUNS, _RUNS_OF_EACH = 2000, 30


class CompareAim(Aim):
    """Starts or resumes the comparison of two versions. Each job's configuration says which version runs.

    A round of pairs is planned when all of the last one has ended.
    """

    chains_runs = True

    def __init__(self, versions: Versions, question: Question, seed: int | None = None) -> None:
        stop, has_limit = versions.settings.stop, question.max_runs or question.max_time
        super().__init__(versions, versions.learned, question.max_time if has_limit else stop.max_time)
        self._most_configurations = None if has_limit else stop.max_configurations
        self._question, self._given_seed = question, seed
        self._versions, self._common = versions, CommonSpace(versions, seed or 0)
        self._compared, self._failed = set[object](), set[object]()  # places in the pool, with a benchmark
        self._turns = Counter[int]()  # the pairs that each place has had
        self._shares = cache(self._common.exact_share)

    def open(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._match_store()
        with ledger.store.transaction():
            self._resume(self._question, self._given_seed)

    @property
    def _queue(self) -> PairQueue:
        assert isinstance(self.ledger.queue, PairQueue)
        return self.ledger.queue

    @property
    def old_failure(self) -> str:
        """How the old version first failed."""
        return next((pair.old.failure for pair in self._pairs.values() if pair.old and pair.old.failure), "")

    def _match_store(self) -> None:
        store = self.ledger.store
        if store.is_new:
            return
        if not store.findings():
            raise InputError(
                store.folder, "holds a campaign, and no comparison", "Name another folder with --dir."
            )
        changed = changes_since(store.fingerprint(), self._versions)
        has_results = any(pair.old and not pair.old.failure for _, pair in store.pairs())
        if changed and has_results:
            why = f"holds a comparison of other versions: {listing(changed, 3)}"
            raise InputError(store.folder, why, "Name another folder with --dir, or leave that flag out.")
        if not has_results and (changed or store.status().state == State.FAILED):
            store.set_aside()

    def _resume(self, question: Question, seed: int | None) -> None:
        """A pair that was cut short is made anew, since its two runs must be close in time."""
        versions, store, history = self._versions, self.ledger.store, self.ledger.history
        blank = Status(versions.name, State.RUNNING, question.threshold, "compare", units=versions.units)
        before = blank if store.is_new else store.status()
        if store.is_new:
            store.create_tables()
        warmups = 0 if versions.system.is_exact else versions.settings.measure.warmup
        policy = RunPolicy(versions.learned, Repeats(1, 1), warmups)
        self.ledger.begin(policy, store.read(CalibrationState), queue=PairQueue)
        store.save(layout_of(versions, None))
        store.save_fingerprint(fingerprint(versions))
        store.drop_unanswered_jobs()
        self.status = replace(blank, seed=before.seed if seed is None else seed, elapsed=before.elapsed)
        for stored in store.configurations():
            history.add(stored.id, Draw(stored.options, stored.role), stored.round)
        for number, purpose, result in store.outcomes():
            self.observe(history.keys[number], purpose, result, False)
        self.ledger.calibration.restored()
        self.rescale()
        self._pairs = dict(store.pairs())
        self._planner = PairPlanner(self._scope(question, seed), self.status.seed, self._most_configurations)
        self._one_sided = gaps_of_spaces(self._common)
        for number, pair in self._pairs.items():
            if pair.old:
                self._turns[self._place(pair)] += 1
                self._count(pair)
            else:
                self._enqueue(number, pair)
        self._save_findings(self._summary())

    def _summary(self) -> PairSummary:
        pairs = corrected(self._pairs.values(), self.ledger.calibration.scale)
        return PairSummary(self._planner.scope, pairs, self._one_sided)

    def _scope(self, question: Question, seed: int | None) -> Scope:
        versions = self._versions
        if self.status.seed != (seed or 0):
            self._common = CommonSpace(versions, self.status.seed)
        space, stored = self._common.space, (pair.configuration for pair in self._pairs.values())
        pool = {space.key(configuration): configuration for configuration in (*self._common.pool, *stored)}
        return Scope(
            Conditions(space, list(pool.values())),
            {metric: versions.new.goal(metric) for metric in versions.learned},
            question.threshold,
            question.share,
            self._common.is_whole,
            versions.system.is_exact,
            min(
                self._most_configurations or math.inf, (question.max_runs or math.inf) / self._runs_of_a_pair
            ),
            cache(self._common.has_benchmark),
        )

    @property
    def _runs_of_a_pair(self) -> int:
        return 2 + 2 * self._queue.policy.warmups

    @property
    def _most_runs(self) -> float:
        question, scope = self._question, self._planner.scope
        if question.max_runs or question.max_time:
            return question.max_runs or math.inf
        return max(MOST_RUNS, _RUNS_OF_EACH * scope.size if scope.is_census else 0)

    def plan(self) -> None:
        earlier = {pair.suspect for pair in self._pairs.values()}
        with one_thread():
            pairs = self._next_round()
        self.ledger.emit(Assessed(self.status))
        if pairs and (suspect := pairs[0].suspect) and suspect not in earlier:
            place = "in the whole space" if suspect.where == EVERYWHERE else f"where: {suspect.where}"
            self.ledger.emit(Notice(f"Confirming a difference {place}"))

    def _next_round(self) -> list[Pair]:
        """Stores and queues its pairs. If there are none, the comparison ends."""
        summary = self._summary()
        if summary.reported and not summary.benchmarks:
            remedy = suggest(" ".join(self._question.where), summary.reported)
            raise InputError("--where", "is met by none of the suite's benchmarks", remedy)
        wanted = [] if self._versions.are_the_same else self._planner.wanted(summary, self.ledger.slots)
        room = max(self._most_runs - self.ledger.history.runs, 0) / self._runs_of_a_pair
        limit = "max_time" if self.time_left <= 0 else "max_runs" if room < 1 else None
        pairs = (
            [] if limit else list(self._planner.within_limit(summary, wanted[: int(min(room, len(wanted)))]))
        )
        with self.ledger.store.transaction():
            round_ = self.ledger.history.rounds + 1
            for pair in pairs:
                self._enter(pair, round_)
            if not pairs:
                is_cut_short = wanted or len(summary.ended) < len(self._pairs)
                limit = (limit or "max_configurations") if is_cut_short else None
                verdict = State.CLEAN if self._versions.are_the_same else summary.verdict
                self.status = replace(self.status, state=verdict, limit=limit)
            self._save_findings(summary)
        return pairs

    def rescale(self) -> None:
        history = self.ledger.history
        for key, runs in history.timings.items():
            self.ledger.store.settle_configuration(
                history.ids[key], RunStatus.OK, history.estimator.values(runs)
            )

    def _enter(self, pair: Pair, round_: int) -> None:
        for configuration in self._both(pair.configuration):
            self._key(Draw(configuration, Role.CHOSEN if pair.draw is None else Role.UNIFORM), round_)
        self._pairs[number := self.ledger.store.add_pair(pair)] = pair
        self._enqueue(number, pair)

    def _key(self, draw: Draw, round_: int) -> Key:
        """The configuration is stored if it is new."""
        key = self.ledger.history.space.key(draw.configuration)
        return key if key in self.ledger.history.drawn else self.ledger.enter(draw, round_)

    def _enqueue(self, number: int, pair: Pair) -> None:
        """Of two pairs of a configuration, each version runs first in one. Which begins is left to chance."""
        keys, place = (
            list(map(self.ledger.history.space.key, self._both(pair.configuration))),
            self._place(pair),
        )
        block, turn = divmod(self._turns[place], 2)
        self._turns[place] += 1
        is_new_first = random.Random(f"{self.status.seed}/{place}/{block}").getrandbits(1) != turn
        self._queue.add(OpenPair(number, keys[::-1] if is_new_first else keys))

    def take_suite(self, job: Job, result: Result) -> None:
        """The job's row becomes that of the first benchmark."""
        ledger, measurement = self.ledger, self._queue.out[job.id]
        for name, part in by_benchmark(job, result).items():
            draw = ledger.history.drawn[measurement.key]._replace(
                configuration=job.configuration | {BENCHMARK: name}
            )
            number = ledger.history.ids[key := self._key(draw, ledger.history.rounds)]
            if part.part_of is None:
                ledger.store.move_job(job.id, number)
            ledger.store.add_result(
                ledger.store.add_job(number, job.purpose) if part.part_of else job.id, part
            )
            self.observe(key, job.purpose, part, is_new=True)
        if settled := self._queue.receive(job, result):
            self.settle(measurement, settled)

    def observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        super().observe(key, purpose, result, is_new)
        if purpose == Purpose.COMPARE and result.worked:
            self.ledger.history.timings.setdefault(key, []).append(result.timing)

    def settle(self, measurement: Measurement, status: str) -> None:
        """A pair has ended. Each version's configuration also gets its value so far, for `export`."""
        history, opened = self.ledger.history, self._queue.pairs.pop(measurement)
        pair = self._pairs[opened.number]
        runs = [
            opened.ended[history.space.key(configuration)] for configuration in self._both(pair.configuration)
        ]
        (old_job, _), (new_job, _) = runs
        self.ledger.store.settle_pair(opened.number, old_job.id, new_job.id)
        old, new = (self._settled(job, result) for job, result in runs)
        self._pairs[opened.number] = pair = pair._replace(
            old=old, new=new, is_new_first=new_job.id < old_job.id
        )
        self._count(pair)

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
        is_wanted = self._planner.scope.has_benchmark
        names: list[str | None] = [name for name in pair.benchmarks if is_wanted(name)]
        for name in names if pair.benchmarks else [None]:
            own = pair.of_benchmark(name)
            self._compared.add(entry := (self._place(pair), name))
            if any(side and side.failure for side in (own.old, own.new)):
                self._failed.add(entry)

    def _place(self, pair: Pair) -> int:
        return self._planner.scope.conditions.place(pair.configuration)

    def _both(self, configuration: Configuration) -> list[Configuration]:
        """As jobs have it, the old version first. A job of a suite names no benchmark."""
        whole = {BENCHMARK: None} if self._versions.is_suite else {}
        return [{**configuration, **whole, VERSION: side} for side in SIDES]

    def save(self) -> None:
        failed, hosts = len(self._failed), self.ledger.hosts.summary({})
        self.status = replace(
            self.status,
            measured=len(self._compared) - failed,
            failed=failed,
            runs=self.ledger.history.runs,
            hosts=hosts,
            units=self.ledger.identity.units | self._versions.units,
        )
        super().save()

    def _save_findings(self, summary: PairSummary) -> None:
        versions, findings = self._versions, summary.findings()
        notes = [
            *self._notes,
            *self.ledger.warnings.final_notes(),
            *noise_notes(self.ledger.calibration, versions.learned),
        ]
        old, new = versions.labels
        regions = list(map(self._described, findings.regions))
        findings = replace(findings, regions=regions, old=old, new=new, held=versions.held, notes=notes)
        if versions.are_the_same:
            findings = replace(findings, method="same", unmeasured=0)
        self.ledger.store.save_findings(
            replace(findings, is_suite=versions.is_suite, where=list(versions.where))
        )
        self.save()

    @cached_property
    def _notes(self) -> list[str]:
        versions, notes = self._versions, []
        if (commits := tuple(map(short_hash, versions.commits))) and commits != versions.labels:
            notes.append("The old version is commit {}, and the new one {}.".format(*commits))
        if are_alike(versions) and not versions.are_the_same:
            notes.append("The two versions have the same options, commands and shipped files.")
        checkouts = (program.checkout for program in versions.programs if program.checkout)
        return [*notes, *dict.fromkeys(note for checkout in checkouts for note in checkout.notes)]

    def _described(self, region: Region) -> Region:
        """With its exact share where that can be counted, and its example's commands."""
        commands = {}
        for side, configuration in zip(SIDES, self._both(region.example), strict=True):
            place, values = self._versions.locate(configuration)
            version = self._versions.versions[place]
            if written := commands_of(version.settings.system):
                commands[side] = command_lines(written, version.space.options, values)
        if "new" in commands and not region.metric and region.is_worse and self._versions.new_campaign:
            commands["new"]["try"] = try_line(self._versions.new_campaign, values)
        share = None if self._common.is_whole or self._versions.is_suite else self._shares(region.where)
        return replace(region, share=share or region.share, commands=commands)
