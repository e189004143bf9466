"""The aim behind `perfcamp compare`."""

import math
import random
from dataclasses import dataclass, replace
from functools import cache, cached_property

from perfcamp.inventory.campaigns.amounts import fraction_of, seconds_of
from perfcamp.inventory.campaigns.command_lines import command_lines, commands_of
from perfcamp.inventory.campaigns.fingerprint import are_alike, fingerprint
from perfcamp.inventory.campaigns.versions import SIDES, VERSION, CommonSpace, Versions
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.changes.conditions import Conditions
from perfcamp.learners.threads import one_thread
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.orchestrator.aims.compare.evidence import Scope
from perfcamp.orchestrator.aims.compare.pairs import OpenPair, PairQueue
from perfcamp.orchestrator.aims.compare.planning import PairPlanner
from perfcamp.orchestrator.aims.compare.verdict import PairSummary
from perfcamp.orchestrator.changes import Pair, Region, Side, corrected
from perfcamp.orchestrator.events import Assessed, Notice
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.notes import noise_notes
from perfcamp.orchestrator.loop.queue import Measurement, RunPolicy
from perfcamp.orchestrator.loop.resuming import changes_since, layout_of
from perfcamp.orchestrator.records import Draw, Purpose, Result, Role, RunStatus, State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.schema import CalibrationState
from perfcamp.orchestrator.wording import try_line

MOST_RUNS = 2000  # of a comparison that has no other limit


@dataclass(frozen=True)
class Question:
    """What a comparison is to rule out, and its limits. Without a limit, those of the campaign file apply."""

    threshold: float = 0.1
    share: float = 0.1
    max_runs: int | None = None
    max_time: float | None = None

    @classmethod
    def of(
        cls, threshold: str | float, share: str | float, max_runs: int | None, max_time: str | float | None
    ) -> "Question":
        """From amounts as people write them."""
        limit = None if max_time is None else seconds_of(max_time, "--max-time")
        return cls(
            fraction_of(threshold, "--threshold", 0.001),
            fraction_of(share, "--share", 0.001),
            max_runs,
            limit,
        )


class CompareAim(Aim):
    """Starts or resumes the comparison of two versions. Each job's configuration says which version runs.

    A round of pairs is planned when all of the last one has ended.
    """

    chains_runs = True

    def __init__(self, versions: Versions, question: Question, seed: int | None = None) -> None:
        stop, has_limit = versions.settings.stop, question.max_runs or question.max_time
        super().__init__(versions, versions.learned, question.max_time if has_limit else stop.max_time)
        self._most_configurations = None if has_limit else stop.max_configurations
        self._most_runs = question.max_runs or (math.inf if question.max_time else MOST_RUNS)
        self._question, self._given_seed = question, seed
        self._versions, self._common = versions, CommonSpace(versions, seed or 0)
        self._compared, self._failed = set[int](), set[int]()  # places in the pool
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
        for number, pair in self._pairs.items():
            if pair.old:
                self._count(pair)
            else:
                self._enqueue(number, pair)
        self._save_findings(self._summary())

    def _summary(self) -> PairSummary:
        return PairSummary(
            self._planner.scope, corrected(self._pairs.values(), self.ledger.calibration.scale)
        )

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
        )

    def plan(self) -> None:
        earlier = {pair.suspect for pair in self._pairs.values()}
        with one_thread():
            pairs = self._next_round()
        self.ledger.emit(Assessed(self.status))
        if pairs and (suspect := pairs[0].suspect) and suspect not in earlier:
            self.ledger.emit(Notice(f"Confirming a difference where: {suspect.where}"))

    def _next_round(self) -> list[Pair]:
        """Stores and queues its pairs. If there are none, the comparison ends."""
        summary = self._summary()
        wanted = self._planner.wanted(summary, self.ledger.slots)
        room = max(self._most_runs - self.ledger.history.runs, 0) / (2 + 2 * self._queue.policy.warmups)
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
                self.status = replace(self.status, state=summary.verdict, limit=limit)
            self._save_findings(summary)
        return pairs

    def rescale(self) -> None:
        history = self.ledger.history
        for key, runs in history.timings.items():
            self.ledger.store.settle_configuration(
                history.ids[key], RunStatus.OK, history.estimator.values(runs)
            )

    def _enter(self, pair: Pair, round_: int) -> None:
        for configuration in _both(pair.configuration):
            if self.ledger.history.space.key(configuration) not in self.ledger.history.drawn:
                draw = Draw(configuration, Role.CHOSEN if pair.draw is None else Role.UNIFORM)
                self.ledger.enter(draw, round_)
        self._pairs[number := self.ledger.store.add_pair(pair)] = pair
        self._enqueue(number, pair)

    def _enqueue(self, number: int, pair: Pair) -> None:
        keys = list(map(self.ledger.history.space.key, _both(pair.configuration)))
        random.Random(f"{self.status.seed}/{number}").shuffle(keys)
        self._queue.add(OpenPair(number, keys))

    def observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        super().observe(key, purpose, result, is_new)
        if purpose == Purpose.COMPARE and result.worked:
            self.ledger.history.timings.setdefault(key, []).append(result.timing)

    def settle(self, measurement: Measurement, status: str) -> None:
        """A pair has ended. Each version's configuration also gets its value so far, for `export`."""
        history, pair = self.ledger.history, self._queue.pairs.pop(measurement)
        keys = map(history.space.key, _both(self._pairs[pair.number].configuration))
        (old_job, old), (new_job, new) = (pair.ended[key] for key in keys)
        self.ledger.store.settle_pair(pair.number, old_job.id, new_job.id)
        self._pairs[pair.number] = self._pairs[pair.number]._replace(old=Side.of(old), new=Side.of(new))
        self._count(self._pairs[pair.number])
        for key, (_, result) in pair.ended.items():
            runs = history.timings.get(key)
            values = history.estimator.values(runs) if runs else {}
            self.ledger.store.settle_configuration(
                history.ids[key], RunStatus.OK if runs else result.status, values
            )

    def _count(self, pair: Pair) -> None:
        place = self._planner.scope.conditions.place(pair.configuration)
        self._compared.add(place)
        if any(side and side.failure for side in (pair.old, pair.new)):
            self._failed.add(place)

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
        self.ledger.store.save_findings(
            replace(findings, regions=regions, old=old, new=new, held=versions.held, notes=notes)
        )
        self.save()

    @cached_property
    def _notes(self) -> list[str]:
        versions, kept = self._versions, self._common.kept
        notes = (
            ["The old version is commit {:.10}, and the new one {:.10}.".format(*versions.commits)]
            if versions.commits
            else []
        )
        if are_alike(versions):
            notes.append("The two versions have the same options, commands and shipped files.")
        if kept < 0.99:
            notes.append(f"Only the {kept:.0%} of the new space that the old space shares is compared.")
        return notes

    def _described(self, region: Region) -> Region:
        """With its exact share where that can be counted, and its example's commands."""
        commands = {}
        for side, configuration in zip(SIDES, _both(region.example), strict=True):
            place, values = self._versions.locate(configuration)
            version = self._versions.versions[place]
            if written := commands_of(version.settings.system):
                commands[side] = command_lines(written, version.space.options, values)
        if "new" in commands and not region.metric and region.is_worse and self._versions.new_campaign:
            commands["new"]["try"] = try_line(self._versions.new_campaign, values)
        share = None if self._common.is_whole else self._shares(region.where)
        return replace(region, share=share or region.share, commands=commands)


def _both(configuration: Configuration) -> list[Configuration]:
    """As jobs have it, the old version first."""
    return [{**configuration, VERSION: side} for side in SIDES]
