"""Six campaigns, through 1,000 faults of several kinds in random order. It takes root.

Three are on four SSH hosts: the runs of one are on a single host, those of one have a service apart, and
those of one span up to three nodes. Two use `srun` in Slurm jobs, of two nodes and of one, and one has Grid
Engine jobs with a short walltime. Name any of `single`, `service`, `nodes`, `slurm`, `srun` and `sge` to run
only those.

Every run prints a number of its own, so a result that was stored twice would show.
"""

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.common import PERFCAMP, answer, print_table, processes_with, stored
from benchmarks.sgebed import grid_engine
from benchmarks.slurmbed import slurm
from benchmarks.testbed import Testbed, full_disk, other_python
from perfcamp.orchestrator.store.reader import StoreReader

# A full disk goes unnoticed until the store has used up the log that it has, which can take minutes.
REPEATS, DEADLINE = 2, 400
LEASE_SECONDS = 8.0
_MARK = "PERFCAMP_FAULTS"
# Of each hundred faults, and how many hundreds each campaign gets.
_ANYWHERE = {"store's disk full": 10, "orchestrator killed": 18}
COUNTS = {"agent killed": 26, "sshd killed": 22, "partition": 8, "host's disk full": 16, **_ANYWHERE}
BATCH_COUNTS = {"job cancelled": 30, "worker killed": 30, "job suspended": 12, **_ANYWHERE}
HUNDREDS = {"single": 3, "service": 2, "nodes": 1, "slurm": 1, "srun": 1, "sge": 2}
CAMPAIGN = """
[options]
n = {{ min = 1, max = 999999 }}
flag = ["a", "b", "c"]
ranks = [1, 2, 3]
[system]
shell = true
build = "sleep 0.1; echo {{flag}} > product"
run = '''set -e; (setsid sleep 1000 &); cp product copy; {work}
         echo {{n}} {{ranks}} serial $(od -An -N4 -tu4 /dev/urandom)'''
{system}
[metrics.serial]
pattern = 'serial (\\d+)'
[measure]
repeats = {repeats}
[learn]
metric = "time"
sampling = "random"
[stop]
rule = "budget"
max_configurations = {limit}
"""
_ADDRESS = "('{_service_host}', {_port})"
_CLIENT = f"import socket; socket.create_connection({_ADDRESS})"
_SERVER = f"import socket, time; s = socket.create_server({_ADDRESS}); time.sleep(1000)"
# What a run does, and further keys of [system].
RUNS = {
    "single": ("sleep 0.2", ""),
    "service": (
        f'sleep 0.1; {{_python}} -S -c "{_CLIENT}"; sleep 0.1',
        f"service_apart = true\nservice = '''(setsid sleep 1000 &); exec {{_python}} -S -c \"{_SERVER}\"'''",
    ),
    "nodes": (
        "for h in $(cat {_hostfile}); do ssh -n $h '(setsid sleep 1000 &); cp product too; sleep 0.05'; done",
        'nodes = "{ranks}"',
    ),
    "slurm": ("srun -N 2 -n 2 sleep 0.2", "nodes = 2"),
    "srun": ("srun -n 1 sleep 0.2", ""),
    "sge": ("sleep 0.2", ""),
}

Run = tuple[int, str, str, str, float | None]  # its configuration, purpose, status, hosts and serial number


