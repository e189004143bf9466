import random
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.serial import space_from_data, space_to_data
from perfcamp.inventory.spaces.solving.analysis import fixed_options
from perfcamp.inventory.spaces.solving.population import Population
from tests.spaces import brute_force
from tests.support import ROOT, shared, write

MODELS = ROOT / "tests" / "data" / "models"
TEXTS = {path.name: path.read_text() for path in sorted(MODELS.iterdir())}
# Their DIMACS and UVL files were made when the only child of a FeatureIDE group was optional.
WITH_ONLY_CHILDREN = {"berkeleydb": "4025968128", "automotive01": "5.28e+210"}
COUNTS = {
    "apache": 192,
    "bdb-c": 2560,
    "clasp": 700,
    "llvm": 1024,
    "x264": 1152,
    "lrzip": 432,
    "lrzip-2019": 432,
    "hipacc-2019": 13485,
    "hipacc-numeric": 8060,
    "hipacc": 19992,
    "splc-sampling-example": 864,
    "bdb-j": 6480,
    "sqlite": 3932160,
    "ajstats": 2**17,
}


def selections(space):
    return {frozenset(name for name, on in one.items() if on) for one in Population(space)}


def edited(name, old, new):
    assert old in TEXTS[name]
    return load_space(write(name, TEXTS[name].replace(old, new, 1)))


@pytest.mark.parametrize(
    "name", ["packer.uvl", "packer.featureide.xml", "packer.plm.xml", "packer.dimacs", "packer.vm.xml"]
)
def test_one_model_in_every_format(name):
    methods = [{"fast"}, {"best"}, {"best", "long-range"}]
    checks = [set(), {"check", "crc"}, {"check", "sha"}, {"check", "crc", "sha"}]
    expected = {
        frozenset({"packer", "method", *method, *check})
        for method in methods
        for check in checks
        if not {"fast", "sha"} <= method | check
    }
    assert selections(load_space(MODELS / name)) == expected


def test_spl_conquerors_numbers_mixed_constraints_and_output():
    space = load_space(MODELS / "numeric.vm.xml")
    options = space.options
    assert [list(options[name].values) for name in ("block-size", "ratio", "window")] == [
        [1, 2, 4, 8],
        [0.1, 0.2, 0.3],
        [24, 27],
    ]
    assert [
        options[name].word(value) for name, value in (("long", True), ("base", True), ("block-size", 4))
    ] == ["--long", "", "-b4k"]
    assert (options["block-size"].default, options["long"].word(False)) == (2, "")
    expected = {
        (True, long, block, ratio, window)
        for long, window in ((False, None), (True, 24), (True, 27))
        for block in (1, 2, 4, 8)
        for ratio in (0.1, 0.2, 0.3)
        if block * ratio < 2 and not (long and block in (1, 4))
    }
    assert {space.key(one) for one in Population(space)} == expected
    assert brute_force(space_from_data(space_to_data(space), "here")) == expected


@pytest.mark.parametrize("listed", ["0,25 0,5", "0,25;0,5;", "0.25, 0.5", "0.25,0.5"])
def test_listed_values_in_either_decimal_style(listed):
    assert edited("numeric.vm.xml", "24;27", listed).options["window"].values == (0.25, 0.5)


def test_a_number_with_no_output_writes_nothing():
    silent = edited("numeric.vm.xml", "<values>", "<outputString>noOutput</outputString><values>")
    assert silent.options["window"].word(24) == ""


def test_an_even_step_function_is_not_listed():
    assert (
        len(edited("numeric.vm.xml", "<maxValue>0,3", "<maxValue>1000000000").options["ratio"].values)
        == 10**10
    )


def test_uvl_cardinalities_attributes_and_comments():
    text = """namespace Shop // a remark
features
    shop {abstract, note 'a, b'}
        [2..3]
            a {cost 1}
            b {cost 2, /* over
               two lines */ constraint b => !d}
            c {cost 0.4e1}
            d
constraints
    sum(cost) <= 5 &
        (a.cost > 0 | d)
""".replace("&\n        (", "& (\n")
    assert {"".join(sorted(on - {"shop"})) for on in selections(load_space(write("m.uvl", text)))} == {
        "ab",
        "ac",
        "ad",
        "cd",
        "acd",
    }


