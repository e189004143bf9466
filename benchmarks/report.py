"""The time and size of a report on 10,000 runs, from few configurations and from many."""

import math
import random
import tempfile
from pathlib import Path

from benchmarks.common import measured, print_table
from perfcamp.orchestrator.campaign import Campaign

RUNS = 10_000
OPTIONS = "[options]\n" + "".join(
    f"n{n} = {{ min = 1, max = 30 }}\ns{n} = [false, true]\n" for n in range(10)
)


def trial(folder: Path, repeats: int) -> list[object]:
    stop = f"[stop]\nrule = 'budget'\nmax_configurations = {RUNS // repeats}"
    (folder / "c.toml").write_text(
        f"{OPTIONS}[measure]\nrepeats = {repeats}\n[learn]\nsampling = 'random'\n{stop}"
    )
    rng, results = random.Random(0), folder / str(repeats)
    with Campaign(folder / "c.toml", results, slots=RUNS // repeats) as campaign:
        while job := campaign.ask():
            values = [float(value or 0) for value in job.configuration.values()]
            cost = 20 + sum(value / (place + 1) for place, value in enumerate(values)) + values[0] * values[1]
            details = {
                "started": job.id,
                "machine": {"cpu": "none"},
                "host": "here",
                "stdout": "output\n" * 500,
            }
            campaign.tell(job, cost * math.exp(rng.gauss(0, 0.03)), **details)  # type: ignore[arg-type]
    seconds, _ = measured("report", results, "-o", folder / "report.html")
    megabytes = (folder / "report.html").stat().st_size / 1e6
    return [
        f"{campaign.status.runs:,}",
        f"{campaign.status.measured:,}",
        f"{seconds:.1f} s",
        f"{megabytes:.2f} MB",
    ]


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        print_table(
            ["Runs", "Configurations", "Time", "Size"], (trial(Path(folder), repeats) for repeats in (10, 1))
        )


if __name__ == "__main__":
    main()
