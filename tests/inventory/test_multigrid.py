import subprocess
from itertools import pairwise

import pytest

from benchmarks.solver import SMOOTHERS, compiled, solved
from tests.support import require_tools


@pytest.fixture(scope="module")
def solver(tmp_path_factory):
    require_tools("cc")
    return compiled(tmp_path_factory.mktemp("solver"))


@pytest.mark.parametrize("angles", ["50 70", "45 90", "80 15"])
def test_the_error_falls_fourfold_with_each_refinement(solver, angles):
    errors = [solved(solver, f"zebra F off 2 2 {angles}", levels)["error"] for levels in range(5, 9)]
    assert [coarse / fine for coarse, fine in pairwise(errors)] == pytest.approx([4] * 3, rel=0.03)


@pytest.mark.parametrize("smoother", SMOOTHERS)
@pytest.mark.parametrize("cycle", "VF")
def test_every_method_reaches_the_same_solution_at_a_rate_that_the_grid_does_not_change(
    solver, smoother, cycle
):
    coarse, fine = (solved(solver, f"{smoother} {cycle} on 2 2 50 70", levels) for levels in (7, 9))
    assert fine["convergence"] == pytest.approx(coarse["convergence"], abs=0.02)
    assert fine["convergence"] < 0.3
    assert coarse["error"] == pytest.approx(solved(solver, "line F off 4 4 50 70", 7)["error"], rel=1e-3)


@pytest.mark.parametrize("angles", ["85 90", "5 85", "90 5"])
def test_on_a_thin_triangle_only_the_line_smoothers_converge_well(solver, angles):
    jacobi, colours, line, zebra = (solved(solver, f"{one} V off 2 2 {angles}", 7) for one in SMOOTHERS)
    assert max(line["convergence"], zebra["convergence"]) < 0.15
    assert min(jacobi["convergence"], colours["convergence"]) > 0.8
    assert zebra["solution"] / zebra["iteration"] < 12 < 60 < colours["solution"] / colours["iteration"]


@pytest.mark.parametrize("words", ["", "sor V on 1 1 60 60", "line V on 0 0 60 60", "line V on 1 1 90 90"])
def test_arguments_that_make_no_sense_are_refused(solver, words):
    done = subprocess.run([solver, *words.split()], capture_output=True, text=True)
    assert (done.returncode, "usage" in done.stderr) == (2, True)
