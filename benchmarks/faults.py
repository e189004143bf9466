"""Three campaigns on four SSH hosts, each through faults of six kinds in random order. It takes root.

The runs of one are on a single host, those of one have a service apart, and those of one span up to three
nodes. Name any of `single`, `service` and `nodes` to run only those.

Every run prints a number of its own, so a result that was stored twice would show.
"""

import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import PERFCAMP, answer, print_table, stored
from benchmarks.testbed import Host, Testbed, full_disk, other_python
from perfcamp.orchestrator.store.reader import StoreReader

REPEATS, DEADLINE = 2, 120
LEASE_SECONDS = 8.0
COUNTS = {
    "agent killed": 26,
    "sshd killed": 22,
    "partition": 8,
    "host's disk full": 16,
    "store's disk full": 10,
    "orchestrator killed": 18,
}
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
}

Run = tuple[int, str, str, str, float | None]  # its configuration, purpose, status, hosts and serial number


class Trial:
    """A running campaign, the faults that are injected into it, and the count of what they cost."""

    def __init__(self, bed: Testbed, hosts: int, lease: float = LEASE_SECONDS, runs: str = "single") -> None:
        self._work, self._system = RUNS[runs]
        self._bed, self._lease, self._rng = bed, lease, random.Random(0)
        jump = bed.add("jump", namespace=True)
        self._hosts = [
            bed.add(f"node{n}", True, jump if n == 1 else None, other_python() if n == 2 else None)
            for n in range(hosts)
        ]
        bed.join(*self._hosts)
        self._disk = bed.small_disk(bed.folder / "store")
        self._folder, self._file = self._disk / "results", bed.folder / "c.toml"
        self._cut: dict[Host, threading.Timer] = {}
        self._seen: set[Run] = set()
        self.made: Counter[str] = Counter()
        self.tracebacks = 0
        self._start(10**6)
        bed.callback(self._abandon)

    def inject(self, kind: str) -> None:
        """On a host that is at work."""
        self._await(
            lambda: (
                sum(timer.is_alive() for timer in self._cut.values()) < len(self._hosts) - 2
                or kind != "partition"
            )
        )
        host = self._rng.choice(
            [one for one in self._hosts if not (one in self._cut and self._cut[one].is_alive())]
        )
        self._await_results(host)
        time.sleep(self._rng.uniform(0, 0.3))
        self._seen.update(self._runs())
        if kind == "agent killed":
            assert host.kill_agent()
        elif kind == "sshd killed":
            host.kill_sshd()
            time.sleep(1)
            host.start()
        elif kind == "partition":
            host.set_cable(False)
            self._cut[host] = threading.Timer(2 * self._lease, host.set_cable, [True])
            self._cut[host].start()
        elif kind == "host's disk full":
            with full_disk(host.disk):
                self._await(lambda: self._state(host) == "down")
        elif kind == "store's disk full":
            with full_disk(self._disk):
                assert self._end() == 1
            self._start(10**6)
        else:
            self._process.kill()
            self._end()
            self._start(10**6)
        self.made[kind] += 1

    def finish(self) -> dict[str, float]:
        for timer in self._cut.values():
            timer.join()
        for host in self._hosts:
            self._await_results(host)
        self._process.terminate()
        self._end()
        self._start(len({run[0] for run in self._runs()}) + 100)
        code, ended = self._end(), time.monotonic()
        while (
            left := sum(len(host.processes()) for host in self._bed.hosts.values())
        ) and time.monotonic() < ended + 60:
            time.sleep(0.05)
        for process in (one for host in self._bed.hosts.values() for one in host.processes()):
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
            command = [*PERFCAMP, "run", str(self._file), "--dir", str(self._folder), *self._bed.flags]
            command += ["--lease", f"{self._lease}s"]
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
        for timer in self._cut.values():
            timer.cancel()

    def _runs(self) -> list[Run]:
        def read(store: StoreReader) -> list[Run]:
            runs = store.outcomes()
            return [
                (n, purpose, one.status, f"{one.host},{one.other_hosts}", one.metrics.get("serial"))
                for n, purpose, one in runs
            ]

        return stored(self._folder, read, [])

    def _state(self, host: Host) -> object:
        return stored(self._folder, lambda store: store.status().hosts.get(host.name, {}).get("state"), None)

    def _await_results(self, host: Host) -> None:
        def worked() -> int:
            return sum(run[2] == "ok" and host.name in run[3].split(",") for run in self._runs())

        before = worked()
        self._await(lambda: worked() > before + 1)

    def _await(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + DEADLINE
        while not condition():
            if time.monotonic() > deadline or self._process.poll() is not None:
                raise RuntimeError(
                    "the campaign did not go on:\n" + (self._bed.folder / "output").read_text()[-3000:]
                )
            time.sleep(0.1)


def figures_of(runs: str) -> dict[str, float]:
    kinds = list(Counter(COUNTS).elements())
    random.Random(runs).shuffle(kinds)
    with tempfile.TemporaryDirectory() as folder, Testbed(Path(folder)) as bed:
        trial = Trial(bed, 4, runs=runs)
        for number, kind in enumerate(kinds, 1):
            print(runs, number, kind, file=sys.stderr, flush=True)
            trial.inject(kind)
        return trial.finish()


def main() -> None:
    for runs in sys.argv[1:] or RUNS:
        print_table([runs, ""], figures_of(runs).items())


if __name__ == "__main__":
    main()
