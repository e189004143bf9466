"""What is installed from a wheel works away from the checkout."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests import support
from tests.support import ROOT, perfcamp_process, require_tools, write

pytestmark = pytest.mark.slow

answer = partial(support.answer, call=perfcamp_process)


def test_a_wheel_has_the_built_ins_the_agent_and_the_report(monkeypatch):
    require_tools("cc")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "site", ROOT], check=True
    )
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    where = subprocess.run(
        [sys.executable, "-c", "import inventory; print(inventory.__file__)"], capture_output=True
    )
    assert Path(where.stdout.decode()).is_relative_to(Path("site").absolute())
    stop = "[stop]\nrule = 'budget'\nmax_configurations = 3"
    assert answer("run", write("c.toml", f"[system]\nuse = 'multigrid'\n{stop}"))["measured"] == 3
    assert Path(answer("report", "c.perfcamp")["report"]).exists()
    assert answer("init")["files"] == ["campaign.toml"]