def test_uvl_implications_group_to_the_left():
    text = "features\n\tr\n\t\toptional\n\t\t\ta\n\t\t\tb\n\t\t\tc\nconstraints\n\ta => b => c\n"
    assert Population(load_space(write("m.uvl", text))).size == 5


def test_options_that_are_never_on_or_off():
    never_on, never_off = fixed_options(edited("packer.uvl", "fast => !sha", "!best"))
    assert [[name for name, _ in found] for found in (never_on, never_off)] == [
        ["best", "long-range"],
        ["packer", "method", "fast"],
    ]


BOMB = '<!DOCTYPE vm [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>\n<vm'


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "cause"),
    [
        ("packer.vm.xml", "<vm", BOMB, 1, "entity"),
        ("packer.vm.xml", "<vm", '<!DOCTYPE vm SYSTEM "other.dtd">\n<vm', 1, "another file"),
        ("packer.vm.xml", "</name>", "</nam>", 3, "mismatched tag"),
        ("packer.vm.xml", "<name>", "<a>" * 100_000, 3, "nested deeper"),
        ("packer.vm.xml", "<name>crc", "<name>sha", 10, "declared twice"),
        ("packer.vm.xml", "<parent>best", "<parent>bets", 7, "Did you mean 'best'"),
        ("packer.vm.xml", "<parent/>", "<parent>fast</parent>", 3, "each other's parents"),
        ("packer.vm.xml", "False", "Flase", 3, "Did you mean 'false'"),
        ("packer.vm.xml", "| -sha", "| -shaa", 13, "Did you mean 'sha'"),
        ("numeric.vm.xml", "block-size * 2", "block-size * 1", 7, "never ends"),
        ("numeric.vm.xml", "block-size * 2", "block-size * 1.0000001", 7, "more than 10,000"),
        ("numeric.vm.xml", "block-size * 2", "ratio + 1", 7, "unknown option"),
        ("numeric.vm.xml", "n + 0,1", "n + 0", 8, "never ends"),
        ("numeric.vm.xml", "24;27", "24;big", 9, "not a number"),
        ("numeric.vm.xml", 'req="all"', 'req="some"', 15, "req cannot be"),
        ("numeric.vm.xml", "<maxValue>8", "<maxValue>1,000", 7, "decimal or thousands"),
        ("numeric.vm.xml", "<postfix>k</postfix>", "<posfix>k</posfix>", 7, "Did you mean 'postfix'"),
        ("packer.vm.xml", "<booleanConstraints>", "<booleanConstraints>crc", 12, "bare text"),
        ("packer.featureide.xml", "<rule>", "<var>crc</var><rule>", 19, "did not expect <var>"),
        ("packer.uvl", "constraints", "constraints crc", 15, "more follows"),
        ("packer.plm.xml", "<id>1</id>", "<id>99</id>", 3, "id '99'"),
        ("packer.featureide.xml", "<var>sha", "<var>md5", 19, "unknown option 'md5'"),
        ("packer.featureide.xml", "<not>", "<not><var>crc</var>", 19, "2 operands"),
        (
            "packer.featureide.xml",
            "<var>sha</var>",
            "<not>" * 99 + "<var>sha</var>" + "</not>" * 99,
            19,
            "nested",
        ),
        ("packer.uvl", "alternative", "altenative", 5, "Did you mean 'alternative'"),
        ("packer.uvl", "\t\t\t\t\tbest", "\t\t\t\t  best", 7, "indentation"),
        ("packer.uvl", "\tcrc", "\tInteger crc", 13, "Integer features"),
        ("packer.uvl", "fast => !sha", "(fast => !sha", 16, "not closed"),
        ("packer.uvl", "fast => !sha", "!" * 9999 + "sha", 16, "nested deeper"),
        ("packer.dimacs", "-3 -8 0", "-3 -9 0", 22, "past the 8 variables"),
        ("packer.dimacs", "-3 -8 0", "-3 x 0", 22, "not a literal"),
        ("packer.dimacs", "-3 -8 0", "", 9, "promises 13 clauses, and 12 follow"),
        ("packer.dimacs", "cnf 8", "cnf 999999999", 9, "limit"),
    ],
    ids=lambda value: str(value)[:22],
)
def test_a_broken_model_names_its_line_and_cause(name, old, new, line, cause):
    with pytest.raises(InputError) as caught:
        edited(name, old, new)
    assert caught.value.where == f"{name}, line {line}"
    assert cause in str(caught.value)


