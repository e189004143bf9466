"""Ten tries of what `make demo` does, on the seed that it uses."""

import tempfile
import time
from pathlib import Path

from benchmarks.common import answer, perfcamp, print_table

TRIES = 10


def attempt(number: int, folder: Path) -> list[object]:
    started = time.perf_counter()
    status = answer("run", "demo", "--dir", folder)
    perfcamp("report", folder, "-o", folder / "demo.html")
    return [
        number,
        *(status[field] for field in ("state", "measured", "runs")),
        *("none" if status[field] is None else f"{status[field]:.1%}" for field in ("noise", "error_bound")),
        f"{time.perf_counter() - started:.0f} s",
    ]


def main() -> None:
    header = ["Try", "State", "Measured", "Runs", "Noise", "Bound", "Time, with the report"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, (attempt(number, Path(folder, str(number))) for number in range(1, TRIES + 1)))


if __name__ == "__main__":
    main()
