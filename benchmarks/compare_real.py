"""`compare --revisions` on a C program in git: a planted regression, and no change at all."""

import json
import shutil
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.common import PERFCAMP, print_table
from benchmarks.release import ROOT
from benchmarks.repositories import commit

PLANTED_SEEDS, EQUAL_SEEDS = range(100, 105), range(100, 120)
_LINE = "            if (sync) memcpy(copy + start, data + start, block);\n"
_SLOWER = _LINE + "            if (sync && dedup) total += hash(copy + start, block);\n"


def repository(folder: Path) -> Path:
    """Its last commit hashes each block once more under `dedup and sync`. Returns the campaign file."""

    shutil.copytree(ROOT / "examples" / "checksum", folder)
    commit(folder, {}, "Sum up blocks")
    slower = (folder / "checksum.c").read_text().replace(_LINE, _SLOWER)
    commit(folder, {"checksum.c": slower}, "Check what was copied")
    return folder / "checksum.toml"


def compared(campaign: Path, old: str, seed: int) -> Any:
    command = [*PERFCAMP, "compare", str(campaign), "--revisions", old, "HEAD", "--seed", str(seed), "--json"]
    return json.loads(
        subprocess.run(command, cwd=campaign.parent.parent, capture_output=True, text=True).stdout
    )


def row(name: str, found: list[Any]) -> list[object]:
    verdicts = Counter(one["verdict"] for one in found)
    named = Counter(f"`{one['regions'][0]['where']}`" for one in found if one["verdict"] == "regressed")
    return [
        *(name, *(verdicts[one] for one in ("regressed", "undecided", "clean"))),
        ", ".join(f"{where} ({times})" for where, times in named.items()),
        *(f"{statistics.fmean(one[field] for one in found):.0f}" for field in ("runs", "elapsed")),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        campaign = repository(Path(folder, "checksum"))
        source = campaign.with_name("checksum.c")
        commit(campaign.parent, {source.name: source.read_text() + "/* A comment. */\n"})
        cases = {
            "The planted regression": ("HEAD~2", PLANTED_SEEDS),
            "A change to a comment": ("HEAD~", EQUAL_SEEDS),
        }
        print_table(
            [
                "Compared",
                "`regressed`",
                "`undecided`",
                "`clean`",
                "Worst region",
                "Mean runs",
                "Mean seconds",
            ],
            (
                row(name, [compared(campaign, old, seed) for seed in seeds])
                for name, (old, seeds) in cases.items()
            ),
        )


if __name__ == "__main__":
    main()
