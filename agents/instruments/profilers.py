"""Finding the time that a command spends in each function itself, without those that it calls."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..protocol import Outcome, Step
from .callgrind import Callgrind, Costs
from .instrument import Instrument

_MOST_FUNCTIONS = 300
_SAMPLE = re.compile(r"^\s*(\d+)\s+[0-9a-f]+ (.*) \((.*)\)$", re.MULTILINE)
_NO_PROFILER = "no profiler works on this host. Install perf or valgrind. On Debian: apt install linux-perf"
# Any Python that the command starts imports this. A built-in's time counts for the function that calls it.
_SITECUSTOMIZE = """
import atexit, cProfile, json, os, time

def save():
    profile.disable()
    codes = [(row.code, row.inlinetime) for row in profile.getstats() if hasattr(row.code, "co_name")]
    rows = [(getattr(code, "co_qualname", code.co_name), code.co_filename, own) for code, own in codes]
    with open(os.path.join(os.path.dirname(__file__), "%d.json" % os.getpid()), "w") as file:
        json.dump({"cpu": time.process_time(), "rows": rows}, file)

profile = cProfile.Profile(builtins=False)
atexit.register(save)
profile.enable()
"""


class PythonProfiler(Instrument[tuple[float, Costs]]):
    """cProfile, which every Python has. It also gives the CPU time of the processes that it has seen."""

    def is_usable(self) -> bool:
        return True

    def prefix(self, stem: Path) -> list[str]:
        return []

    def around(self, step: Step, output: Path) -> Step:
        (output / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        path = os.pathsep.join(
            filter(None, [str(output), step.env.get("PYTHONPATH", self.env.get("PYTHONPATH"))])
        )
        return replace(super().around(step, output), env={**step.env, "PYTHONPATH": path})

    def read(self, output: Path) -> tuple[float, Costs]:
        """A comprehension or a lambda counts for the function that it stands in."""
        cpu, costs = 0.0, Counter[tuple[str, str]]()
        for saved in (json.loads(path.read_text()) for path in output.glob("*.json")):
            cpu += saved["cpu"]
            for name, file, seconds in saved["rows"]:
                costs[re.sub(r"(\.<locals>|\.<\w+>)+$", "", name), os.path.basename(file)] += round(
                    seconds * 1e9
                )
        return cpu, costs


class Perf(Instrument[Costs]):
    """With the kernel's software clock, which needs no hardware counters. Its costs are nanoseconds."""

    def is_usable(self) -> bool:
        return self.output_of([*self._record(os.devnull), "true"]) is not None

    def prefix(self, stem: Path) -> list[str]:
        return self._record(f"{stem}.data")

    def read(self, output: Path) -> Costs:
        costs: Costs = Counter()
        for path in output.glob("*.data"):
            samples = self.output_of(
                ["perf", "script", "--force", f"--input={path}", "--fields=period,ip,sym,dso"]
            )
            for period, function, file in _SAMPLE.findall(samples or ""):
                costs[function, os.path.basename(file)] += int(period)
        return costs

    def _record(self, file: str) -> list[str]:
        flags = (
            "--quiet",
            "--no-buildid",
            "--no-buildid-cache",
            "--no-bpf-event",
            "--event=cpu-clock",
            "--freq=4000",
        )
        return ["perf", "record", *flags, f"--output={file}", "--"]


def profiled(env: Mapping[str, str], run: Callable[[Instrument[Any]], tuple[Outcome, Any]]) -> Outcome:
    """`run` makes a run under an instrument. Python's profile is taken if it has done most of the work."""
    outcome, found = run(PythonProfiler(env))
    if not outcome.worked:
        return outcome
    if found[0] >= outcome.metrics.get("cpu", outcome.metrics["time"]) / 2 and found[1]:
        return _with_profile(outcome, found[1], "s", 1e-9)
    for profiler, unit, scale in ((Perf(env), "s", 1e-9), (Callgrind(env), "instructions", 1)):
        if profiler.is_usable():
            outcome, costs = run(profiler)
            return _with_profile(outcome, costs, unit, scale) if outcome.worked else outcome
    return replace(outcome, profile={"missing": _NO_PROFILER})


def _with_profile(outcome: Outcome, costs: Costs, unit: str, scale: float) -> Outcome:
    functions = [[name, file, cost * scale] for (name, file), cost in costs.most_common(_MOST_FUNCTIONS)]
    return replace(outcome, profile={"unit": unit, "functions": functions})
