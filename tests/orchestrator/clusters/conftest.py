import os
from contextlib import ExitStack

import pytest

from benchmarks import slurmbed
from benchmarks.testbed import SSHD, Testbed
from tests.orchestrator.clusters.batch import queued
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


@pytest.fixture
def slurm(_root, tmp_path, monkeypatch):
    """Starts a Slurm when it is called. Fails a test that leaves a job."""
    require_tools(*slurmbed.TOOLS)
    with ExitStack() as stack:

        def start(nodes=2, **settings):
            monkeypatch.setenv(
                "SLURM_CONF", str(stack.enter_context(slurmbed.slurm(tmp_path, nodes, **settings)))
            )

        yield start
        assert eventually(lambda: not queued(), 40)


@pytest.fixture
def _slurm(slurm):
    slurm()
