"""Seeded campaigns on simulated hosts, which write down everything that perfcamp asks and answers.

`benchmarks.equivalence` runs this file under two versions of perfcamp, so it imports no other benchmark.
Arguments: a folder, a part (0 begins each campaign and 1 resumes it), and the seeds.
"""

import io
import json
import math
import os
import random
import re
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.learners.sampling.plan import sample
from perfcamp.orchestrator import cli
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.records import HostState, HostStatus, Job

RULES = ("confident", "validation", "budget", "search")


def true_time(values: dict[str, Any]) -> float:
    return float((10 + 20 * values["a"] + 40 * (values["c"] == "y")) * (1.3 + math.sin(values["n"] / 15)))


def command(*arguments: object) -> list[object]:
    """The exit code and the output of `perfcamp`, without the figures that depend on the clock."""
    sys.argv, output, code = ["perfcamp", *map(str, arguments)], io.StringIO(), None
    with redirect_stdout(output), redirect_stderr(io.StringIO()):
        try:
            cli.main()
        except SystemExit as ended:
            code = ended.code
    return [
        arguments,
        code,
        re.sub(r'"(elapsed|forecast_seconds)": [^,]+|\d:\d\d:\d\d', "", output.getvalue()),
    ]


class SimulatedCampaign:
    """A campaign whose settings, hosts and faults all follow from a seed."""

    def __init__(self, seed: int) -> None:
        rng = random.Random(seed)
        self.seed, self.rule = seed, RULES[seed % 4]
        self.imports, self.fails = seed // 4 % 2 == 0, seed % 3 != 2
        self.slots = rng.choice([1, 3, 8, 70] if seed // 4 % 2 else [1, 3, 4])
        self.hosts = rng.choice(["", "a", "abc"])
        self.measure = rng.choice(
            ["repeats = 1", "repeats = 2", "max_repeats = 6", "repeats = 2\nwarmup = 1"]
        )
        self.learn = rng.choice(
            ["", "", "sampling = 'random'\nlearner = 'decart'", "sampling = 'pair-wise'\nlearner = 'cart'"]
        )
        self.learn += "\nmode = 'search'" * (self.rule == "search")
        self.stop = rng.choice(["max_configurations = 45", "max_configurations = 90", "max_time = 150"])
        self.stop += f"\nerror = {rng.choice([0.05, 0.3])}"
        self.stop += f"\nrule = '{self.rule}'" * (self.rule != "search")
        self.largest, self.noise = rng.choice([6, 60, 60, 900]), rng.choice([0.01, 0.03, 0.3])
        self.widens, self.pause_after = rng.random() < 0.25, rng.randrange(8, 70)

    def play(self, part: int) -> list[object]:
        Path("c.toml").write_text(
            f"constraints = ['a => n > 1']\n[options]\nc = ['x', 'y']\na = [false, true]\n"
            f"n = {{ min = 1, max = {self.largest + 9 * (part and self.widens)} }}\n"
            f"[measure]\n{self.measure}\n[learn]\n{self.learn}\n[stop]\n{self.stop}"
        )
        trace: list[object] = []
        if self.imports and part == self.seed // 8 % 2:
            rows = sample(load_campaign("c.toml").space, n=20, seed=7)
            lines = (f"{one['n']},{one['a']},{one['c']},{3 * true_time(one)}" for one in rows)
            Path("old.csv").write_text("\n".join(["n,a,c,time", *lines]))
            trace.append(command("import", "c.perfcamp", "old.csv", "--json"))
        if part:
            trace += self._answers()
        with Campaign("c.toml", seed=self.seed, slots=self.slots) as campaign:
            trace += [campaign.notices, *self._measure(campaign, part)]
        trace += [asdict(campaign.status), *self._answers()]
        with suppress(FileNotFoundError):
            trace.append(Path("c.perfcamp/model.json").read_text())
        return trace

    def _answers(self) -> list[object]:
        flags = (["status"], ["status", "--json"], ["export"], ["export", "--output"], ["best", "--json"])
        return [command(name, "c.perfcamp", *rest) for name, *rest in flags]

    def _measure(self, campaign: Campaign, part: int) -> list[object]:
        rng, trace = random.Random(f"{self.seed}/{part}"), list[object]()
        out: list[Job] = []
        campaign.see_hosts(dict.fromkeys(self.hosts, HostStatus(HostState.READY, 1)))
        for told in range(10**6 if part else self.pause_after):
            while len(out) < self.slots and (job := campaign.ask()):
                out.append(job)
                trace.append([job.configuration, job.purpose, job.host, sorted(job.avoid), job.alone])
            trace.append(asdict(campaign.status))
            if not out or campaign.status.state != "running":
                break
            job = out.pop(rng.randrange(len(out)))
            usable = [one for one in self.hosts if one not in campaign.set_aside] or [""]
            host = job.host or rng.choice([one for one in usable if one not in job.avoid] or usable)
            status = self._status(job, host, rng)
            factor = (1.5 if host == "b" else 1) * (1.4 if host == "a" and part and told > 25 else 1)
            value = true_time(job.configuration) * factor * rng.lognormvariate(0, self.noise)
            started = 1_800_000_000 + 10**5 * part + told if host else None
            campaign.tell(job, value if status == "ok" else None, status, host=host, started=started)
            campaign.spend(1)
        return trace

    def _status(self, job: Job, host: str, rng: random.Random) -> str:
        values: dict[str, Any] = job.configuration
        if not self.fails:
            return "ok"
        if self.seed % 31 == 30:
            return "failed"
        if (values["a"] and values["n"] > 0.6 * self.largest) or (host == "c" and self.seed % 5 == 0):
            return "failed"
        return rng.choices(["ok", "lost", "timeout"], [96, 3, 1])[0]


def play_commands(seed: int, part: int) -> list[object]:
    """A replay through the command line, with a confirmation, a report and a study."""
    rng = random.Random(seed)
    rows = [{"n": n, "a": a, "c": c} for n in range(1, 31) for a in (0, 1) for c in "xy"]
    lines = (
        f"{one['n']},{one['a']},{one['c']},{true_time(one) if rng.random() > 0.1 else ''}" for one in rows
    )
    Path("t.csv").write_text("\n".join(["n,a,c,time", *lines]))
    Path("c.toml").write_text(
        "[system]\nreplay = 't.csv'\n[baseline]\nn = 3\na = 1\nc = 'x'\n"
        f"[stop]\nerror = 0.02\nmax_configurations = {20 + 15 * part}"
    )
    reading = [
        ["export", "c.perfcamp", "--output"],
        ["status", "c.perfcamp", "--json"],
        ["explain", "c.perfcamp"],
        ["predict", "c.perfcamp/model.json", "t.csv"],
        ["report", "c.perfcamp"],
    ]
    trace: list[object] = [command(*one) for one in reading * part]
    trace += [re.sub(r"\d:\d\d:\d\d", "", Path("c.html").read_text())] if part else []
    trace.append(command("run", "c.toml", "--seed", seed, "--json"))
    trace.append(command("best", "c.perfcamp", "--confirm", "-n", 8, *["--json"] * part))
    trace += [command(*one) for one in reading]
    return [*trace, re.sub(r"\d:\d\d:\d\d", "", Path("c.html").read_text())]


def main() -> None:
    warnings.simplefilter("ignore")
    root, part = Path(sys.argv[1]).absolute(), int(sys.argv[2])
    for seed in map(int, sys.argv[3:]):
        (folder := root / str(seed)).mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        trace = play_commands(-seed, part) if seed < 0 else SimulatedCampaign(seed).play(part)
        text = re.sub(r"/[\w/.-]*/t\.csv", "t.csv", json.dumps(trace, sort_keys=True))
        Path(f"trace-{part}.json").write_text(text)


if __name__ == "__main__":
    main()
