"""What the correction for the state of the cores does to real programs: to their noise, and to their ratios.

The argument `noise` or `bias` runs only that part.

Noise is the deviation of the logarithm of `time`. Raw and corrected figures are of the same runs, from which
the correction was also learned. What is left comes from states of the host that last for seconds and that the
probe does not feel as the program does, such as another tenant's use of memory or of the disk.

For the bias, each run has a twin with the neighbours suspended and no probe, and the twins' geometric mean is
the truth. A program's bias is the distance of its runs' geometric mean from that truth, less the median
distance of all programs.
"""

import math
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.common import answer, print_table, rows
from benchmarks.neighbours import neighbours
from perfcamp.agents.agent import Agent
from perfcamp.agents.protocol import AgentSettings, Outcome, RunSpec, SetUp, Step
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.records import HostState, HostStatus

RUNS, BIAS_RUNS = 60, 300
NOISY = 0.1  # the raw deviation from which a program counts towards the median
SOURCE = Path(__file__).parent / "programs" / "kinds.c"

# In these commands, @ stands for the folder with their inputs.
PROGRAMS = {
    "awk": "awk -f @/sums.awk @/lines @/lines",
    "gcc": f"cc -O1 -c {SOURCE} -o kinds.o",
    "matmul, -O0": "@/plain multiply 12",
    "matmul, -O3": "@/vectors multiply 600",
    "Python": f"{sys.executable} -I -S @/count.py",
    "sort": "sort --parallel=1 -o sorted @/lines",
    "xz": "xz -c @/part",
    "pointer chase": "@/vectors chase 400000 16384",
    "half asleep": "@/plain doze 7 5000",
    "fsync": "@/vectors sync 250",
}
KINDS = {
    "One thread": "@/plain multiply 6",
    "Two threads": "@/plain threads 12 2",
    "Four threads": "@/plain threads 12 4",
    "Child processes": "sh -c '@/plain multiply 2; @/plain multiply 2; @/plain multiply 2'",
    "Half asleep": "@/plain doze 4 5000",
    "fsync": "@/vectors sync 120",
    "Vector instructions": "@/vectors multiply 300",
    "16 MB working set": "@/vectors chase 200000 16384",
}


def write_inputs(folder: Path) -> None:
    rng = random.Random(0)
    lines = "".join(f"{rng.randrange(10**6)} item{rng.randrange(3000)}\n" for _ in range(150_000))
    (folder / "lines").write_text(lines)
    (folder / "part").write_text(lines[:200_000])
    (folder / "sums.awk").write_text("{ sums[$2] += $1; total += length($0) } END { print total }")
    (folder / "count.py").write_text("texts = {}\nfor n in range(300_000): texts[n % 999] = str(n)")
    for name, flags in {"plain": ["-O0"], "vectors": ["-O3", "-march=native"]}.items():
        subprocess.run(["cc", *flags, "-pthread", SOURCE, "-o", folder / name], check=True)


def deviation(values: Sequence[float]) -> float:
    return statistics.stdev(map(math.log, values))


def repeated(command: str, folder: Path, calibrate: bool) -> list[dict[str, str]]:
    """The runs of a campaign that repeats one command."""
    campaign = folder / "c.toml"
    campaign.write_text(
        f"[options]\nn = [1]\n[system]\nrun = '{command.replace('@', str(folder))}'\n"
        "env = { N = '{n}' }\n"
        f"[measure]\nrepeats = {RUNS}\ncalibrate = {str(calibrate).lower()}"
    )
    answer("run", campaign, "--dir", results := tempfile.mkdtemp(dir=folder))
    return rows("export", results, "--runs")


def noise_rows(folder: Path) -> Iterator[list[object]]:
    ratios = []
    for name, command in PROGRAMS.items():
        without = deviation([float(run["time"]) for run in repeated(command, folder, calibrate=False)])
        runs = repeated(command, folder, calibrate=True)
        raw = deviation([float(run["time"]) for run in runs])
        corrected = deviation([float(run["time"]) / float(run["_factor"]) for run in runs])
        if raw > NOISY:
            ratios.append(corrected / raw)
        yield [name, *(f"{figure:.1%}" for figure in (without, raw, corrected)), f"{corrected / raw:.2f}"]
    median = f"{statistics.median(ratios):.2f}" if ratios else "none"
    yield [f"Median of the {len(ratios)} over {NOISY:.0%}", "", "", "", median]


def bias_rows(folder: Path) -> Iterator[list[object]]:
    """Each run of a campaign with neighbours lies next to one without them and without the probe."""
    names, rng = list(KINDS), random.Random(0)
    file = folder / "kinds.toml"
    file.write_text(f"[options]\nkind = {names}\n[measure]\nrepeats = {BIAS_RUNS}")
    raw, corrected, alone = ({name: list[float]() for name in names} for _ in range(3))
    with (
        closing(Agent(AgentSettings(workdir=str(folder)))) as agent,
        Campaign(file, folder / "kinds") as campaign,
        neighbours() as allow,
    ):
        agent.set_up(SetUp(Step(), 0))
        campaign.see_hosts({"host": HostStatus(HostState.READY, 1)})

        def run(name: str, is_shared: bool) -> Outcome:
            allow(is_shared)
            command = shlex.split(KINDS[name].replace("@", str(folder)))
            outcome = agent.run(RunSpec(Step([command]), probes=is_shared))
            (raw if is_shared else alone)[name].append(math.log(outcome.metrics["time"]))
            return outcome

        while turn := list(iter(campaign.ask, None)):  # a job of each program
            for job in rng.sample(turn, len(turn)):
                name = str(job.configuration["kind"])
                shared = {is_shared: run(name, is_shared) for is_shared in rng.sample([False, True], 2)}[True]
                campaign.tell(job, shared.metrics["time"], host="host", cores=shared.cores)
    for row in rows("export", folder / "kinds", "--runs"):
        corrected[row["kind"]].append(math.log(float(row["time"]) / float(row["_factor"])))
    truth = {name: statistics.fmean(alone[name]) for name in names}
    shifts = [
        {name: statistics.fmean(runs[name]) - truth[name] for name in names} for runs in (raw, corrected)
    ]
    for name in names:
        biases = (shift[name] - statistics.median(shift.values()) for shift in shifts)
        error = statistics.stdev(alone[name]) / math.sqrt(len(alone[name]))
        yield [
            name,
            f"{1000 * math.exp(truth[name]):.0f} ± {error:.1%}",
            *(f"{bias:+.1%}" for bias in biases),
        ]
    yield ["All, as the median", "", *(f"{statistics.median(shift.values()):+.1%}" for shift in shifts)]


def main() -> None:
    parts = sys.argv[1:] or ["noise", "bias"]
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        for are_there in (False, True) if "noise" in parts else ():
            print("\nWith neighbours" if are_there else "\nWithout neighbours")
            with neighbours(are_there):
                header = ["Program", "`calibrate = false`", "Raw", "Corrected", "Corrected over raw"]
                print_table(header, noise_rows(folder))
        if "bias" in parts:
            print_table(["Program", "Alone, ms", "Bias, raw", "Bias, corrected"], bias_rows(folder))


if __name__ == "__main__":
    main()
