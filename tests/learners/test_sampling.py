from collections import Counter
from itertools import combinations

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import NumberRange
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.sampling.names import DESIGNS, STRATEGIES, SamplingWarning
from perfcamp.learners.sampling.plan import Plan, sample
from tests.spaces import SWITCH, brute_force, space, spaces
from tests.support import shared

EVERY_STRATEGY = [f"{name}:{number}".rstrip(":") for name, number in STRATEGIES.items()]
EVERY_DESIGN = [None, *(f"{name}:{numbers}".rstrip(":") for name, numbers in DESIGNS.items())]
MULTIGRID = load_space("multigrid")

binary_spaces = st.lists(
    st.builds(
        "{} {} {} {} {}".format,
        st.sampled_from(["a", "b", "not d", "c == 'p'", "e"]),
        st.sampled_from(["or", "=>"]),
        st.sampled_from(["b", "d", "not e", "c == 'q'", "f"]),
        st.sampled_from(["or", "and"]),
        st.sampled_from(["a", "not f", "c != 'r'", "e"]),
    ),
    max_size=5,
).map(lambda constraints: space(*constraints, c="pqr", **dict.fromkeys("abdef", SWITCH)))


def keys(made, *arguments, **keywords):
    return [made.key(one) for one in sample(made, *arguments, **keywords)]


def features_on(made, key):
    return frozenset(item for item in made.configuration(key).items() if item[1])


@pytest.mark.parametrize("strategy", EVERY_STRATEGY)
@settings(max_examples=25)
@given(made=spaces, design=st.sampled_from(EVERY_DESIGN), as_table=st.booleans())
@pytest.mark.slow
def test_every_sample_is_valid_seeded_and_without_repeats(strategy, made, design, as_table):
    valid = sorted(brute_force(made), key=repr)
    assume(valid)
    if as_table:
        valid = valid[::5]
        made = Space(made.options.values(), rows=valid)
    found = keys(made, strategy, design, n=120, seed=1)
    assert found
    assert set(found) <= set(valid)
    assert len(set(found)) == len(found)
    assert found == keys(made, strategy, design, n=120, seed=1)


@pytest.mark.parametrize(
    ("strategy", "design"),
    [("all", None), ("all", "full-factorial"), ("random", "random:999"), ("distance-based", None)],
)
@settings(max_examples=8)
@given(made=spaces)
def test_these_reach_the_whole_space(strategy, design, made):
    assume(valid := brute_force(made))
    assert Counter(keys(made, strategy, design, n=10**6)) == Counter(valid)


@pytest.mark.parametrize("strength", [1, 2, 3])
@settings(max_examples=25)
@given(made=spaces)
@pytest.mark.slow
def test_a_covering_array_holds_every_valid_combination(strength, made):
    def tuples(rows):
        return {some for row in rows for some in combinations(enumerate(row), strength)}

    assume(valid := brute_force(made))
    assert tuples(keys(made, f"t-wise:{strength}")) == tuples(valid)


@given(binary_spaces)
def test_feature_wise_turns_each_on_and_feature_frequency_also_off(made):
    assume(valid := brute_force(made))
    assert {one for key in keys(made, "feature-wise") for one in features_on(made, key)} == {
        one for key in valid for one in features_on(made, key)
    }
    assert {one for key in keys(made, "feature-frequency") for one in enumerate(key)} == {
        one for key in valid for one in enumerate(key)
    }


@pytest.mark.parametrize("negative", [False, True])
@given(made=binary_spaces)
def test_option_wise_is_an_extreme_and_the_nearest_for_each_feature(made, negative):
    valid = [features_on(made, key) for key in brute_force(made)]
    assume(valid)
    base, *others = [features_on(made, key) for key in keys(made, "negative-" * negative + "option-wise")]
    assert len(base) == (max if negative else min)(map(len, valid))
    turnable = {one for on in valid for one in (on ^ base if negative else on - base)}
    for feature in turnable:
        nearest = [min(len(on ^ base) for on in some if feature in on ^ base) for some in (valid, others)]
        assert nearest[0] == nearest[1]
    assert len(others) <= len(turnable)


