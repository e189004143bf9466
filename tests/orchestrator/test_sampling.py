"""Spaces and strategies through the command line and in campaigns."""

from pathlib import Path

import pytest

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.solving import decisions
from perfcamp.inventory.systems import built_ins
from perfcamp.learners.sampling.plan import sample
from perfcamp.orchestrator.campaign import Campaign
from tests.support import ROOT, answer, perfcamp, table, write

MODELS = ROOT / "tests" / "data" / "models"
MULTIGRID = "multigrid"
SPACE = built_ins()[MULTIGRID].read_text().partition("[system]")[0]


def measure(learn, stop, interrupt_after=None):
    write("c.toml", f"{SPACE}[measure]\nrepeats = 1\n[learn]\n{learn}\n[stop]\n{stop}")
    asked = []
    with Campaign("c.toml", seed=4) as campaign:
        while len(asked) != interrupt_after and (job := campaign.ask()):
            asked.append(job.configuration)
            campaign.tell(job, 1 + len(asked) % 7)
    return campaign.status, asked


def test_space_shows_the_tree_the_count_and_what_is_fixed():
    lines = perfcamp("space", MODELS / "packer.uvl").stdout.splitlines()
    assert lines[:3] == ["packer  (mandatory)", "├─ method  (mandatory)", "│  ├─ fast  (alternative)"]
    assert lines[-2:] == ["configurations  10", "never off       packer, method"]
    assert answer("space", MULTIGRID)["configurations"] == 239_360


def test_space_names_the_constraints_that_clash():
    path = write("m.uvl", (MODELS / "packer.uvl").read_text() + "\tsha\n\tcrc\n\t!best\n")
    found = answer("space", path)
    assert found["configurations"] == 0
    assert {one["constraint"] for one in found["clash"]} >= {"sha", "not best", "fast => not sha"}
    assert "crc" not in {one["constraint"] for one in found["clash"]}
    assert "m.uvl, line 19" in perfcamp("sample", path, code=2).stderr


@pytest.mark.slow
def test_a_count_that_takes_too_long_is_unknown_and_sampling_goes_on(monkeypatch):
    monkeypatch.setattr(decisions, "MAX_STEPS", 100_000)  # the compiler gives up on this either way
    wide = "\n".join(f"{name} = {{ min = 1, max = 1000000 }}" for name in "xyz")
    path = write("c.toml", f"constraints = ['x * y <= z * z']\n[options]\n{wide}")
    assert answer("space", path, "--timeout", 1)["configurations"] is None
    rows = table("sample", path, "-n", 50)
    assert [int(row["x"]) * int(row["y"]) <= int(row["z"]) ** 2 for row in rows] == [True] * 50


@pytest.mark.slow
def test_a_count_of_thousands_of_digits_is_printed():
    assert len(perfcamp("space", write("m.cnf", "p cnf 20000 0\n"), "--json").stdout.split()[3]) == 6021 + 1


def test_sample_prints_switches_as_digits_and_inactive_options_as_nothing():
    rows = table("sample", MODELS / "numeric.vm.xml", "--strategy", "all")
    assert {(row["long"], row["window"]) for row in rows} == {("0", ""), ("1", "24"), ("1", "27")}
    assert len(table("sample", MULTIGRID)) == 7
    assert table("sample", "x264", "--seed", 1) != table("sample", "x264", "--seed", 2)
    assert "only 10 configurations" in perfcamp("sample", MODELS / "packer.uvl", "-n", 99).stderr


@pytest.mark.slow
def test_a_feature_model_drives_a_real_command():
    constraints = "constraints = ['ratio == 0.1']\noptions.block-size = [2]"
    write("c.toml", f"space = '{MODELS / 'numeric.vm.xml'}'\n{constraints}\n[system]\nrun = 'echo {{*}}'")
    assert answer("run", "c.toml")["state"] == "exhausted"
    assert {row["_stdout"] for row in table("export", "c.perfcamp", "--output")} == {
        *("-b2k 0.1\n", "--long -b2k 0.1 --window=24\n", "--long -b2k 0.1 --window=27\n")
    }
    assert len(table("predict", "c.perfcamp", write("t.csv", perfcamp("sample", "c.toml").stdout))) == 3


@pytest.mark.slow
def test_the_budget_rule_with_no_limit_measures_just_the_design_however_it_is_interrupted():
    learn = "sampling = 'option-wise'\nnumeric = 'latin-hypercube:9'"
    first = measure(learn, "rule = 'budget'", interrupt_after=20)[1]
    status, rest = measure(learn, "rule = 'budget'")
    assert status.state == "budget"
    assert first + rest == sample(load_space(MULTIGRID), "option-wise", "latin-hypercube:9", seed=4)
    assert any("not uniformly random" in note for note in status.notes)


def test_a_design_is_the_first_round_and_the_loop_goes_on_from_there():
    status, asked = measure(
        "sampling = 'pair-wise'\nnumeric = 'random:2'", "error = 0.01\nmax_configurations = 42"
    )
    assert asked[:28] == sample(load_space(MULTIGRID), "pair-wise", "random:2", seed=4)
    assert (status.state, len({str(one) for one in asked})) == ("budget", 42)


def test_a_limit_cuts_a_design_short_and_no_target_is_met_on_a_part_of_it():
    status, asked = measure("sampling = 'all'", "error = 0.9\nmax_configurations = 15")
    assert (status.state, len(asked)) == ("budget", 15)


def test_distance_based_sampling_goes_on_round_after_round():
    asked = measure("sampling = 'distance-based'", "rule = 'budget'\nmax_configurations = 20")[1]
    assert asked == sample(load_space(MULTIGRID), "distance-based", n=20, seed=4)


def test_a_list_from_a_file():
    write("mine.csv", perfcamp("sample", MULTIGRID, "-n", 3).stdout)
    assert table("sample", MULTIGRID, "--strategy", "list:mine.csv") == table("sample", MULTIGRID, "-n", 3)
    assert measure("sampling = 'mine.csv'", "rule = 'budget'")[1] == sample(load_space(MULTIGRID), n=3)


def test_a_wrong_strategy_is_reported_before_a_folder_is_made():
    with pytest.raises(InputError, match=r"line 18, learn\.sampling"):
        measure("sampling = 'pairwise'", "")
    assert not Path("c.perfcamp").exists()
