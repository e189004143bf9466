from pathlib import Path

import pytest

from perfcamp.agents.process import cgroups
from tests.agents.jobs import started


@pytest.fixture
def agent():
    made = started()
    yield made
    made.close()
    assert not list(Path().glob("perfcamp-*"))


@pytest.fixture(params=["with cgroups if allowed", "without cgroups"])
def _either_way(request, monkeypatch):
    if request.param == "without cgroups":
        monkeypatch.setattr(cgroups, "own_group", lambda: None)