@given(binary_spaces)
def test_pair_wise_is_a_maximum_matching_of_pairs_to_minimal_configurations(made):

    valid = [features_on(made, key) for key in brute_force(made)]
    assume(valid)
    minimal = []
    for pair in combinations(frozenset.union(*valid) - frozenset.intersection(*valid), 2):
        if having := [on for on in valid if on.issuperset(pair)]:
            minimal.append([on for on in having if len(on) == min(map(len, having))])
    assume(minimal)

    def matched(configurations):
        graph = csr_array([[int(on in own) for on in configurations] for own in minimal])
        return (maximum_bipartite_matching(graph) >= 0).sum()

    found = [features_on(made, key) for key in keys(made, "pair-wise")]
    assert len(found) == matched(found) == matched(valid)


@pytest.mark.parametrize(
    ("strategy", "settings"), [("option-wise", 6), ("pair-wise", 14), ("negative-option-wise", 6)]
)
@pytest.mark.parametrize(
    ("design", "points"),
    [
        (None, 1),
        ("central-composite", 25),
        ("plackett-burman:9,3", 9),
        ("plackett-burman:49,7", 49),
        ("plackett-burman:125,5", 125),
        ("random:125", 125),
        ("d-optimal:49", 49),
    ],
)
@pytest.mark.slow
def test_the_sizes_of_the_multigrid_papers_table(strategy, settings, design, points):
    found = keys(MULTIGRID, strategy, design)
    assert len(set(found)) == len(found) == settings * points
    assert all(pre + post > 0 and 90 <= alpha + beta < 180 for *_, pre, post, alpha, beta in found)


def test_distance_based_reaches_the_distances_that_random_misses():
    made = space(**{f"o{n}": SWITCH for n in range(30)})
    spread = [{sum(key) for key in keys(made, strategy, n=150)} for strategy in ("distance-based", "random")]
    assert len(spread[0]) >= 28 > 20 > len(spread[1])


@pytest.fixture(scope="module")
def huge():
    wide = dict.fromkeys("xyz", NumberRange(0, 1, 10**9))
    return Population(space("x + y < 900000000", "a => z > 1000", **dict.fromkeys("abcdef", SWITCH), **wide))


@pytest.mark.parametrize("strategy", EVERY_STRATEGY)
@pytest.mark.slow
def test_no_strategy_lists_a_huge_space(strategy, huge):
    for design in (None, "central-composite", "full-factorial"):
        found = list(Plan(huge, strategy, design).sample(20, seed=0))
        assert found
        assert not any(map(huge.space.broken, found))


def test_a_list_of_ones_own_is_checked_and_can_be_crossed():
    made = space("a => n > 1", a=SWITCH, n=(1, 2, 3))
    assert keys(made, [{"a": 1, "n": 2.0}, {"a": True, "n": 2}]) == [(True, 2)]
    assert keys(made, [{"a": True}], "full-factorial") in ([(True, 2), (True, 3)], [(True, 3), (True, 2)])
    with pytest.raises(InputError, match="configuration 2 of the list"):
        sample(made, [{"a": False, "n": 1}, {"a": True, "n": 1}])


@pytest.mark.parametrize(
    ("strategy", "design", "message"),
    [
        ("pairwise", None, "Did you mean 'pair-wise'"),
        ("t-wise", None, "t-wise:2"),
        ("t-wise:0", None, "from 1"),
        ("t-wise:7", None, "too many combinations"),
        ("random:5", None, "Write just random"),
        ("random", "plackett-burman:8,2", "plackett-burman:9,3"),
        ("random", "latin-hypercube:999999", "more than 100,000"),
    ],
)
def test_a_wrong_name_is_explained(strategy, design, message):
    with pytest.raises(InputError, match=message):
        sample(MULTIGRID, strategy, design)


def test_pairs_of_a_real_model():
    model = load_space(shared("models/papers/clasp.xml"))
    pairs = [
        {some for row in keys(model, strategy) for some in combinations(enumerate(row), 2)}
        for strategy in ("t-wise:2", "all")
    ]
    assert pairs[0] == pairs[1]


def test_distance_based_spreads_out_in_a_large_model_too():
    made = space(*(f"o{n} => o{n // 4}" for n in range(4, 400)), **{f"o{n}": SWITCH for n in range(400)})
    found = keys(made, "distance-based", n=60)
    assert {sum(key) * 5 // 401 for key in found} == set(range(5))
    assert not any(made.broken(made.configuration(key)) for key in found)


def test_a_heuristic_with_only_numbers_says_what_to_do():
    with pytest.warns(SamplingWarning, match="Add a numeric design"):
        assert len(sample(space(x=(0, 1), y=(0, 1)), "option-wise")) == 1
