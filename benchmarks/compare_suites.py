"""`compare --revisions` on real suites of 20 benchmarks: equal code, and one benchmark 30% slower.

The arguments, if any, are the tools to run. Equal code differs in a comment, so that it is measured.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import PERFCAMP, print_table
from benchmarks.repositories import commit

SEEDS, MOST_RUNS = range(100, 110), 40
SLOWER = 7  # the benchmark that gets 30% more work


class Suite(NamedTuple):
    """`source` is the program, with the factor of that benchmark's work to be filled in."""

    files: dict[str, str]
    source_name: str
    source: str
    slower: str  # the benchmark's full name


PYTEST = Suite(
    {
        "suite.toml": """
[system]
files = ["work.py", "test_speed.py"]
run = "{_python} -m pytest -q --benchmark-max-time=0.04 --benchmark-json=out.json"
env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1", PYTEST_PLUGINS = "pytest_benchmark.plugin" }
suite = "out.json"
""",
        "test_speed.py": """
import pytest
import work

@pytest.mark.parametrize("case", range(20))
def test_speed(benchmark, case):
    benchmark(work.run, case)
""",
    },
    "work.py",
    f"""
import json, re

KINDS = [
    lambda n: sum(i * i for i in range(n)),
    lambda n: sorted(str(i * 7919 % 1000) for i in range(n)),
    lambda n: json.loads(json.dumps([{{"id": i}} for i in range(n // 4)])),
    lambda n: re.findall("[0-9]+", "abc 123 " * n),
]

def run(case):
    return KINDS[case % 4](int((1000 + 100 * case) * (FACTOR if case == {SLOWER} else 1)))
""",
    f"test_speed.py::test_speed[{SLOWER}]",
)
GOOGLE = Suite(
    {
        "suite.toml": """
[system]
files = ["speed.cc"]
build = "c++ -O2 -o speed speed.cc -lbenchmark -lpthread"
run = '''./speed --benchmark_min_time=0.002 --benchmark_repetitions=9
    --benchmark_enable_random_interleaving=true --benchmark_format=json'''
suite = "stdout"
"""
    },
    "speed.cc",
    f"""
#include <benchmark/benchmark.h>
#include <cmath>
#include <string>

static int size_of(int n) {{ return (1000 + 100 * n) * (n == {SLOWER} ? FACTOR : 1); }}

static void BM_Hash(benchmark::State& state) {{
  for (auto _ : state) {{
    unsigned long hash = 5381;
    for (int i = size_of(state.range(0)); i; i--) hash = hash * 33 ^ i;
    benchmark::DoNotOptimize(hash);
  }}
}}
static void BM_Text(benchmark::State& state) {{
  for (auto _ : state) {{
    std::string text;
    for (int i = size_of(state.range(0)); i; i--) text += std::to_string(i % 100);
    benchmark::DoNotOptimize(text);
  }}
}}
BENCHMARK(BM_Text)->DenseRange(0, 9);
BENCHMARK(BM_Hash)->DenseRange(10, 19);
BENCHMARK_MAIN();
""",
    f"BM_Text/{SLOWER}",
)
SUITES = {"pytest-benchmark": PYTEST, "Google Benchmark": GOOGLE}


def repository(suite: Suite, folder: Path) -> Path:
    """It has the tags `old`, `equal` and `slower`. Returns the campaign file."""
    for tag, factor in {"old": "1.0", "equal": "1.00", "slower": "1.3"}.items():
        commit(folder, suite.files | {suite.source_name: suite.source.replace("FACTOR", factor)}, tag=tag)
    return folder / "suite.toml"


def compared(campaign: Path, new: str, seed: int) -> Any:
    flags = ["--revisions", "old", new, "--seed", str(seed), "--max-runs", str(MOST_RUNS), "--json"]
    done = subprocess.run(
        [*PERFCAMP, "compare", str(campaign), *flags], cwd=campaign.parent, capture_output=True
    )
    return json.loads(done.stdout)


def rows(tools: list[str]) -> Iterator[list[object]]:
    for tool in tools:
        with tempfile.TemporaryDirectory() as folder:
            campaign = repository(SUITES[tool], Path(folder))
            planted = f"benchmark == '{SUITES[tool].slower}'"
            for new in ("equal", "slower"):
                found = [compared(campaign, new, seed) for seed in SEEDS]
                named = [
                    [region["where"] for region in one["regions"] if region["is_worse"]] for one in found
                ]
                verdicts = [one["verdict"] for one in found]
                yield [
                    *(
                        tool,
                        new,
                        *map(verdicts.count, ("clean", "undecided", "regressed")),
                        named.count([planted]),
                    ),
                    *(
                        f"{statistics.fmean(one[field] for one in found):.0f}"
                        for field in ("runs", "elapsed")
                    ),
                ]


def main() -> None:
    header = [
        "Suite",
        "Code",
        "`clean`",
        "`undecided`",
        "`regressed`",
        "Named alone",
        "Mean runs",
        "Mean seconds",
    ]
    print_table(header, rows(sys.argv[1:] or list(SUITES)))


if __name__ == "__main__":
    main()