@pytest.mark.parametrize("name", TEXTS)
@given(data=st.data())
def test_a_mangled_model_opens_or_is_refused(name, data):
    text = TEXTS[name]
    start = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.text('01 -\n\t{}[]()<>/"!&=.,a', max_size=4))
    try:
        outcome = Population(
            load_space(write(name, text[:start] + junk + text[start + data.draw(st.integers(0, 9)) :]))
        )
    except InputError as error:
        outcome = name in error.where
    assert outcome


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_saved_on_windows_under_any_name(name, encoding):
    Path("model.txt").write_bytes(TEXTS[name].replace("\t", "  ").replace("\n", " \r\n").encode(encoding))
    assert list(Population(load_space("model.txt"))) == list(Population(load_space(MODELS / name)))


@pytest.mark.parametrize("name", COUNTS)
def test_the_papers_models(name):
    assert Population(load_space(shared(f"models/papers/{name}.xml"))).size == COUNTS[name]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("berkeleydb", "4080389785"),
        ("axTLS", "826244333568"),
        ("busybox-1.18.0", "2.06e+201"),
        ("automotive01", "5.43e+217"),
    ],
)
@pytest.mark.slow
def test_the_large_models_agree_across_formats_and_draws_satisfy_the_clauses(name, count):
    dimacs = shared(f"models/large/{name}.dimacs")
    population = Population(load_space(dimacs))
    assert count in (str(population.size), f"{population.size:.2e}")
    for path in dimacs.parent.glob(f"{name}.*"):
        size = Population(load_space(path)).size
        if path.suffix == ".xml" and name in WITH_ONLY_CHILDREN:
            assert WITH_ONLY_CHILDREN[name] in (str(size), f"{size:.2e}")
        else:
            assert size == population.size
    clauses = [set(map(int, line.split())) for line in dimacs.read_text().splitlines() if line[0] not in "cp"]
    for drawn in islice(population.draws(random.Random(0)), 10):
        true = {number if on else -number for number, on in enumerate(drawn.values(), 1)}
        assert all(clause & true for clause in clauses)


@pytest.mark.parametrize("group", ["alt", "or"])
def test_the_only_child_of_a_featureide_group_is_mandatory(group):
    text = f'<featureModel><struct><{group} name="R"><feature name="A"/></{group}></struct></featureModel>'
    assert Population(load_space(write("m.xml", text))).size == 1


@pytest.mark.parametrize(
    ("comments", "names"),
    [
        ("c 2 variables, 1 clause", ["x1", "x2"]),
        ("c 1 of the models of our paper", ["x1", "x2"]),
        ("c 1 A\nc 2 B\nc 2 variables, 1 clause", ["A", "B"]),
        ("c 1 Fast Path\nc 2 Variables", ["Fast Path", "Variables"]),
        ("c 1 _hidden\nc 2 memory", ["x1_hidden", "x2_memory"]),
    ],
)
def test_a_dimacs_comment_names_a_variable_only_if_it_is_meant_to(comments, names):
    assert list(load_space(write("m.cnf", f"{comments}\np cnf 2 1\n1 2 0\n")).options) == names


def test_a_dimacs_helper_variable_is_not_given_to_the_program():
    write("m.cnf", "c 1 GZIP\nc 2 _XZ\nc 3$ _X1\np cnf 3 3\n-3 1 0\n-3 2 0\n3 -1 -2 0\n")
    space = load_space(write("c.toml", "space = 'm.cnf'\n[system]\nrun = 'true {*}'"))
    assert [option.on for option in space.options.values()] == ["GZIP", "_XZ", ""]


@pytest.mark.parametrize(("total", "count"), [("sum(R, p)", 5), ("sum(A, p)", 6), ("sum(p, A)", 6)])
def test_a_uvl_sum_may_name_the_subtree_that_it_is_over(total, count):
    tree = "features\n R\n  optional\n   A {p 1}\n    optional\n     C {p 2}\n   B {p 4}\n"
    assert Population(load_space(write("m.uvl", f"{tree}constraints\n {total} < 6"))).size == count
