"""Ten tries of the demo's campaign, with neighbours and without, and with the correction and without."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.common import answer, print_table
from benchmarks.neighbours import neighbours

SEEDS = range(100, 110)
HEADER = ["Neighbours", "`calibrate`", "`met`", "Runs", "Machine time, s", "Noise"]


def attempt(seed: int, calibrate: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "c.toml")).write_text(
            f"[system]\nuse = 'demo'\n[measure]\ncalibrate = {calibrate}"
        )
        status = answer("run", file, "--dir", Path(folder, "results"), "--seed", seed)
    status["seconds"] = sum(host["seconds"] for host in status["hosts"].values())
    print(seed, calibrate, status["state"], status["runs"], file=sys.stderr)
    return status


def rows() -> Iterator[list[object]]:
    """The figures are medians, with the lowest and the highest."""
    for are_there in (True, False):
        with neighbours(are_there):
            tries = [
                {calibrate: attempt(seed, calibrate) for calibrate in ("true", "false")} for seed in SEEDS
            ]
        for calibrate in ("true", "false"):
            ended = [both[calibrate] for both in tries]
            cells = []
            for field, form in {"runs": ".0f", "seconds": ".1f", "noise": ".1%"}.items():
                figures = [status[field] for status in ended]
                cells.append(
                    f"{statistics.median(figures):{form}} ({min(figures):{form}} to {max(figures):{form}})"
                )
            met = sum(status["state"] == "met" for status in ended)
            yield ["With" if are_there else "Without", f"`{calibrate}`", met, *cells]


if __name__ == "__main__":
    print_table(HEADER, rows())
