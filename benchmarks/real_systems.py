"""A real campaign on each built-in named, and its model's true error on 30 fresh configurations.

The peer is the simplest model there is: the median of the campaign's own measurements.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.common import answer, perfcamp, print_table, rows

FRESH = 30


def trial(name: str, folder: Path) -> list[object]:
    status = answer("run", name, "--dir", folder / "model")
    trained = rows("export", folder / "model")
    options = list(trained[0])[: list(trained[0]).index("time")]
    seen = {tuple(row[option] for option in options) for row in trained}

    fresh: list[dict[str, str]] = []
    limit = 0
    while len(fresh) < FRESH:
        limit += FRESH - len(fresh)
        audit = folder / "audit.toml"
        stop = f"rule = 'budget'\nmax_configurations = {limit}\nmax_time = '1d'"
        audit.write_text(f"[system]\nuse = '{name}'\n[learn]\nsampling = 'random'\n[stop]\n{stop}")
        perfcamp("run", audit, "--dir", folder / "audit", "--seed", 1)
        (folder / "audit.csv").write_text(perfcamp("export", folder / "audit"))
        fresh = [
            row
            for row in rows("predict", folder / "model", folder / "audit.csv")
            if row["status"] == "ok" and tuple(row[option] for option in options) not in seen
        ]
    constant = statistics.median(float(row["time"]) for row in trained if row["time"])
    true_error = statistics.mean(abs(float(row["predicted"]) / float(row["time"]) - 1) for row in fresh)
    constant_error = statistics.mean(abs(constant / float(row["time"]) - 1) for row in fresh)
    errors = (status["noise"], status["error"], status["error_bound"], true_error, constant_error)
    figures = ["none" if one is None else f"{one:.1%}" for one in errors]
    return [
        name,
        status["state"],
        status["measured"],
        status["failed"],
        f"{status['elapsed']:.0f} s",
        *figures,
    ]


def main() -> None:
    header = [
        "System",
        "State",
        "Measured",
        "Failed",
        "Time",
        "Noise",
        "Reported error",
        "Bound",
        "True error",
        "A constant's",
    ]
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            header, (trial(name, Path(folder, name)) for name in sys.argv[1:] or ["demo", "x264", "sqlite"])
        )


if __name__ == "__main__":
    main()
