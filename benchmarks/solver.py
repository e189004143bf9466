"""That the multigrid solver is one: the order of its error, and how it converges.

The solver uses linear finite elements on a regularly refined triangle, discretized directly on each level.
Relaxation is a weight of 0.8 for Jacobi and 1.1 for the other smoothers. Its metric `iteration` is the
quickest of its cycles, and `convergence` is taken over the last three cycles before the problem is solved.
For `solution`, cycles beyond those that were made are reckoned from `convergence`.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import print_table
from perfcamp.inventory.systems import built_ins

SMOOTHERS = ("jacobi", "three-colour", "line", "zebra")


def compiled(folder: Path) -> Path:
    sources = built_ins()["multigrid"].parent.glob("*.c")
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-o", str(folder / "multigrid")]
    subprocess.run(["cc", *flags, *map(str, sources), "-lm"], check=True)
    return folder / "multigrid"


def solved(solver: Path, words: str, levels: int, cycles: int = 30) -> dict[str, float]:
    settings = {**os.environ, "LEVELS": str(levels), "CYCLES": str(cycles)}
    said = subprocess.run([solver, *words.split()], env=settings, capture_output=True, text=True, check=True)
    return {name: float(value) for name, value in map(str.split, said.stdout.splitlines())}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        solver, rows, before = compiled(Path(folder)), [], 0.0
        for levels in range(5, 11):
            found = [solved(solver, f"{smoother} V on 2 2 50 70", levels) for smoother in SMOOTHERS]
            error = found[-1]["error"]
            factors = (f"{one['convergence']:.3f}" for one in found)
            rows.append([levels, f"{error:.2e}", f"{before / error:.2f}" if before else "", *factors])
            before = error
        print_table(["Levels", "Largest error", "Falls by", *SMOOTHERS], rows)
        triangles = (
            [
                angles,
                *(f"{solved(solver, f'{one} V on 2 2 {angles}', 8)['convergence']:.3f}" for one in SMOOTHERS),
            ]
            for angles in ("60 60", "45 90", "85 85", "85 90")
        )
        print_table(["Angles", *SMOOTHERS], triangles)


if __name__ == "__main__":
    main()
