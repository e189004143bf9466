"""A full disk, a damaged store or a learner's limit costs no measurement."""

import os
import random
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.saving import replacing
from perfcamp.orchestrator.campaign import Campaign
from tests.support import PERFCAMP, answer, perfcamp, table, write

STORE = Path("c.perfcamp/store.sqlite")
CAMPAIGN = """
[options]
n = { min = 1, max = 400 }
[system]
run = "true {n}"
[measure]
repeats = 1
[learn]
learner = "cart"
sampling = "random"
[stop]
rule = "budget"
max_configurations = 120
"""


@pytest.fixture
def measured():
    with Campaign(write("c.toml", CAMPAIGN)) as campaign:
        while job := campaign.ask():
            campaign.tell(job, {"time": job.configuration["n"] / 7, "cpu": 1, "memory": 1})
    return table("export", "c.perfcamp")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["learn", "t.csv", "--learner", "cart", "-o"],
        ["report", "c.perfcamp", "-o"],
        ["export", "c.perfcamp", "--xlsx"],
    ],
)
def test_a_file_that_cannot_be_written_whole_leaves_the_old_one(measured, command):
    write("t.csv", perfcamp("export", "c.perfcamp").stdout)
    old, before = write("old.xlsx", "precious"), set(os.listdir())
    done = subprocess.run(
        [*PERFCAMP, *command, old],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert (done.returncode, "cannot be written" in done.stderr, "Traceback" in done.stderr) == (
        2,
        True,
        False,
    )
    assert (old.read_text(), set(os.listdir())) == ("precious", before)


def test_replacing_follows_a_link_and_keeps_permissions():
    write("real", "old").chmod(0o640)
    Path("link").symlink_to("real")
    with replacing(Path("link")) as path:
        path.write_text("new")
    assert (Path("link").is_symlink(), Path("real").read_text(), Path("real").stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )


def damage(rng):
    data = bytearray(STORE.read_bytes())
    page = 4096 * rng.randrange(len(data) // 4096)
    match rng.choice(["cut", "zeros", "noise"]):
        case "cut":
            del data[page + rng.choice([0, 1000]) :]
        case "zeros":
            data[page : page + 4096] = bytes(4096)
        case "noise":
            data[page : page + 4096] = rng.randbytes(4096)
    STORE.write_bytes(data)


@pytest.mark.slow
def test_a_damaged_store_says_what_can_be_saved_and_saves_it(measured):
    shutil.copy(STORE, "whole")
    refused = 0
    for seed in range(10):
        shutil.copy("whole", STORE)
        damage(random.Random(seed))
        before = STORE.read_bytes()
        for command in (["status"], ["export"], ["export", "--runs"], ["best"], ["run", "c.toml", "--dir"]):
            done = perfcamp(*command, "c.perfcamp", code=None)
            if done.returncode:
                refused += 1
                assert (done.returncode, "save the 120 measured" in done.stderr) == (2, True), done.stderr
                assert command[0] != "run" or STORE.read_bytes() == before
        saved = table("export", "c.perfcamp", "--salvage")
        assert {(row["n"], row["time"]) for row in saved} == {(row["n"], row["time"]) for row in measured}
    assert refused > 20


def test_without_its_model_a_store_that_was_cut_short_still_gives_what_it_has(measured):
    Path("c.perfcamp/model.json").unlink()
    STORE.write_bytes(STORE.read_bytes()[:-4096])
    saved = table("export", "c.perfcamp", "--salvage")
    assert len(saved) > 50
    assert {row["time"] for row in saved} <= {row["time"] for row in measured}


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE runs SET metrics = '{\"ti' WHERE id = 5",
        "DELETE FROM status",
        "DROP TABLE layout",
        "UPDATE runs SET purpose = 'x'",
    ],
)
def test_a_broken_record_is_named(measured, statement):
    with closing(sqlite3.connect(STORE)) as database, database:
        database.execute(statement)
    for command in (["report"], ["run", "c.toml", "--dir"]):
        assert "has a broken record" in perfcamp(*command, "c.perfcamp", code=2).stderr


def test_a_choice_that_is_too_wide_is_refused_before_anything_is_measured():
    text = f"[options]\nword = {[f'w{n}' for n in range(2500)]}\n[system]\nrun = 'true {{word}}'\n"
    for command in ("run", "check"):
        assert "has 2,500 values" in perfcamp(command, write("c.toml", text), code=2).stderr
    assert not Path("c.perfcamp").exists()
    few = "[measure]\nrepeats = 1\n[stop]\nrule = 'budget'\nmax_configurations = 12"
    assert answer("run", write("c.toml", text + few))["measured"] == 12


def test_parameters_that_the_learner_will_refuse_are_refused_at_once():
    learn = "[learn]\nlearner = 'sklearn.svm.SVR'\nparameters = { kernel = 'round' }"
    with pytest.raises(InputError, match="kernel"):
        Campaign(write("c.toml", f"[options]\nn = {{ min = 1, max = 99 }}\n{learn}"))
