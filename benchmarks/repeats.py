"""`repeats = "auto"` beside fixed counts, on 300 configurations of which a quarter are noisy.

The runs are drawn, so that the truth is known: 1% noise, or 8%, and one run in fifty takes twice as long.
"""

import random
import statistics
import tempfile
from pathlib import Path

from benchmarks.common import print_table, rows
from perfcamp.orchestrator.campaign import Campaign

PRECISION, COUNT = 0.025, 300


def trial(repeats: object) -> list[object]:
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        measure = (
            f"[measure]\nrepeats = {repeats!r}\nprecision = {PRECISION}\n[learn]\nlearner = "
            f"'cart'\nsampling = 'all'"
        )
        Path(folder, "c.toml").write_text(
            f"[options]\nn = {{ min = 1, max = {COUNT} }}\n{measure}\n[stop]\nrule = 'budget'"
        )
        with Campaign(Path(folder, "c.toml"), folder) as campaign:
            while job := campaign.ask():
                noise = 0.01 if int(job.configuration["n"] or 0) % 4 else 0.08
                campaign.tell(job, rng.lognormvariate(0, noise) * (2 if rng.random() < 0.02 else 1))
        errors = [(int(row["n"]) % 4 == 0, abs(float(row["time"]) - 1)) for row in rows("export", folder)]
    quiet, noisy = (statistics.fmean(error for kind, error in errors if kind == one) for one in (False, True))
    overall = statistics.fmean(error for _, error in errors)
    return [repeats, campaign.status.runs, f"{quiet:.2%}", f"{noisy:.2%}", f"{overall:.2%}"]


def main() -> None:
    header = ["Repeats", "Runs", "Error of the quiet", "Of the noisy", "Of all"]
    print_table(header, map(trial, ["auto", 3, 5, 7, 9, 11, 13]))


if __name__ == "__main__":
    main()
