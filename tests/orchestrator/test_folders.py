"""A campaign's folder stands alone, and can be watched."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

from perfcamp.inventory.campaigns import copies
from tests.support import PERFCAMP, ROOT, answer, eventually, perfcamp, write

CAMPAIGN = """
# a comment that the copy keeps
space = "../models/packer.uvl"
[options]
n = { min = 1, max = 40 }
[system]
shell = true
files = ["src/*.sh", "../elsewhere/data.txt", "other.toml"]
templates = { "app.conf" = "../elsewhere/base.conf" }
build = "cp src/app.sh app"
run = "sh app {*}"
[metrics.cost]
pattern = 'cost (\\d+)'
[learn]
metric = "cost"
[measure]
repeats = 1
[stop]
max_configurations = 10
"""
FOREIGN = "was made elsewhere"


def small(system="run = 'true {n}'", more=""):
    return write("c.toml", f"[options]\nn = [1, 2, 3]\n[system]\n{system}\n[measure]\nrepeats = 1\n{more}")


@pytest.mark.slow
def test_a_copied_folder_resumes_confirms_and_reports_without_its_sources(monkeypatch, tmp_path):
    write("old/project/src/app.sh", "echo cost $(( $(cat app.conf) + $(cat data.txt) ))")
    for name, text in {
        "elsewhere/data.txt": "100",
        "elsewhere/base.conf": "{n}",
        "project/other.toml": "",
    }.items():
        write(f"old/{name}", text)
    write("old/models/packer.uvl", (ROOT / "tests" / "data" / "models" / "packer.uvl").read_text())
    perfcamp("run", write("old/project/c.toml", CAMPAIGN), "--dir", "old/results", code=3)
    assert FOREIGN not in perfcamp("run", "old/results", code=3).stderr
    perfcamp("run", "old/project/c.toml", "--dir", "old/results", code=3)
    before = perfcamp("export", "old/results").stdout
    shutil.copytree("old/results", "new place", copy_function=shutil.copyfile)
    shutil.rmtree("old")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    confirmed = perfcamp("best", "new place", "--confirm", "-n", 2, "--turns", 2)
    assert "confirmed" in confirmed.stdout
    assert confirmed.stderr.index("cp src/app.sh app") < confirmed.stderr.index("Measuring")
    done, copy = perfcamp("run", "new place", code=3), Path("new place/campaign-files/c.toml")
    assert (FOREIGN in done.stderr, str(copy) in done.stdout) == (False, True)
    assert "a comment that the copy keeps" in copy.read_text()
    copy.write_text(copy.read_text().replace("= 10", "= 13"))
    assert answer("run", "new place", code=3)["measured"] == 13
    assert perfcamp("export", "new place").stdout.startswith(before)
    assert Path(answer("report", "new place")["report"]).exists()


def test_commands_are_shown_again_when_they_have_changed():
    perfcamp("run", small("run = 'false {n}'"), code=1)
    copy = Path("c.perfcamp/campaign-files/c.toml")
    copy.write_text(copy.read_text().replace("[system]", "[system]\nafter = 'touch surprise'"))
    assert "after   touch surprise" in perfcamp("try", "c.perfcamp", code=1).stderr
    assert FOREIGN not in perfcamp("try", "c.perfcamp", code=1).stderr


@pytest.mark.parametrize(("reply", "code"), [(b"\n", 2), (b"y\n", 0)])
@pytest.mark.slow
def test_at_a_keyboard_they_run_only_after_a_yes(reply, code):
    mark = Path("ran").absolute()
    perfcamp("run", small(f"run = 'touch {mark} {{n}}'"))
    mark.unlink()
    os.rename("c.perfcamp", "sent")
    ours, theirs = pty.openpty()
    os.write(ours, reply)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    ended = subprocess.run(["setsid", "--wait", "--ctty", *PERFCAMP, "try", "sent"], **streams).returncode
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert (ended, mark.exists(), b"Run these commands?" in shown) == (code, not code, True)


def test_files_past_the_limit_are_not_copied_and_it_says_so(monkeypatch):
    monkeypatch.setattr(copies, "MAX_MEGABYTES", 1)
    write("large", "x" * (2 << 20))
    assert "the limit is 1 MB" in perfcamp("run", small("files = 'large'\nrun = 'true {n}'")).stderr
    assert answer("run", "c.perfcamp")["state"] == "exhausted"
    os.remove("c.toml")
    assert "has no copy of its campaign file" in perfcamp("run", "c.perfcamp", code=2).stderr


def test_a_pattern_does_not_ship_the_copy():
    write("a.txt", "")
    perfcamp("run", small("files = '**/*.txt'\nrun = 'true {n}'"))
    assert "Resuming" in perfcamp("run", "c.toml").stderr


@pytest.mark.slow
def test_status_and_report_follow_a_running_campaign_to_its_end():
    gate, count = Path("gate").absolute(), Path("count").absolute()
    wait = f"echo >> {count}; [ $(wc -l < {count}) != 25 ] || until [ -e {gate} ]; do sleep 0.05; done"
    system = f"shell = true\nrun = '{wait}; echo cost $((99 + {{n}})); [ $(({{n}} % 3)) != 0 ]'"
    more = (
        "[metrics.cost]\npattern = 'cost (\\d+)'\n[learn]\nmetric = 'cost'\n[stop]\nmax_configurations = 30"
    )
    small(system, more).write_text(Path("c.toml").read_text().replace("[1, 2, 3]", "{ min = 1, max = 999 }"))
    shown, page = Path("shown"), Path("c.html")
    with (
        shown.open("w") as file,
        subprocess.Popen([*PERFCAMP, "run", "c.toml"], stderr=subprocess.DEVNULL) as run,
    ):
        assert eventually(lambda: count.exists() and len(count.read_text()) == 25, 100)
        status = subprocess.Popen([*PERFCAMP, "status", "c.perfcamp", "--watch"], stdout=file)
        report = subprocess.Popen([*PERFCAMP, "report", "c.perfcamp", "--watch"])
        is_live = eventually(lambda: page.exists() and "perfcamp try c.perfcamp n=" in shown.read_text(), 100)
        watched, early = shown.read_text(), page.read_text() if is_live else ""
        gate.touch()
        assert (run.wait(), status.wait(), report.wait()) == (3, 0, 0)
    for part in ("c: running", "error ", "target    10%", " ready ", "The latest failures"):
        assert part in watched
    assert "c: budget" in shown.read_text()
    assert ('http-equiv="refresh"' in early, "still running" in early) == (True, True)
    assert 'http-equiv="refresh"' not in page.read_text()
