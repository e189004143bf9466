"""What a campaign does between two rounds. A snapshot goes in and a decision comes out, and that is all."""

from collections.abc import Sequence
from dataclasses import dataclass

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.aims.rounds.goal import Goal, RoundPlan, S
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Counts, Phase, Snapshot
from perfcamp.orchestrator.records import State

_MANY_SLOTS = 64  # with the jobs that are queued ahead


@dataclass(frozen=True)
class Wait:
    """Nothing is to be drawn until more results are in: of the jobs that are out, or of reference runs."""

    phase: Phase


@dataclass(frozen=True)
class Confirm:
    """Measure these afresh, in this order."""

    configurations: Sequence[Configuration]


@dataclass(frozen=True)
class Assess:
    """Fit and test the model, and ask again with the result. A final assessment spares no effort."""

    is_final: bool


@dataclass(frozen=True)
class DrawRound:
    """Draw the planned round, but at least `least` so that no slot is idle, and at most `most`."""

    plan: RoundPlan
    least: int
    most: float


@dataclass(frozen=True)
class End:
    """The campaign is over."""

    state: State


Decision = Wait | Confirm | Assess | DrawRound | End


def must_wait(counts: Counts, goal: Goal[S]) -> bool:
    """Whether the decision is to wait in any case, which spares taking a snapshot."""
    is_ending = counts.phase != Phase.MEASURING or counts.all_fail or goal.room(counts) <= 0
    return counts.awaits_results and is_ending


def decide(snapshot: S, goal: Goal[S]) -> Decision:
    if snapshot.assessment is not None:
        return _go_on_or_end(snapshot, snapshot.assessment, goal)
    if snapshot.is_exhausted or goal.is_at_limit(snapshot) or snapshot.counts.all_fail:
        return _after_last_draw(snapshot, goal)
    return _before_next_round(snapshot, goal)


def forecast(snapshot: S, goal: Goal[S], state: State) -> int | None:
    """About how many more configurations it will take. Of an ended campaign, only if a limit cut it short."""
    is_cut_short = state == State.BUDGET and goal.description.has_target
    if snapshot.assessment is None or not (state == State.RUNNING or is_cut_short):
        return None
    more = goal.forecast(snapshot, snapshot.assessment)
    return None if more is None else int(min(more, snapshot.space_size - snapshot.counts.settled))


def _before_next_round(snapshot: S, goal: Goal[S]) -> Decision:
    counts, room = snapshot.counts, goal.room(snapshot.counts)
    # The first fit loads its libraries, which takes seconds. Many slots need more work before that.
    has_idle_slots = counts.awaits_results and counts.slots >= max(2 * counts.out, _MANY_SLOTS)
    if has_idle_slots and goal.description.has_bound and snapshot.is_before_first_error:
        return DrawRound(goal.next_round(snapshot, Assessment()), counts.slots - counts.out, room)
    return Assess(is_final=False)


def _after_last_draw(snapshot: S, goal: Goal[S]) -> Decision:
    """Nothing more will be drawn."""
    if wait := _last_results(snapshot):
        return wait
    if snapshot.counts.time_left > 0 and (configurations := goal.to_confirm(snapshot)):
        return Confirm(configurations)
    return Assess(is_final=snapshot.is_complete or goal.is_at_limit(snapshot))


def _go_on_or_end(snapshot: S, assessment: Assessment, goal: Goal[S]) -> Decision:
    counts = snapshot.counts
    if state := goal.verdict(snapshot, assessment):
        may_repeat = state in (State.BUDGET, State.EXHAUSTED) and counts.time_left > 0
        if may_repeat and (repeats := goal.last_repeats(snapshot, assessment)):
            return DrawRound(RoundPlan(0, repeats=repeats), 0, 0)
        return _last_results(snapshot) or End(state)
    plan = goal.next_round(snapshot, assessment)
    least = max(counts.slots - counts.out, counts.slots // 2) - len(plan.repeats)
    return DrawRound(plan, least, goal.room(counts))


def _last_results(snapshot: Snapshot) -> Wait | None:
    """Before the end, the verdict may yet change: by the jobs that are out, or by a last reference run."""
    counts = snapshot.counts
    if counts.awaits_results:
        return Wait(Phase.DRAINING)
    if snapshot.is_reference_due and counts.time_left > 0 and not counts.all_fail:
        return Wait(Phase.CLOSING)
    return None
