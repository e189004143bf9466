"""File systems and limits as computing centres have them."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from benchmarks.testbed import call
from perfcamp.orchestrator.store import journal
from perfcamp.orchestrator.store.reader import StoreReader
from tests.orchestrator.campaigns import FOLDER, cost, start
from tests.support import PERFCAMP, answer, perfcamp, require, write


@pytest.fixture
def _network(monkeypatch):
    monkeypatch.setattr(journal, "file_system", lambda _: ("nfs4", {"rw", "local_lock=all"}))


@pytest.mark.usefixtures("_network")
def test_on_a_network_file_system_there_is_no_shared_memory_and_a_reader_holds_nothing_up():
    with start() as campaign:
        assert "may hold only on this machine (local_lock=all)" in campaign.notices[0]
        campaign.tell(job := campaign.ask(), cost(job.configuration))
        with StoreReader(FOLDER) as reader:
            campaign.tell(job := campaign.ask(), cost(job.configuration))
            assert (reader.status().runs, answer("status", FOLDER)["runs"]) == (1, 2)
        assert not [*FOLDER.glob("*-wal"), *FOLDER.glob("*-shm")]


@pytest.mark.usefixtures("_network")
def test_there_a_store_is_whole_after_a_kill_in_the_middle_of_a_write():
    with start() as campaign:
        campaign.tell(job := campaign.ask(), cost(job.configuration))
    halfway = """
import os, sqlite3
database = sqlite3.connect("c.perfcamp/store.sqlite")
database.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA cache_size = 1")
database.execute("UPDATE runs SET status = 'failed', stdout = zeroblob(1000000)")
os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", halfway]).returncode == -signal.SIGKILL
    assert (FOLDER / "store.sqlite-journal").stat().st_size
    assert ",ok," in perfcamp("export", FOLDER, "--runs").stdout


def test_a_local_disk_has_a_write_ahead_log():
    require(journal.is_local(journal.file_system(Path())[0]), "a temporary folder on a local disk")
    with start(), closing(sqlite3.connect(FOLDER / "store.sqlite")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@contextmanager
def noexec(folder):
    require(os.geteuid() == 0, "root, to mount a file system")
    call("mount", "-t", "tmpfs", "-o", "noexec", "tmpfs", folder)
    try:
        yield
    finally:
        call("umount", "--lazy", folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "code"),
    [("run = './app {n}'", 2), ("build = 'cp app made'\nshell = true\nrun = './made {n}'", 1)],
    ids=["shipped", "built"],
)
def test_a_noexec_scratch_folder_is_named_as_the_cause(system, code):
    write("app", "#!/bin/sh\n").chmod(0o755)
    path = write("c.toml", f"[options]\nn = [1]\n[system]\nfiles = ['app']\n{system}")
    with noexec(os.environ["TMPDIR"]):
        done = perfcamp("run", path, code=code)
    assert f"{os.environ['TMPDIR']} is mounted noexec" in done.stderr + done.stdout


@pytest.mark.slow
def test_the_limit_on_open_files_is_raised_as_needed_or_named():
    text = "[options]\nn = { min = 1, max = 24 }\n[system]\nshell = true\nrun = 'sleep 1; : {n}'"
    text += "\n[measure]\nrepeats = 1"

    def limited(flags, *arguments):
        words = [
            "sh",
            "-c",
            f'ulimit {flags}; exec "$@"',
            "sh",
            *PERFCAMP,
            "run",
            write("c.toml", text),
            *arguments,
        ]
        return subprocess.run(words, capture_output=True, text=True)

    said = limited("-n 300", "--hosts", ",".join(f"h{n}.invalid" for n in range(20))).stderr
    assert "20 hosts need about 240 open files, and 300 are allowed" in said
    assert limited("-Sn 60", "--slots", "24").returncode == 0
    assert sum(one["lost"] for one in answer("status", "c.perfcamp")["hosts"].values()) == 0
