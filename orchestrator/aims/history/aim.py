"""The aim behind `perfcamp history`."""

import math
import shlex
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from perfcamp.inventory.campaigns.common_space import CommonSpace
from perfcamp.inventory.campaigns.lineage import Lineage
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import SIDES
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.system_interface import Fingerprint
from perfcamp.learners.threads import one_thread
from perfcamp.orchestrator.aims.compare.paired import MOST_RUNS, PairedAim
from perfcamp.orchestrator.aims.compare.scope import Question, Scope
from perfcamp.orchestrator.aims.history.findings import HistorySummary
from perfcamp.orchestrator.aims.history.planning import HistoryPlanner
from perfcamp.orchestrator.aims.history.stretches import Stretches
from perfcamp.orchestrator.aims.history.survey import Survey
from perfcamp.orchestrator.changes import EVERYWHERE, Culprit, Findings, Pair
from perfcamp.orchestrator.events import Assessed, Notice
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.store.schema import Nights
from perfcamp.orchestrator.wording import percent, short_hash

EARLIER = "earlier"  # in `accept`: all that lies before the end of an earlier call

_RUNS_OF_EACH = 200  # configuration, in the usual limit, where all are run


class HistoryAim(PairedAim):
    """Starts a history, resumes it, or goes on to a later end. `accept` names known regressions."""

    def __init__(
        self, lineage: Lineage, question: Question, seed: int | None = None, accept: Sequence[str] = ()
    ) -> None:
        super().__init__(lineage, question, seed)
        self._lineage, self._line, self._accept = lineage, lineage.line, accept
        newest = self._line.loaded[0]
        common = CommonSpace(replace(Versions.of(newest, newest, SIDES), where=question.where), seed or 0)
        scope = Scope.of(common, question, (), math.inf)
        self._has_benchmark = scope.has_benchmark
        self._usual_limit = max(MOST_RUNS, _RUNS_OF_EACH * scope.size if scope.is_census else 0)
        self._accepted = {position for revision in accept for position in self._positions_of(revision)}
        self._announced: set[tuple[str, str, str | None]] | None = None

    @property
    def time_left(self) -> float:
        """Each new end has the limits to itself."""
        return super().time_left + self._nights.elapsed

    def open(self, ledger: Ledger) -> None:
        self.ledger, store, line = ledger, ledger.store, self._line
        self._match_store()
        self._nights = self._tonight()
        if not store.is_new and self._given_seed not in (None, store.status().seed):
            raise InputError("--seed", f"is not the one that {store.folder} was begun with", "Leave it out.")
        with store.transaction():
            self.restore("history", self._fingerprint())
            store.save(self._nights)
            # Only runs that were made together are compared, so another day's machine may be another one.
            ledger.identity = replace(ledger.identity, hosts={})
            ledger.save_identity()
            most = min(self.most_configurations or math.inf, self.room(math.inf, 0) / 2 / self.runs_of_each)
            self._stretches = Stretches(self._lineage, self.question, self.status.seed, most)
            self._closed, self._counted = map(
                self._last_of, (self._nights.regressed_ends, self._nights.earlier_ends)
            )
            if EARLIER in self._accept:
                self._accepted |= set(range(self._counted + 1))
            names = {version.name for version in line.versions}
            unfinished = {number: pair.versions or () for number, pair in self.pairs.items() if not pair.old}
            kept = [
                number
                for number, own in unfinished.items()
                if names >= set(own) and all(map(line.definition, own))
            ]
            self.pairs = {number: pair for number, pair in self.pairs.items() if pair.old or number in kept}
            self.resume_pairs(kept)
            self._save_findings(HistorySummary(self._survey(), self._closed, self._accepted))

    def sides(self, pair: Pair) -> list[Configuration]:
        return [self._lineage.on_version(pair.configuration, name) for name in pair.versions or ()]

    def has_benchmark(self, name: str) -> bool:
        return self._has_benchmark(name)

    def plan(self) -> None:
        with one_thread(), self.ledger.store.transaction():
            self._next_round()
        self.ledger.emit(Assessed(self.status))

    def _next_round(self) -> None:
        """Stores and queues its pairs. If there are none, and no profile is lacking, the history ends."""
        survey = self._survey()
        for stretch in survey.stretches[-1:]:
            stretch.summary.refuse_if_nothing_is_wanted(self.question.where)
        wanted = HistoryPlanner(
            survey, self.ledger.slots, self._closed, self._counted, self._accepted
        ).wanted()
        room = self.room(self._usual_limit, self.ledger.history.runs - self._nights.runs)
        self.add_round(pairs := self.fitting(wanted, room) if self.time_left > 0 else [])
        summary = HistorySummary(survey, self._closed, self._accepted)
        latest = sorted(summary.changes, key=lambda found: found[0].urgency, reverse=True)
        if not (pairs or self.add_profiles([example for change, example in latest if change.metric])):
            is_cut_short = bool(wanted) or not all(pair.old for pair in self.pairs.values())
            limit = ("max_time" if self.time_left <= 0 else "max_runs") if is_cut_short else None
            verdict = State.UNDECIDED if limit and summary.verdict == State.CLEAN else summary.verdict
            self.status = replace(self.status, state=verdict, limit=limit)
        self._save_findings(summary)

    def _survey(self) -> Survey:
        self._stretches.scale = self.ledger.calibration.scale
        return Survey(self._stretches, list(self.pairs.values()), self._counted >= 0)

    def _fingerprint(self) -> Fingerprint:
        parts = {("where", "", ""): " and ".join(self.question.where)}
        return parts | ({("setting", "new", "suite"): ""} if self._lineage.is_suite else {})

    def _match_store(self) -> None:
        store = self.ledger.store
        if store.is_new:
            return
        if not ((findings := store.findings()) and findings.timeline):
            why = f"holds a {'comparison' if findings else 'campaign'}, and no history"
            raise InputError(store.folder, why, "Name another folder with --dir.")
        if not any(result.worked for _, _, result in store.outcomes()):
            if store.status().runs:
                store.set_aside()
        elif store.fingerprint() != self._fingerprint():
            why = "holds a history with another --where, or with or without `suite`"
            raise InputError(store.folder, why, "Name another folder with --dir.")

    def _tonight(self) -> Nights:
        """If the range has a new end, the last one is put among the earlier ones."""
        store, newest = self.ledger.store, self._line.name(len(self._line) - 1)
        if store.is_new or not (nights := store.read(Nights)):
            return Nights(newest)
        if nights.newest == newest:
            return nights
        status = store.status()
        ended = [nights.newest] if status.state != State.INTERRUPTED and status.state != State.RUNNING else []
        regressed = ended if status.state == State.REGRESSED and not status.limit else []
        return Nights(
            newest,
            status.runs,
            status.elapsed,
            nights.earlier_ends + ended,
            nights.regressed_ends + regressed,
        )

    def _last_of(self, names: Sequence[str]) -> int:
        """The position of the latest of these ends that is still in the line, or -1."""
        versions = self._line.versions
        # A revert may have brought an old end back, so the first place with its name counts.
        firsts = {version.name: position for position, version in reversed(list(enumerate(versions)))}
        return max((firsts[name] for name in names if name in firsts), default=-1)

    def _positions_of(self, revision: str) -> list[int]:
        """That of an accepted commit. One that has left the range, as by a rebase, accepts nothing."""
        line = self._line
        if revision == EARLIER:
            return []
        numbers = {commit.hash: number for number, commit in enumerate(line.commits)}
        if (number := numbers.get(line.commit(revision) or "")) is None:
            self.notices.append(f"warning: --accept {revision} names no commit of the range.")
            return []
        return [bisect_right([version.first for version in line.versions], number) - 1]

    def _save_findings(self, summary: HistorySummary) -> None:
        lineage, question = self._lineage, self.question
        changes = [
            self._with_commands(self.described(change, example)) for change, example in summary.changes
        ]
        self._announce(changes)
        checkout = lineage.program and lineage.program.checkout
        findings = Findings(
            question.threshold,
            question.share,
            {metric: lineage.goal(metric) for metric in lineage.learned},
            old=self._line.labels[0],
            new=self._line.labels[1],
            notes=[*(checkout.notes if checkout else ()), *self.run_notes()],
            method="each"
            if all(stretch.summary.scope.is_census for stretch in summary.stretches)
            else "sample",
            is_paired=not lineage.system.is_exact,
            is_suite=lineage.is_suite,
            where=list(question.where),
            timeline=summary.timeline(changes, self.ledger.history.runs - self._nights.runs),
        )
        self.ledger.store.save_findings(findings)
        self.save()

    def _with_commands(self, change: Culprit) -> Culprit:
        """Also with the comparison that shows it."""
        flags = ["--revisions", short_hash(change.since), short_hash(change.commit)]
        flags += [] if change.where == EVERYWHERE else ["--where", change.where]
        flags += (
            []
            if self.question.threshold == Question().threshold
            else ["--threshold", percent(self.question.threshold)]
        )
        line = shlex.join(["perfcamp", "compare", str(self._line.campaign), *flags])
        return replace(
            change, commands=change.commands | {"new": change.commands.get("new", {}) | {"try": line}}
        )

    def _announce(self, changes: Sequence[Culprit]) -> None:
        """Those that were stored are not announced again."""
        found = {(change.commit, change.where, change.metric) for change in changes}
        for commit, where, _ in (
            sorted(found - self._announced, key=str) if self._announced is not None else ()
        ):
            place = "in the whole space" if where == EVERYWHERE else f"where: {where}"
            self.ledger.emit(Notice(f"{short_hash(commit)} has a change {place}"))
        self._announced = found | (self._announced or set())
