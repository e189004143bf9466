"""Whether the work tree behaves exactly as another commit does. Use it to check a refactoring.

Arguments, both optional: the commit, and how many campaigns to simulate. Each campaign is stopped on its way
and resumed. The work tree makes it whole, and also resumes the half that the other commit has stored.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile, zip_longest
from pathlib import Path

from benchmarks import release

CAMPAIGNS, REPLAYS = 96, 4


def play(tree: Path, folder: Path, part: int, seeds: Sequence[int]) -> None:
    script = Path(__file__).with_name("scenarios.py")
    arguments = [sys.executable, script, folder, part, *seeds]
    subprocess.run(list(map(str, arguments)), env=release.environment(tree), check=True)


def compare(expected: Path, found: Path, seeds: Sequence[int]) -> Iterator[str]:
    """Each step that differs, from a little before the difference. Other runs end a trace's comparison."""
    for name in (f"{seed}/trace-{part}.json" for seed in seeds for part in (0, 1)):
        traces = (json.loads((folder / name).read_text()) for folder in (expected, found))
        for step, (theirs, ours) in enumerate(zip_longest(*traces)):
            if theirs == ours:
                continue
            before, now = str(theirs), str(ours)
            alike = takewhile(lambda pair: pair[0] == pair[1], zip(before, now, strict=False))
            start = max(len(list(alike)) - 100, 0)
            yield f"{found.name}/{name}, step {step}:\n- {before[start:]:.300}\n+ {now[start:]:.300}"
            if _is_job(theirs) or _is_job(ours):
                break


def _is_job(step: object) -> bool:
    return isinstance(step, list) and bool(step) and isinstance(step[0], dict)


def differences(commit: str, seeds: Sequence[int], folder: Path) -> list[str]:
    """A negative seed stands for a replay through the command line."""
    other, expected = release.unpack_to_import(commit, folder / "tree"), folder / "expected"
    play(other, expected, 0, seeds)
    shutil.copytree(expected, folder / "resumed")
    play(other, expected, 1, seeds)
    play(release.ROOT, folder / "resumed", 1, seeds)
    for part in (0, 1):
        play(release.ROOT, folder / "whole", part, seeds)
    return [line for name in ("whole", "resumed") for line in compare(expected, folder / name, seeds)]


def main() -> None:
    commit = sys.argv[1] if sys.argv[1:] else release.RELEASE
    seeds = range(-REPLAYS, int(sys.argv[2]) if sys.argv[2:] else CAMPAIGNS)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        halves = pool.map(lambda half: differences(commit, seeds[half::2], Path(folder, str(half))), (0, 1))
        found = [line for half in halves for line in half]
    print(*found, f"{len(seeds)} campaigns, {len(found)} steps that differ from those of {commit}", sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