class Trial(ABC):
    """A running campaign, the faults that are injected into it, and the count of what they cost."""

    def __init__(self, bed: Testbed, runs: str, flags: Sequence[object]) -> None:
        self._work, self._system = RUNS[runs]
        self._bed, self._flags, self._rng = bed, list(map(str, flags)), random.Random(0)
        self._disk = bed.small_disk(bed.folder / "store")
        self._folder, self._file = self._disk / "results", bed.folder / "c.toml"
        self._seen: set[Run] = set()
        self.made: Counter[str] = Counter()
        self.tracebacks = 0
        self._start(10**6)
        bed.callback(self._abandon)

    @abstractmethod
    def _target(self, kind: str) -> str:
        """The host that the next fault is for. Empty for any."""

    @abstractmethod
    def _strike(self, kind: str, target: str) -> None: ...

    @abstractmethod
    def _settle(self) -> None:
        """Waits until every fault is over, and the hosts work again."""

    @abstractmethod
    def _leftovers(self) -> list[psutil.Process]: ...

    def inject(self, kind: str) -> None:
        """On a host that is at work."""
        self._await_results(target := self._target(kind))
        time.sleep(self._rng.uniform(0, 0.3))
        self._seen.update(self._runs())
        if kind == "store's disk full":
            with full_disk(self._disk):
                assert self._end() == 1
            self._start(10**6)
        elif kind == "orchestrator killed":
            self._process.kill()
            self._end()
            self._start(10**6)
        else:
            self._strike(kind, target)
        self.made[kind] += 1

    def finish(self) -> dict[str, float]:
        self._settle()
        self._process.terminate()
        self._end()
        self._start(len({run[0] for run in self._runs()}) + 100)
        code, ended = self._end(), time.monotonic()
        while (left := len(self._leftovers())) and time.monotonic() < ended + 60:
            time.sleep(0.05)
        for process in self._leftovers():
            print("Left:", process.cmdline(), file=sys.stderr)
        waited, runs, status = time.monotonic() - ended, self._runs(), answer("status", self._folder)
        counts = Counter(run[0] for run in runs if run[1:3] == ("measure", "ok"))
        serials = Counter((run[0], run[4]) for run in runs if run[2] == "ok")
        return {
            "Faults": self.made.total(),
            "Exit code": code,
            "Runs stored": len(runs),
            "Runs cut short and made again": sum(run[2] != "ok" for run in runs),
            "Results lost": len(self._seen - set(runs)),
            "Results doubled": sum(n > REPEATS for n in counts.values()) + serials.total() - len(serials),
            "Configurations blamed": status["failed"],
            "Tracebacks": self.tracebacks,
            "Processes left": left,
            "Seconds until none was": round(waited, 1),
        }

    def _start(self, limit: int) -> None:
        self._file.write_text(
            CAMPAIGN.format(limit=limit, repeats=REPEATS, work=self._work, system=self._system)
        )
        with (self._bed.folder / "output").open("w") as output:
            command = [*PERFCAMP, "run", str(self._file), "--dir", str(self._folder), *self._flags]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)

    def _end(self) -> int:
        code = self._process.wait(DEADLINE)
        if "Traceback" in (output := (self._bed.folder / "output").read_text()):
            self.tracebacks += 1
            print(output, file=sys.stderr)
        return code

    def _abandon(self) -> None:
        self._process.kill()
        self._process.wait()

    def _runs(self) -> list[Run]:
        def read(store: StoreReader) -> list[Run]:
            runs = store.outcomes()
            return [
                (n, purpose, one.status, f"{one.host},{one.other_hosts}", one.metrics.get("serial"))
                for n, purpose, one in runs
            ]

        return stored(self._folder, read, [])

    def _hosts_now(self) -> dict[str, dict[str, Any]]:
        return stored(self._folder, lambda store: store.status().hosts, {})

    def _await_results(self, name: str) -> None:
        """Until two more runs have worked, and this host has had a part in any."""

        def progress() -> tuple[int, float]:
            hosts = self._hosts_now()
            worked = sum(host["runs"] - host["failed"] - host["lost"] for host in hosts.values())
            is_ready = hosts.get(name, {}).get("state") in ("ready", "serving")
            return worked, hosts[name]["seconds"] if is_ready else 0 if name else worked

        self._await(lambda: bool(progress()[1]))
        runs, seconds = progress()
        self._await(lambda: (now := progress())[0] > runs + 1 and now[1] > seconds)

    def _await(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + DEADLINE
        while not condition():
            if time.monotonic() > deadline or self._process.poll() is not None:
                raise RuntimeError(
                    "the campaign did not go on:\n" + (self._bed.folder / "output").read_text()[-3000:]
                )
            time.sleep(0.2)


class SshTrial(Trial):
    """One host is behind a jump host, and one has another Python."""

    def __init__(self, bed: Testbed, hosts: int, lease: float = LEASE_SECONDS, runs: str = "single") -> None:
        jump = bed.add("jump", namespace=True)
        self._hosts = {
            f"node{n}": bed.add(
                f"node{n}", True, jump if n == 1 else None, other_python() if n == 2 else None
            )
            for n in range(hosts)
        }
        bed.join(*self._hosts.values())
        self._lease, self._cut = lease, dict[str, threading.Timer]()
        super().__init__(bed, runs, [*bed.flags, "--lease", f"{lease}s"])

    def _target(self, kind: str) -> str:
        self._await(lambda: len(self._connected()) > 2 or kind != "partition")
        return self._rng.choice(self._connected())

    def _connected(self) -> list[str]:
        return [name for name in self._hosts if not (name in self._cut and self._cut[name].is_alive())]

    def _strike(self, kind: str, target: str) -> None:
        host = self._hosts[target]
        if kind == "agent killed":
            self._await(lambda: bool(host.kill_agent()))
        elif kind == "sshd killed":
            host.kill_sshd()
            time.sleep(1)
            host.start()
        elif kind == "partition":
            host.set_cable(False)
            self._cut[target] = timer = threading.Timer(2 * self._lease, host.set_cable, [True])
            timer.start()
            self._bed.callback(timer.cancel)
        else:
            with full_disk(host.disk):
                self._await(lambda: self._hosts_now().get(target, {}).get("state") == "down")

    def _settle(self) -> None:
        for timer in self._cut.values():
            timer.join()
        for name in self._hosts:
            self._await_results(name)

    def _leftovers(self) -> list[psutil.Process]:
        return [process for host in self._bed.hosts.values() for process in host.processes()]


class BatchTrial(Trial):
    """It sets this process's variables, so that the batch system's commands find it."""

    def __init__(self, bed: Testbed, runs: str) -> None:
        system = "sge" if runs == "sge" else "slurm"
        (root := bed.folder / system).mkdir()
        if system == "slurm":
            os.environ["SLURM_CONF"] = str(bed.enter_context(slurm(root, 2)))
            self._commands = ["scancel"], ["scontrol", "suspend"], ["scontrol", "resume"]
        else:
            os.environ.update(bed.enter_context(grid_engine(root)))
            self._commands = ["qdel"], ["qmod", "-sj"], ["qmod", "-usj"]
        settings = f"jobs = 2\nlisten = '127.0.0.1'\nworkdir = '{root}'\nprologue = ['export {_MARK}={root}']"
        (root / "hosts.toml").write_text(f"[{system}]\n{settings}\nwalltime = '40s'")
        self._mark = str(root)
        super().__init__(bed, runs, ["--hosts", root / "hosts.toml"])

    def _target(self, kind: str) -> str:
        return ""

    def _strike(self, kind: str, target: str) -> None:
        self._await(lambda: self._has_struck(kind))

    def _has_struck(self, kind: str) -> bool:
        """A job may end by itself at any moment."""
        jobs = sorted({host["job"] for host in self._hosts_now().values() if host.get("job")})
        cancel, suspend, resume = self._commands
        with suppress(IndexError, psutil.Error, subprocess.CalledProcessError):
            job = self._rng.choice(jobs)
            if kind == "worker killed":
                workers = (one for one in self._leftovers() if one.cmdline()[-1].startswith(f"{job}@"))
                self._rng.choice(list(workers)).kill()
                return True
            subprocess.run(
                [*(cancel if kind == "job cancelled" else suspend), job], capture_output=True, check=True
            )
            if kind == "job suspended":
                time.sleep(3)
                subprocess.run([*resume, job], capture_output=True)
            return True
        return False

    def _settle(self) -> None:
        self._await_results("")

    def _leftovers(self) -> list[psutil.Process]:
        return processes_with(_MARK, self._mark)


def figures_of(runs: str) -> dict[str, float]:
    is_batch = runs in ("slurm", "srun", "sge")
    counts = BATCH_COUNTS if is_batch else COUNTS
    kinds = [kind for kind, count in counts.items() for _ in range(count * HUNDREDS[runs])]
    time.sleep(2 * list(RUNS).index(runs))  # since two test beds that start at once may pick one network
    random.Random(runs).shuffle(kinds)
    with tempfile.TemporaryDirectory() as folder, Testbed(Path(folder)) as bed:
        trial = BatchTrial(bed, runs) if is_batch else SshTrial(bed, 4, runs=runs)
        for number, kind in enumerate(kinds, 1):
            print(runs, number, kind, file=sys.stderr, flush=True)
            trial.inject(kind)
        return trial.finish()


def main() -> None:
    """The campaigns run side by side. Nothing here is timed, and a busy machine only adds to the faults."""
    names = sys.argv[1:] or list(RUNS)
    with ProcessPoolExecutor(len(names)) as pool:
        for future in as_completed(futures := {pool.submit(figures_of, runs): runs for runs in names}):
            print_table(
                [futures[future], ""],
                [[repr(error), ""]] if (error := future.exception()) else future.result().items(),
            )


if __name__ == "__main__":
    main()
