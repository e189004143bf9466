import os
import random
import resource
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.store.reader import StoreReader
from tests.support import PERFCAMP, answer, eventually, marked_processes, perfcamp, sleepers, table, write

pytestmark = pytest.mark.slow


def campaign(seconds, configurations=1000):
    script = f"(setsid sleep 100 &); sleep {seconds}; : {{n}}"
    stop = f"rule = 'budget'\nmax_configurations = {configurations}"
    options = "n = { min = 1, max = 9999 }"
    return write(
        "c.toml",
        f"[options]\n{options}\n[system]\nshell = true\nrun = '{script}'\n[measure]\nrepeats = "
        f"3\n[stop]\n{stop}",
    )


def launch(path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*PERFCAMP, "run", path], start_new_session=True, **pipes)


def runs():
    try:
        with StoreReader(Path("c.perfcamp")) as store:
            return list(store.runs())
    except InputError:
        return []


def test_kill_9_loses_nothing_doubles_nothing_and_leaves_no_process():
    rng, path = random.Random(0), campaign(0.02)
    for turn in range(5):
        count = len(runs())
        with launch(path) as process:
            assert eventually(lambda count=count: len(runs()) > count)
            time.sleep(rng.uniform(0, 0.5))
            before = runs()
            (os.killpg if turn % 2 else os.kill)(process.pid, signal.SIGKILL)
        assert eventually(lambda: not marked_processes(), seconds=5)
        assert runs()[: len(before)] == before
        assert answer("status", "c.perfcamp")["state"] == "interrupted"
    total = answer("status", "c.perfcamp")["measured"] + 3
    assert answer("run", campaign(0.02, total))["measured"] == total
    counts = Counter(
        row["n"] for row in table("export", "c.perfcamp", "--runs") if row["purpose"] == "measure"
    )
    assert (max(counts.values()), list(counts.values()).count(3)) == (3, total)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_ctrl_c_ends_cleanly_and_blames_no_configuration(number):
    with launch(campaign(100)) as process:
        assert eventually(sleepers)
        for _ in range(2):
            os.killpg(process.pid, number)
        output, errors = process.communicate()
    assert (process.returncode, marked_processes(), runs()) == (130, [], [])
    assert "interrupted" in output
    assert "Traceback" not in errors


def test_a_live_campaign_can_be_read_but_not_run_and_admits_no_stranger():
    with launch(campaign(100)) as process:
        try:
            assert eventually(sleepers)
            assert answer("status", "c.perfcamp")["state"] == "running"
            assert "already running" in perfcamp("run", "c.toml", code=2).stderr
            sockets = psutil.Process(process.pid).net_connections("inet")
            assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}
            ports = [one.laddr for one in sockets if one.status == psutil.CONN_LISTEN]
            assert len(ports) == 2  # the scheduler and the worker
            for address in ports:
                with socket.create_connection(address, timeout=10) as stranger:
                    stranger.sendall(b"hello, no certificate\r\n\r\n")
                    assert first_byte(stranger) in (b"", b"\x15")  # silence, or a TLS alert
        finally:
            process.terminate()


def first_byte(connection):
    try:
        return connection.recv(1)
    except ConnectionResetError:
        return b""


def test_a_store_that_cannot_grow_ends_the_campaign_ready_to_resume():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    done = subprocess.run([*PERFCAMP, "run", campaign(0)], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, "What was stored is safe" in done.stderr) == (1, True)
    before = runs()
    assert before
    assert answer("run", campaign(0, 30))["measured"] == 30
    assert runs()[: len(before)] == before


def test_a_run_that_waited_for_a_paused_perfcamp_is_made_again():
    script = "sleep 0.5; head -c 1000000 /dev/zero; : {n}"
    path = write(
        "c.toml", f"[options]\nn = [1]\n[system]\nshell = true\nrun = '{script}'\n[measure]\nrepeats = 1"
    )
    with launch(path) as process:
        assert eventually(sleepers)
        process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        process.send_signal(signal.SIGCONT)
        process.communicate()
    assert [run.result.status for run in runs()] == ["lost", "ok"]
