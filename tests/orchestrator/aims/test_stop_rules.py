"""What each stop rule has of its own."""

from dataclasses import replace

import pytest

from perfcamp.learners.timings.floor import NoiseFloor
from perfcamp.orchestrator.aims.rounds.goal import RoundPlan, Sampling
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment
from tests.orchestrator.aims.snapshots import assessed, goal, snapshot

ACTIVE, DESIGN = Sampling(is_active=True), Sampling(has_design=True)


def test_validation_meets_a_target_that_the_bound_does_not():
    few = assessed(0.08, audited=12)
    assert few.accuracy.error < 0.1 < few.accuracy.error_bound
    assert [goal(rule).verdict(snapshot(), few) for rule in ("validation", "confident")] == ["met", None]


def test_validation_does_not_go_by_a_stale_error():
    assert goal("validation").verdict(snapshot(), replace(assessed(0.01), validation_error=None)) is None


@pytest.mark.parametrize("rule", ["validation", "budget"])
def test_a_plain_round_has_a_configuration_for_each_option_or_a_tenth_of_the_sample(rule):
    plans = [goal(rule, options=7).next_round(snapshot(n), Assessment()) for n in (0, 60, 200)]
    assert plans == [RoundPlan(7), RoundPlan(7), RoundPlan(21)]
    assert goal(rule, sampling=ACTIVE).next_round(snapshot(200), Assessment()) == RoundPlan(50, 1.0)


def test_a_budget_without_a_limit_is_its_design():
    assert goal("budget", sampling=DESIGN).verdict(snapshot(has_design_left=True), Assessment()) is None
    assert goal("budget", sampling=DESIGN).verdict(snapshot(), Assessment()) == "budget"
    assert goal("budget", sampling=DESIGN, max_configurations=99).verdict(snapshot(), Assessment()) is None


def test_a_budget_forecasts_what_is_left_of_it():
    assert goal("budget", max_configurations=50).forecast(snapshot(failed=5), Assessment()) == 25
    assert goal("budget", max_time=60).forecast(snapshot(), Assessment()) is None


def test_at_a_limit_results_that_overtook_a_slow_job_do_not_meet_the_target():
    overtaken = assessed(0.03, error_bound=None)
    assert goal("confident").verdict(snapshot(70, out=1), overtaken) == "met"  # which the planner waits on
    assert goal("confident").verdict(snapshot(70, out=1, time_left=0), overtaken) == "budget"


def test_a_poor_model_gets_chosen_rows_and_a_good_one_only_what_its_audit_needs():
    confident = goal("confident", sampling=ACTIVE)
    assert confident.next_round(snapshot(40), assessed(0.3, 30)) == RoundPlan(5, 0.75)
    assert confident.next_round(snapshot(28), assessed(0.01, 18)) == RoundPlan(1, 0.0)
    assert goal("confident").next_round(snapshot(40), assessed(0.3, 30)).chosen_share == 0


def test_far_from_the_target_a_large_sample_doubles():
    assert (
        goal("confident", target=0.001, sampling=ACTIVE).next_round(snapshot(100), assessed(0.3, 90)).size
        == 100
    )


def test_the_forecast_allows_for_failures_and_for_noise():
    confident, poor = goal("confident"), assessed(0.15)
    plain = confident.forecast(snapshot(70), poor)
    assert confident.forecast(snapshot(70, failed=70), poor) == 2 * plain > 0
    assert confident.forecast(snapshot(70, failed=70), assessed(0.15, failing=["a"])) == plain
    assert confident.forecast(snapshot(70), replace(poor, noise=NoiseFloor(0.25, 0.1, 3))) is None
