import pytest

from orchestrator.goals.goal import RoundPlan
from orchestrator.goals.snapshot import Assessment, Counts
from orchestrator.records import Entrant
from tests.orchestrator.goals.snapshots import goal, snapshot


def entrant(n, *runs, **state):
    return Entrant({"n": n}, list(runs), **state)


def at_the_limit(*confirmations):
    return snapshot(50, leaders=[entrant(n, n) for n in (4, 2, 5, 1, 3)], confirmations=confirmations)


def to_confirm(*confirmations, **settings):
    return {one["n"] for one in goal("search", **settings).to_confirm(at_the_limit(*confirmations))}


def test_it_has_a_limit_of_its_own_only_if_the_file_has_none():
    limits = [{}, {"max_configurations": 7}, {"max_time": 60}]
    assert [goal("search", **one).room(Counts()) for one in limits] == [50, 7, float("inf")]


def test_it_keeps_time_to_confirm_once_anything_works():
    search = goal("search", max_time=100, max_configurations=40)
    counts = [Counts(5, time_left=16), Counts(5, time_left=14), Counts(0, time_left=14)]
    assert list(map(search.room, counts)) == [35, 0, 40]


def test_after_ten_rows_it_seeks_the_best():
    assert goal("search").next_round(snapshot(4), Assessment()) == RoundPlan(6)
    assert goal("search").next_round(snapshot(10), Assessment()) == RoundPlan(1, 1.0, seeks_best=True)


def test_the_best_three_are_confirmed_and_one_that_fails_gives_way():
    assert (to_confirm(), to_confirm(maximize=True)) == ({1, 2, 3}, {3, 4, 5})
    assert to_confirm(entrant(1, failure="hung"), entrant(2, 2), entrant(3, 3, is_done=False)) == {3, 4}


@pytest.mark.parametrize(
    ("is_done", "state", "n", "value"), [(True, "found", 3, 2.5), (False, "budget", 1, 1)]
)
def test_fresh_runs_decide_once_all_are_in(is_done, state, n, value):
    standing = at_the_limit(entrant(1, 9, 9), entrant(2, 8, 8), entrant(3, 2, 3, is_done=is_done))
    best = goal("search").best(standing)
    assert (best["configuration"], best["value"], best["confirmed"]) == ({"n": n}, value, is_done)
    assert goal("search").verdict(standing, Assessment()) == state
