import random
from collections import Counter

import pytest

from perfcamp.orchestrator.aims.confirm.confirmation import Contest
from perfcamp.orchestrator.aims.confirm.turns import Turns
from perfcamp.orchestrator.records import Entrant
from perfcamp.orchestrator.wording import ranking_verdict


def played(measure, names, baseline, turns, **settings):
    """The ranking, and each turn's names. `measure` gives a value, or the reason for a failure."""
    goal = Turns(Contest(baseline={"n": baseline}, **settings), [{"n": name} for name in names], turns)
    runs, order = [], []
    while turn := goal.next_turn(runs):
        order.append([one["n"] for one in turn])
        for one in turn:
            value = measure(one["n"])
            runs.append(Entrant(one, [], value) if isinstance(value, str) else Entrant(one, [value]))
    return goal.ranking(runs), order


def ranked(runs, baseline):
    """Each named configuration's runs come from its list, in order."""
    left = {name: iter(times) for name, times in runs.items()}
    return played(lambda name: next(left[name]), [name for name in runs if name != baseline], baseline, 4)[0]


def test_each_turn_has_a_new_order_and_the_winner_meets_the_baseline_again():
    _, order = played(float, [1, 2, 3], 9, 6)
    assert [sorted(turn) for turn in order] == [[1, 2, 3, 9]] * 6 + [[1, 9]] * 6
    assert len(set(map(tuple, order[:6]))) > 3


def test_a_baseline_that_wins_needs_no_more_turns():
    ranking, order = played(float, [1, 2], 1, 3)
    assert (len(order), ranking_verdict(ranking)) == (3, "The baseline itself is the first choice.")


@pytest.mark.slow
def test_a_winner_by_luck_is_not_said_to_beat_an_equal_baseline():
    rng = random.Random(0)
    rankings = (played(lambda _: rng.lognormvariate(0, 0.1), range(10), 99, 5)[0] for _ in range(200))
    assert sum("less time than" in ranking_verdict(one) for one in rankings) <= 12


def test_a_tie_and_a_winner_that_then_ran_slower_are_said():
    tied = ranked({"a": [1, 2, 1, 2, 3, 3, 3, 3], "b": [2, 1, 2, 1.2], "usual": [9] * 8}, "usual")
    assert [one.value for one in tied.entrants] == [3, 1.6]
    assert "too close to tell apart" in tied.notes[0]
    assert "further runs, so that luck does not flatter it" in tied.notes[1]
    assert ranked({"a": [1] * 8, "b": [2] * 4, "usual": [9] * 8}, "usual").notes == []


def test_a_wide_interval_does_not_reach_below_no_time_at_all():
    verdict = ranking_verdict(ranked({"a": [2, 5, 3, 6] * 2, "usual": [9] * 8}, "usual"))
    assert verdict.endswith("59.3% less time than the baseline: with 95% confidence, at least 10% less.")


def test_one_that_fails_on_being_confirmed_gives_way():
    ranking, order = played(lambda n: n if n < 9 else "hung", [9, 4, 6], 4, 3, metric="rate", goal="max")
    assert [(one.configuration["n"], one.failure) for one in ranking.entrants] == [
        (6, ""),
        (4, ""),
        (9, "hung"),
    ]
    assert ranking_verdict(ranking) == "The first choice has 50% ± 0% more rate than the baseline."
    assert sum(9 in turn for turn in order) == 1


def test_a_winner_that_fails_against_the_baseline_gives_way_too():
    made = Counter()

    def measure(n):
        made[n] += 1
        return "crashed" if n == 1 and made[n] > 3 else n

    ranking, _ = played(measure, [1, 2], 9, 3)
    assert [(one.configuration["n"], one.failure) for one in ranking.entrants] == [(2, ""), (1, "crashed")]
