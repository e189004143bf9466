"""How busy many slots are kept, a million runs, and many SSH hosts: `busy`, `long` and `hosts`.

`long` makes its million results up, since real runs would take far longer. Its store is real, on a RAM disk.
The campaign is then killed, and resumed from a disk with real runs. The hosts of `hosts` are names for eight
sshd servers on this machine.
"""

import math
import multiprocessing
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.common import PERFCAMP, answer, print_table, stored
from benchmarks.testbed import Testbed
from perfcamp.orchestrator.records import HostState, HostStatus
from perfcamp.orchestrator.store.reader import StoreReader

SLOTS, HOSTS = 256, 200
TOLD, REAL = 1_000_000, 20_000  # runs
OPTIONS = "[options]\n" + "".join(f"o{n} = {{ min = 1, max = 99 }}\n" for n in range(10))
# The target is out of reach, so that the default learner, sampling and audit work in every round.
SLEEPING = """
[system]
shell = true
run = "sleep 10; echo cost $((100 + {o0} * {o1} + {o2} * {o3} % 997)) {o*}"
[metrics.cost]
pattern = 'cost (\\d+)'
[measure]
repeats = 1
[learn]
metric = "cost"
[stop]
error = 0.001
max_configurations = 12800
"""
ENDLESS = "[stop]\nrule = 'budget'\nmax_time = '1d'"
QUICK = (
    "[system]\nrun = 'true {o*}'\n[measure]\nrepeats = 3\npin = false\n[learn]\nsampling = 'random'\n"
    + ENDLESS
)
IDLE = (
    "[system]\nshell = true\nrun = 'sleep 30; : {o*}'\n[measure]\nrepeats = 1\ncalibrate = false\n" + ENDLESS
)


def busy(folder: Path) -> list[object]:
    """From the start of the first run to the end of the last."""
    (folder / "c.toml").write_text(OPTIONS + SLEEPING)
    answer("run", folder / "c.toml", "--dir", folder / "busy", "--slots", SLOTS)
    with StoreReader(folder / "busy") as store:
        runs = [(result.started or 0, result.metrics["time"]) for _, _, result in store.outcomes()]
        rounds = max(one.round for one in store.configurations())
    span = max(map(sum, runs)) - min(runs)[0]
    return [SLOTS, len(runs), rounds, f"{sum(seconds for _, seconds in runs) / SLOTS / span:.1%}"]


def tell_without_end(file: Path, results: Path) -> None:
    """A campaign with its real store and learner, whose one host makes up its results."""
    import distributed  # noqa: F401 - as a real campaign has, for its memory

    from perfcamp.orchestrator.campaign import Campaign

    rng, facts = random.Random(0), {"hostname": "simulated"}
    with Campaign(file, results, slots=8) as campaign:
        campaign.see_hosts({"simulated": HostStatus(HostState.READY, 8)})
        while job := campaign.ask():
            values = [int(one or 0) for one in job.configuration.values()]
            seconds = (0.01 + values[0] * values[1] / 1e5) * math.exp(rng.gauss(0, 0.03))
            metrics = {"time": seconds, "cpu": 0.9 * seconds, "memory": 9_800_000}
            details: dict[str, Any] = {
                "command": f"true {' '.join(map(str, values))}",
                "exit_code": 0,
                "load": 1.0,
            }
            campaign.tell(
                job, metrics, host="simulated", started=time.time(), seconds=seconds, machine=facts, **details
            )
            campaign.spend(seconds)


def runs_in(folder: Path) -> int:
    return stored(folder, lambda store: store.status().runs, 0)


def figures_of(pid: int, *names: str) -> list[int]:
    """From a process's status. Raises if it has ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    if "VmRSS" not in status:
        raise RuntimeError("the campaign has ended early")
    return [int(status.split(f"{name}:")[1].split()[0]) for name in names]


def watched(pid: int, results: Path, until: int, step: int, kind: str) -> Iterator[list[object]]:
    count, clock = runs_in(results), time.monotonic()
    while count < until:
        time.sleep(1)
        sizes = [size // 1024 for size in figures_of(pid, "VmRSS", "VmHWM")]
        if (now := runs_in(results)) >= min(count + step, until):
            yield [f"{now:,}", kind, f"{1000 * (time.monotonic() - clock) / (now - count):.2f}", *sizes]
            count, clock = now, time.monotonic()


@contextmanager
def running(
    *arguments: object, errors: int | None = subprocess.DEVNULL
) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        [*PERFCAMP, "run", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def long(folder: Path) -> Iterator[list[object]]:
    """Made-up results, then `kill -9`, and then the real command with real runs."""
    file, results = folder / "long.toml", folder / "long"
    file.write_text(OPTIONS + QUICK)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:  # where a million syncs take no time
        teller = multiprocessing.get_context("spawn").Process(
            target=tell_without_end, args=(file, Path(name))
        )
        teller.start()
        yield from watched(teller.pid or 0, Path(name), TOLD, TOLD // 10, "made up")
        teller.kill()
        teller.join()
        shutil.copytree(name, results)
    count, clock = runs_in(results), time.monotonic()
    with running(file, "--dir", results, "--slots", 8) as process:
        while runs_in(results) == count and process.poll() is None:
            time.sleep(0.05)
        yield [f"{count + 1:,}", f"stored {time.monotonic() - clock:.1f} s after the command", "", "", ""]
        yield from watched(process.pid, results, count + REAL, REAL // 2, "real")


def hosts(folder: Path) -> list[object]:
    """Names for a few sshd servers. It ends when each has made a run."""

    def done(store: StoreReader) -> int:
        return sum(one["runs"] > one["lost"] for one in store.status().hosts.values())

    (folder / "idle.toml").write_text(OPTIONS + IDLE)
    with Testbed(folder / "bed") as bed:
        servers = [bed.add(f"server{number}") for number in range(8)]
        lines = (f"[hosts.h{n}]\naddress = '{servers[n % len(servers)].name}'\n" for n in range(HOSTS))
        (folder / "hosts.toml").write_text("".join(lines))
        limits, clock = resource.getrlimit(resource.RLIMIT_NOFILE), time.monotonic()
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
        flags = (
            "--hosts",
            folder / "hosts.toml",
            "--ssh-config",
            bed.config,
            "--dir",
            folder / "hosts",
            "--lease",
            "2m",
        )
        with running(folder / "idle.toml", *flags, errors=None) as process:
            count = threads = size = 0
            while count < HOSTS:
                time.sleep(2)
                threads, size = figures_of(process.pid, "Threads", "VmHWM")
                count = stored(folder / "hosts", done, 0)
            files = len(list(Path(f"/proc/{process.pid}/fd").iterdir()))
            return [count, f"{time.monotonic() - clock:.0f}", files, threads, size // 1024]


def main() -> None:
    parts = sys.argv[1:] or ["busy", "long", "hosts"]
    with tempfile.TemporaryDirectory() as name:
        if "busy" in parts:
            print_table(["Slots", "Runs", "Rounds", "Busy"], [busy(Path(name))])
        if "long" in parts:
            print_table(["Runs", "Kind", "ms a run", "MB", "Peak MB"], long(Path(name)))
        if "hosts" in parts:
            print_table(
                ["Hosts that made a run", "Seconds", "Open files", "Threads", "Peak MB"], [hosts(Path(name))]
            )


if __name__ == "__main__":
    main()
