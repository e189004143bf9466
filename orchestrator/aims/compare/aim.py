"""The aim behind `perfcamp compare`."""

import math
from dataclasses import replace
from functools import cache, cached_property

from perfcamp.inventory.campaigns.common_space import CommonSpace
from perfcamp.inventory.campaigns.fingerprint import are_alike, fingerprint
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.names import BENCHMARK, SIDES, VERSION
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.threads import one_thread
from perfcamp.orchestrator.aims.compare.gaps import gaps_of_spaces
from perfcamp.orchestrator.aims.compare.paired import MOST_RUNS, PairedAim
from perfcamp.orchestrator.aims.compare.planning import PairPlanner
from perfcamp.orchestrator.aims.compare.scope import Question, Scope
from perfcamp.orchestrator.aims.compare.verdict import PairSummary
from perfcamp.orchestrator.changes import EVERYWHERE, Pair, Region, corrected
from perfcamp.orchestrator.events import Assessed, Notice
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.resuming import changes_since
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.wording import short_hash, try_line

_RUNS_OF_EACH = 30  # configuration, in the usual limit, where all are run


class CompareAim(PairedAim):
    """Starts or resumes the comparison of two versions."""

    def __init__(self, versions: Versions, question: Question, seed: int | None = None) -> None:
        super().__init__(versions, question, seed)
        self._versions, self._common = versions, CommonSpace(versions, seed or 0)

    def open(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._match_store()
        with ledger.store.transaction():
            self.restore("compare", fingerprint(self._versions))
            if self.status.seed != self._common.seed:
                self._common = CommonSpace(self._versions, self.status.seed)
            self._shares, self._one_sided = cache(self._common.exact_share), gaps_of_spaces(self._common)
            most = min(self.most_configurations or math.inf, self.room(math.inf, 0) / 2 / self.runs_of_each)
            scope = Scope.of(self._common, self.question, self.pairs.values(), most)
            self._planner = PairPlanner(scope, self.status.seed, self.most_configurations)
            self.resume_pairs(number for number, pair in self.pairs.items() if not pair.old)
            self._save_findings(self._summary())

    def sides(self, pair: Pair) -> list[Configuration]:
        whole: Configuration = {BENCHMARK: None} if self._versions.is_suite else {}
        return [{**pair.configuration, **whole, VERSION: side} for side in SIDES]

    def has_benchmark(self, name: str) -> bool:
        return self._planner.scope.has_benchmark(name)

    def _match_store(self) -> None:
        store = self.ledger.store
        if store.is_new:
            return
        if not (findings := store.findings()) or findings.timeline:
            why = f"holds a {'history' if findings else 'campaign'}, and no comparison"
            raise InputError(store.folder, why, "Name another folder with --dir.")
        changed = changes_since(store.fingerprint(), self._versions)
        has_results = any(pair.old and not pair.old.failure for _, pair in store.pairs())
        if changed and has_results:
            why = f"holds a comparison of other versions: {listing(changed, 3)}"
            raise InputError(store.folder, why, "Name another folder with --dir, or leave that flag out.")
        if not has_results and (changed or store.status().state == State.FAILED):
            store.set_aside()

    def _summary(self) -> PairSummary:
        pairs = corrected(self.pairs.values(), self.ledger.calibration.scale)
        return PairSummary(self._planner.scope, pairs, self._one_sided)

    def plan(self) -> None:
        earlier = {pair.suspect for pair in self.pairs.values()}
        with one_thread():
            pairs = self._next_round()
        self.ledger.emit(Assessed(self.status))
        if pairs and (suspect := pairs[0].suspect) and suspect not in earlier:
            place = "in the whole space" if suspect.where == EVERYWHERE else f"where: {suspect.where}"
            self.ledger.emit(Notice(f"Confirming a difference {place}"))

    def _next_round(self) -> list[Pair]:
        """Stores and queues its pairs. If there are none, and no profile is lacking, the comparison ends."""
        summary, scope = self._summary(), self._planner.scope
        summary.refuse_if_nothing_is_wanted(self.question.where)
        wanted = [] if self._versions.are_the_same else self._planner.wanted(summary, self.ledger.slots)
        usual = max(MOST_RUNS, _RUNS_OF_EACH * scope.size if scope.is_census else 0)
        fitting = self.fitting(wanted, self.room(usual, self.ledger.history.runs))
        limit = "max_time" if self.time_left <= 0 else "max_configurations" if fitting else "max_runs"
        pairs = [] if self.time_left <= 0 else list(self._planner.within_limit(summary, fitting))
        with self.ledger.store.transaction():
            self.add_round(pairs)
            examples = [Pair(region.example) for region in summary.regions if region.metric]
            if not (pairs or self.add_profiles(examples)):
                is_cut_short = wanted or len(summary.ended) < len(self.pairs)
                verdict = State.CLEAN if self._versions.are_the_same else summary.verdict
                self.status = replace(self.status, state=verdict, limit=limit if is_cut_short else None)
            self._save_findings(summary)
        return pairs

    def _save_findings(self, summary: PairSummary) -> None:
        versions, findings = self._versions, summary.findings()
        findings = replace(
            findings,
            regions=list(map(self._described, findings.regions)),
            old=versions.labels[0],
            new=versions.labels[1],
            held=versions.held,
            notes=[*self._notes, *self.run_notes()],
            is_suite=versions.is_suite,
            where=list(versions.where),
        )
        if versions.are_the_same:
            findings = replace(findings, method="same", unmeasured=0)
        self.ledger.store.save_findings(findings)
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
        """Also with its exact share where that can be counted, and the command that repeats its failure."""
        versions, region = self._versions, self.described(region, Pair(region.example))
        if "new" in region.commands and not region.metric and region.is_worse and versions.new_campaign:
            values = {name: region.example[name] for name in versions.new.space.options}
            region.commands["new"]["try"] = try_line(versions.new_campaign, values)
        share = None if self._common.is_whole or versions.is_suite else self._shares(region.where)
        return replace(region, share=share or region.share)
