"""A user's file is never replaced by an output whose name the user did not give."""

from pathlib import Path

import pytest

import perfcamp as api
from tests.orchestrator.campaigns import finish, start
from tests.support import perfcamp, write


def test_a_report_replaces_only_its_own_page_and_plots():
    finish(start(stop="max_configurations = 12"))
    for _ in "12":
        perfcamp("report", "c.perfcamp", "--svg", "plots")
    plot = write(next(Path("plots").iterdir()), "mine")
    assert "perfcamp has not written it" in perfcamp("report", "c.perfcamp", "--svg", "plots", code=2).stderr
    page = write("c.html", "mine")
    assert "Give -o a name" in perfcamp("report", "c.perfcamp", code=2).stderr
    with pytest.raises(api.InputError, match="perfcamp has not written it"):
        api.load("c.perfcamp").report()
    assert (page.read_text(), plot.read_text()) == ("mine", "mine")
    perfcamp("report", "c.perfcamp", "-o", "c.html")
    assert "Made by perfcamp" in page.read_text()


@pytest.mark.parametrize("name", ["model.json", "campaign-files/notes.txt"])
def test_a_campaign_does_not_move_into_a_folder_over_the_users_files(name):
    own = write(f"results/{name}", "mine")
    write("c.toml", "[options]\nn = [1]\n[system]\nrun = 'echo {n}'")
    assert "exists already" in perfcamp("run", "c.toml", "--dir", "results", code=2).stderr
    assert (
        [path.read_text() for path in Path("results").rglob("*") if path.is_file()]
        == [own.read_text()]
        == ["mine"]
    )


def test_a_study_does_not_either():
    own = write("results/curves.csv", "mine")
    write("t.csv", "a,b,time\n" + "".join(f"{a},{b},{a + b}.5\n" for a in range(1, 9) for b in range(1, 9)))
    assert "exists already" in perfcamp("study", "t.csv", "--dir", "results", code=2).stderr
    assert own.read_text() == "mine"
