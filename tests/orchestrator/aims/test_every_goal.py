"""What the planner counts on from any goal. A new stop rule is tested here by being registered."""

import math

import pytest

from perfcamp.learners.timings.floor import NoiseFloor
from perfcamp.orchestrator.aims.rounds.goal import Sampling
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Counts
from tests.orchestrator.aims.snapshots import RULES, assessed, goal, snapshot

pytestmark = pytest.mark.parametrize("rule", RULES)


def test_it_goes_on_while_nothing_is_known(rule):
    assert goal(rule).verdict(snapshot(0), Assessment()) is None


@pytest.mark.parametrize(
    "limit", [{"measured": 30}, {"measured": 25, "failed": 3, "begun": 2}, {"time_left": 0}]
)
def test_a_limit_ends_it(rule, limit):
    assert goal(rule, max_configurations=30).verdict(snapshot(**limit), assessed(0.11)) == "budget"


def test_room_counts_failures_and_what_is_begun(rule):
    assert goal(rule, max_configurations=30).room(Counts(measured=10, failed=4, begun=3)) == 13


def test_a_space_with_nothing_left_is_exhausted_even_at_the_limit(rule):
    assert (
        goal(rule, max_configurations=20).verdict(snapshot(is_exhausted=True), assessed(0.05)) == "exhausted"
    )


@pytest.mark.parametrize("rest", [{"is_queued": True}, {"out": 1}])
def test_a_space_is_not_exhausted_before_its_last_result(rule, rest):
    assert goal(rule).verdict(snapshot(is_exhausted=True, **rest), assessed(0.5)) is None


@pytest.mark.parametrize(
    ("standing", "expected"),
    [({"failed": 9}, None), ({"failed": 10}, "failed"), ({"failed": 2, "is_exhausted": True}, "failed")],
)
def test_it_gives_up_when_ten_have_failed_or_all_there_are(rule, standing, expected):
    assert goal(rule).verdict(snapshot(0, **standing), Assessment()) == expected


@pytest.mark.parametrize("limit", [None, 70])
def test_only_a_goal_with_a_target_meets_it(rule, limit):
    state = goal(rule, max_configurations=limit, max_time=9).verdict(snapshot(70), assessed(0.05))
    assert state == ("met" if goal(rule).description.has_target else limit and "budget")


@pytest.mark.parametrize(
    ("standing", "assessment"),
    [
        ({}, assessed(0.11)),
        ({}, Assessment()),
        ({"measured": 9}, assessed(0.01)),
        ({"has_design_left": True}, assessed(0.01)),
    ],
    ids=["too large", "unknown", "too few rows", "part of a design"],
)
def test_no_target_is_met_without_good_evidence(rule, standing, assessment):
    assert goal(rule).verdict(snapshot(**standing), assessment) is None


def test_noise_above_the_target_ends_only_a_goal_that_has_one(rule):
    state = goal(rule).verdict(snapshot(), assessed(0.2, noise=NoiseFloor(0.5, 0.4, 3)))
    assert state == ("noisy" if goal(rule).description.has_target else None)


@pytest.mark.parametrize("measured", [0, 5, 10, 45, 5000])
@pytest.mark.parametrize("kind", [{}, {"is_active": True}, {"has_design": True}, {"has_sequence": True}])
def test_a_round_is_never_empty_and_no_model_chooses_from_too_few_rows(rule, measured, kind):
    plan = goal(rule, sampling=Sampling(**kind)).next_round(snapshot(measured), assessed(0.3))
    assert 1 <= plan.size < math.inf
    assert 0 <= plan.chosen_share <= 1
    if measured < 10:
        assert not plan.seeks_best
        assert "has_sequence" in kind or rule == "search" or not plan.chosen_share
