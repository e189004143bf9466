from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.orchestrator.aims.rounds.planner import (
    Assess,
    Confirm,
    DrawRound,
    End,
    Wait,
    decide,
    forecast,
    must_wait,
)
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Counts, Phase
from perfcamp.orchestrator.aims.search.snapshot import Contender, SearchProgress
from perfcamp.orchestrator.records import Entrant, State
from tests.orchestrator.aims.snapshots import RULES, assessed, goal, snapshot

GOOD, POOR = assessed(0.03), assessed(0.3)
ONE = {"n": 1}


@pytest.mark.parametrize(
    ("standing", "expected"),
    [
        ({}, Assess(is_final=False)),
        ({"out": 2}, Assess(is_final=False)),
        ({"is_reference_due": True}, Assess(is_final=False)),
        ({"is_exhausted": True}, Assess(is_final=True)),
        ({"is_exhausted": True, "out": 1}, Wait(Phase.DRAINING)),
        ({"is_exhausted": True, "is_reference_due": True}, Wait(Phase.CLOSING)),
        ({"time_left": 0, "out": 3, "is_reference_due": True}, Assess(is_final=True)),
        ({"measured": 0, "failed": 10, "is_reference_due": True}, Assess(is_final=False)),
        ({"assessment": GOOD}, End(State.MET)),
        ({"assessment": GOOD, "out": 1}, Wait(Phase.DRAINING)),
        ({"assessment": GOOD, "is_reference_due": True}, Wait(Phase.CLOSING)),
        ({"assessment": POOR, "time_left": 0, "out": 1}, End(State.BUDGET)),
        ({"assessment": Assessment(), "measured": 0, "failed": 10}, End(State.FAILED)),
    ],
)
def test_a_decision(standing, expected):
    assert decide(snapshot(**standing), goal("confident", max_configurations=100)) == expected


def test_a_round_fills_the_free_slots_and_keeps_to_the_limit():
    limited = goal("confident", max_configurations=100)
    rounds = [decide(snapshot(assessment=POOR, slots=16, out=out, begun=out), limited) for out in (2, 15)]
    assert [(one.least, one.most) for one in rounds] == [(14, 78), (8, 65)]


@pytest.mark.parametrize(
    ("rule", "slots", "out", "is_first", "draws"),
    [
        ("confident", 64, 24, True, True),
        ("confident", 64, 24, False, False),
        ("confident", 64, 40, True, False),
        ("confident", 8, 2, True, False),
        ("budget", 64, 24, True, False),
    ],
)
def test_many_idle_slots_get_a_round_ahead_of_the_first_fit(rule, slots, out, is_first, draws):
    decision = decide(snapshot(slots=slots, out=out, is_before_first_error=is_first), goal(rule))
    assert isinstance(decision, DrawRound if draws else Assess)


def test_a_search_confirms_after_its_last_jobs_and_references_and_only_while_there_is_time():
    standings = [{"out": 1}, {"is_reference_due": True}, {}, {"time_left": 0}]
    found = SearchProgress([Contender(Entrant(ONE, [1], metrics={"time": [1]}), [0])])
    assert [
        decide(snapshot(50, search=found, **one), goal("search", max_configurations=50)) for one in standings
    ] == [*(Wait(Phase.DRAINING), Wait(Phase.CLOSING), Confirm([ONE]), Assess(is_final=True))]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (Counts(out=1), False),
        (Counts(out=1, phase=Phase.DRAINING), True),
        (Counts(out=0, phase=Phase.CLOSING), False),
        (Counts(out=1, phase=Phase.DRAINING, time_left=0), False),
        (Counts(29, begun=1, out=1), True),
        (Counts(failed=10, out=1), True),
    ],
)
def test_no_snapshot_is_taken_while_the_last_jobs_are_out(counts, expected):
    assert must_wait(counts, goal("confident", max_configurations=30)) is expected


def test_a_forecast_is_within_the_space_and_outlasts_only_a_limit_that_cut_a_target_short():
    standing, budget = snapshot(70, assessment=assessed(0.15)), goal("budget", max_configurations=90)
    more = forecast(standing, goal("confident"), State.RUNNING)
    assert [forecast(standing, goal("confident"), one) for one in (State.BUDGET, State.NOISY)] == [more, None]
    assert forecast(replace(standing, space_size=73), goal("confident"), State.RUNNING) == 3 < more
    assert [forecast(standing, budget, one) for one in (State.RUNNING, State.BUDGET)] == [20, None]


@given(
    rule=st.sampled_from(RULES),
    standing=st.builds(
        snapshot,
        **{name: st.integers(0, 40) for name in ("measured", "failed")},
        **{name: st.booleans() for name in ("is_exhausted", "has_design_left", "is_reference_due")},
        out=st.integers(0, 2),
        time_left=st.sampled_from([0, 99]),
    ),
    assessment=st.sampled_from([GOOD, POOR, Assessment()]),
)
def test_it_never_ends_with_a_job_out_nor_draws_past_a_limit_nor_waits_for_nothing(
    rule, standing, assessment
):
    limited, counts = goal(rule, max_configurations=50), standing.counts
    if isinstance(decision := decide(standing, limited), Assess):
        decision = decide(replace(standing, assessment=assessment), limited)
    match decision:
        case End():
            assert not counts.awaits_results
        case DrawRound(most=most):
            assert (counts.time_left > 0, standing.is_exhausted, 0 < most <= 50 - counts.settled) == (
                True,
                False,
                True,
            )
        case _:
            assert isinstance(decision, Wait)
            assert counts.time_left > 0
            assert counts.out or standing.is_reference_due
