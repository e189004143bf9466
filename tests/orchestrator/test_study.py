import itertools
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from defusedxml import ElementTree
from scipy import stats

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.formulas import read_formula
from perfcamp.orchestrator.study.design import read_sizes
from perfcamp.orchestrator.study.population import PopulationSource
from tests.support import (
    PERFCAMP,
    answer,
    eventually,
    perfcamp,
    perfcamp_process,
    shared,
    write,
)

pytestmark = pytest.mark.slow


def population(name="p.csv"):
    frame = pd.DataFrame(itertools.product((0, 1), (0, 1), (0, 1), range(1, 13)), columns=list("abcn"))
    frame.assign(**{"t $x^2$ <b>": (5 + frame.n) * (1 + frame.a) + 3 * frame.b}).to_csv(name, index=False)
    return name


def test_the_tables_follow_from_the_trials():
    flags = [
        "--learner",
        "gp,decart",
        "--tuning",
        "grid",
        "--tuning",
        "random",
        "--strategy",
        "random,active,option-wise",
    ]
    found = answer(
        "study",
        population(),
        *flags,
        "--sizes",
        "12,6N-7N,500",
        "--seeds",
        3,
        "--target",
        "5%",
        call=perfcamp_process,
    )
    trials, curves = pd.read_csv("p.study/trials.csv"), pd.DataFrame(found["curves"])
    assert len(trials) == found["trials"] == 3 * (2 * 3 + 1) * 3
    errors = trials.query("learner == 'gp' and strategy == 'random' and measurements == 24").true_error
    curve = curves.query("learner == 'gp' and strategy == 'random'").set_index("measurements")
    low, high = stats.t.interval(0.95, 2, errors.mean(), errors.sem())
    assert curve.loc[24, ["true_error", "true_error_margin"]].tolist() == pytest.approx(
        [errors.mean(), (high - low) / 2]
    )
    assert found["correlations"][0]["validation_pearson"] == pytest.approx(
        np.corrcoef(curve.validation_error, curve.true_error)[0, 1]
    )
    assert (
        found["targets"][0]["size_by_true_error"]
        == curve.index[curve.true_error + curve.true_error_margin <= 0.05][0]
    )
    for point in found["pareto"]:
        assert curves[curves.measurements <= point["measurements"]].true_error.min() == point["true_error"]
    for plot in ("curves", "pareto"):
        assert "$x^2$ <b> of p.csv" in "".join(ElementTree.parse(f"p.study/{plot}.svg").getroot().itertext())


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_goes_on_where_it_was(sign):
    def ended():
        with closing(sqlite3.connect("file:p.study/study.sqlite?mode=ro", uri=True)) as database:
            return database.execute("SELECT * FROM trials").fetchall()

    arguments = ["study", population(), "--learner", "cart", "--seeds", "10", "--workers", "1"]
    with subprocess.Popen([*PERFCAMP, *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert "50 to make" in process.stderr.readline()
        assert eventually(ended)
        process.send_signal(sign)
        assert "Traceback" not in process.stderr.read()
    before = ended()
    assert f" {50 - len(before)} to make" in perfcamp_process(*arguments).stderr
    assert 0 < len(before) < 50 == len(ended())
    assert ended()[: len(before)] == before
    Path("p.csv").write_text(Path("p.csv").read_text().replace(",6\n", ",7\n"))
    assert "other data" in perfcamp(*arguments, code=2).stderr


def test_a_formula_generates_a_population():
    space = write("s.toml", "constraints = ['a or b']\n[options]\na = [false, true]\nb = [false, true]")
    subject = PopulationSource(str(space), write("f.txt", "root: 10\r\na: 1,5\n\n a # b : -4E-1\n")).read()
    assert dict(zip(subject.keys, subject.values, strict=True)) == {
        (False, True): 10,
        (True, False): 11.5,
        (True, True): 11.1,
    }
    for text, message in [("a 1", "f.txt:1"), ("a: 1\nbb: 2", "Did you mean 'b'"), ("\n", "is empty")]:
        with pytest.raises(InputError, match=message):
            read_formula(write("f.txt", text), load_space(space))


def test_every_formula_of_thor_fits_its_feature_model():
    formulas = sorted(shared("thor").glob("*.txt"))
    for path in formulas:
        system = path.stem.rpartition("-")[0].replace("hipacc", "hipacc-2019")
        assert len(read_formula(path, load_space(shared(f"models/papers/{system}.xml")))) > 9
    assert len(formulas) == 20


def test_sizes():
    assert read_sizes("7, n-3N,2n", 5, 100) == ([5, 7, 10, 15], [])
    for text in ("", "0", "3N-N", "1.5N", "100"):
        with pytest.raises(InputError, match="--sizes"):
            read_sizes(text, 5, 100)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--learner", "decrat"], "Did you mean 'decart'"),
        (["--learner", "gp", "--tuning", "grid"], "only to decart"),
        (["--strategy", "all"], "nothing to test on"),
        (["--target", "10"], "such as 10%"),
    ],
)
def test_bad_flags_are_refused_before_anything_starts(flags, message):
    assert message in perfcamp("study", population(), *flags, code=2).stderr
    assert not Path("p.study").exists()
