"""Events, the log in a campaign's folder, and `--verbose`."""

import re

from perfcamp.orchestrator import events
from perfcamp.orchestrator.analysis.best import recommend
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.operations.confirm import confirm_best
from perfcamp.orchestrator.operations.importing import import_measurements
from perfcamp.orchestrator.operations.run import run_campaign
from tests.orchestrator.campaigns import FOLDER, finish, start, stored
from tests.support import perfcamp, write

PROGRAM = (
    "[options]\nn = [1, 2]\n[system]\nrun = 'test {n} = 1'\n[measure]\nrepeats = 1\n[learn]\nlearner = 'cart'"
)
STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} "


def test_the_log_has_every_step_and_verbose_shows_it():
    quiet = perfcamp("run", write("c.toml", PROGRAM), "--dir", "quiet").stderr
    assert re.search(r"failed: it exited with code 1.*\n  perfcamp try \S+ n=2", quiet), quiet
    assert "job 2" not in quiet
    shown = perfcamp("run", "c.toml", "--verbose").stderr
    log = (FOLDER / "perfcamp.log").read_text()
    for step in (
        "Starting",
        ": agent started",
        r"job \d sent \(measure\): n=2",
        r"job \d ok on \S+: time=",
        r"job \d failed .*: test 2 = 1",
        "round 1: 2 drawn uniformly",
        "exhausted after 1 measured and 1 failed",
    ):
        assert all(re.search(f"^{STAMP}.*{step}", text, re.MULTILINE) for text in (log, shown)), step
    assert perfcamp("status", FOLDER, "--verbose").stderr == log


def test_the_log_is_bounded_and_keeps_the_latest(monkeypatch):
    monkeypatch.setattr(events, "LOG_BYTES", 2000)
    finish(start("rule = 'budget'\nmax_configurations = 60", learn="learner = 'cart'\nsampling = 'random'"))
    sizes = [path.stat().st_size for path in FOLDER.glob("*.log*")]
    assert (len(sizes), max(sizes) <= 2000) == (2, True)
    assert "budget after 60 measured" in list(events.read_log(FOLDER))[-1]


def test_a_programs_words_stay_text_in_the_log():
    with start() as campaign:
        campaign.tell(
            campaign.ask(), status="failed", reason="\x1b[2J %s\n2026-01-01 00:00:00.000 forged \udcff"
        )
    lines = list(events.read_log(FOLDER))
    assert "\x1b" not in "".join(lines)
    assert [line.startswith("    ") for line in lines if "forged" in line] == [True]


def test_a_log_that_cannot_be_written_stops_nothing_and_prints_nothing(capfd):
    FOLDER.mkdir()
    (FOLDER / "perfcamp.log").symlink_to("/dev/full")
    assert finish(start("max_configurations = 3"))[0].measured == 3
    assert capfd.readouterr() == ("", "")


def test_python_can_run_confirm_and_import_and_hears_the_events():
    write("t.csv", "n,time\n" + "".join(f"{n},{n + 1}\n" for n in range(9)))
    path, heard = write("c.toml", "[system]\nreplay = 't.csv'\n[baseline]\nn = 3"), []
    assert import_measurements(FOLDER, write("old.csv", "n,time\n1,4\n2,6")).new == 2
    assert run_campaign(str(path), listener=heard.append).status.state == "exhausted"
    results = Results.load(FOLDER)
    ranking = confirm_best(results, recommend(results, {"time": "min"}, count=2), 1, listener=heard.append)
    assert (ranking.entrants[0].configuration, ranking.change) == ({"n": 0}, -0.75)
    ended = [one.job.purpose for one in heard if isinstance(one, events.RunEnded)]
    assert ended == [run.purpose for run in (*stored("runs"), *stored("confirmation_runs"))]
    assert ended == ["measure"] * 9 + ["confirm"] * 5
