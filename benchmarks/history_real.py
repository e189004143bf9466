"""`history --profile` on real programs in git, in C and in Python, with a slowdown under two options.

Each has 40 commits. A third of them change no shipped file, and two do not build.
"""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import PERFCAMP, print_table
from benchmarks.repositories import commit_many

SEEDS, COMMITS, PLANTED, BROKEN = range(100, 103), 40, 26, (20, 22)
WHERE, FUNCTION = "dedup and sync", "verify"
OPTIONS = """
[options]
dedup = { on = "1", off = "0" }
sync = { on = "1", off = "0" }
count = { on = "1", off = "0" }
size = { min = 60, max = 100 }
"""


class Program(NamedTuple):
    """`source` has CHECK where the planted commit adds `check`."""

    system: str
    name: str
    source: str
    check: str
    comment: str


PROGRAMS = {
    "C": Program(
        'files = ["store.c"]\nbuild = "cc -O1 -fno-inline -o store store.c"\n'
        'run = "./store {dedup} {sync} {count} {size}"',
        "store.c",
        """
#include <stdio.h>
#include <stdlib.h>
unsigned long digest(long n) { unsigned long h = 5381; while (n--) h = h * 33 ^ n; return h; }
unsigned long verify(long n) { unsigned long h = 1; while (n--) h = h * 31 ^ n; return h; }
int main(int count, char **words) {
    int dedup = atoi(words[1]), sync = atoi(words[2]);
    long n = atol(words[4]) * 100000;
    unsigned long total = digest(n + n / 4 * atoi(words[3]));
    CHECK
    printf("%lu %d\\n", total, dedup + sync);
}
""",
        "if (dedup && sync) total += verify(n / 2);",
        "/* {} */",
    ),
    "Python": Program(
        'files = ["store.py"]\nbuild = "{_python} -m compileall -q store.py"\n'
        'run = "{_python} store.py {dedup} {sync} {count} {size}"',
        "store.py",
        """
import sys

def digest(n):
    return sum(i * i % 7 for i in range(n))

def verify(n):
    return sum(i * i % 5 for i in range(n))

dedup, sync, count, size = map(int, sys.argv[1:])
n = size * 3000
total = digest(n + n // 4 * count)
CHECK
print(total)
""",
        "total += verify(n) if dedup and sync else 0",
        "# {}",
    ),
}


def repository(program: Program, folder: Path, commits: int = COMMITS, rest: str = "") -> list[str]:
    changes = []
    for number in range(commits + 1):
        source = program.source.replace(
            "CHECK", program.check if number >= PLANTED * commits // COMMITS else ""
        )
        source += program.comment.format(number) + ("\n)" if number in BROKEN else "\n")
        is_prose = number % 3 == 1 and number - 1 not in BROKEN and number != PLANTED * commits // COMMITS
        changes.append(
            {"README.md": str(number)} if is_prose and number not in BROKEN else {program.name: source}
        )
    changes[0]["store.toml"] = f"{OPTIONS}[system]\n{program.system}\n{rest}"
    return commit_many(folder, changes)


def rows() -> Iterator[list[object]]:
    for language, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            hashes, found = repository(program, Path(folder)), []
            for seed in map(str, SEEDS):
                arguments = [
                    "history",
                    "store.toml",
                    f"{hashes[0]}..HEAD",
                    "--profile",
                    "--seed",
                    seed,
                    "--dir",
                    seed,
                    "--json",
                ]
                found.append(
                    json.loads(
                        subprocess.run([*PERFCAMP, *arguments], cwd=folder, capture_output=True).stdout
                    )
                )
        changes = [change for one in found for change in one["changes"]]
        at_commit = [
            change for change in changes if (change["commit"], change["commits"]) == (hashes[PLANTED], 1)
        ]
        named = [change for change in at_commit if change["where"] == WHERE]
        functions = [change["functions"][0]["name"] for change in named if change["functions"]]
        yield [
            *(
                language,
                len(SEEDS),
                len(at_commit),
                len(named),
                functions.count(FUNCTION),
                len(changes) - len(named),
            ),
            *(
                f"{statistics.fmean(one[field] for one in found):.0f}"
                for field in ("runs", "commits", "elapsed")
            ),
        ]


def main() -> None:
    header = [
        "Program",
        "Histories",
        "Commit named",
        "And its condition",
        "And its function",
        "Other findings",
    ]
    print_table([*header, "Mean runs", "Commits measured", "Seconds"], rows())


if __name__ == "__main__":
    main()
