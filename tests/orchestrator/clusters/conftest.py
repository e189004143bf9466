import os

import pytest

from benchmarks.testbed import SSHD, Testbed
from tests.support import eventually, require, require_tools


@pytest.fixture
def bed(tmp_path):
    """Fails a test that leaves a process or a scratch folder on a host."""
    require_tools(SSHD, "ssh-keygen")
    with Testbed(tmp_path / "bed") as made:
        yield made
        assert eventually(lambda: not any(host.processes() for host in made.hosts.values()), 10)
        assert not [path for host in made.hosts.values() for path in host.disk.glob("perfcamp-*")]


@pytest.fixture
def _root():
    require(os.geteuid() == 0, "root, to make network namespaces and start Slurm")
    require_tools("ip")
