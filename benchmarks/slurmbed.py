"""A real Slurm of some nodes, all on this machine's loopback. It takes root. The tests use it too."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from perfcamp.agents.ports import unused_port

TOOLS = ("munged", "slurmctld", "slurmd", "sbatch")
_NAMING = 'hostname "$0"; mount --bind "$1/hosts" /etc/hosts; shift; exec "$@"'
_SETTINGS = """
ClusterName=test
SlurmctldHost={machine}(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/{binding}
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ReturnToService=2
MinJobAge=3600
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
{nodes}
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=ALL MaxTime=2
"""


@contextmanager
def slurm(folder: Path, nodes: int, threads: int = 1, is_apart: bool = False) -> Iterator[Path]:
    """Gives the file for SLURM_CONF. Each node has two cores of so many threads.

    With `is_apart`, each node has its own host name, and Slurm binds tasks to CPUs.
    """
    (folder / "key").write_bytes(os.urandom(128))
    (folder / "key").chmod(0o600)
    machine, names = socket.gethostname().split(".")[0], [f"node{number}" for number in range(nodes)]
    lines = (
        f"NodeName={name} NodeHostname={machine} NodeAddr=127.0.0.1 Port={unused_port()} "
        f"Sockets=1 CoresPerSocket=2 ThreadsPerCore={threads}"
        for name in names
    )
    settings = folder / "slurm.conf"
    settings.write_text(
        _SETTINGS.format(
            machine=machine,
            port=unused_port(),
            folder=folder,
            binding="affinity" if is_apart else "none",
            nodes="\n".join(lines),
        )
    )
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "hosts").write_text(f"127.0.0.1 localhost {machine} {' '.join(names)}\n")
    env = {**os.environ, "SLURM_CONF": str(settings)}
    with ExitStack() as stack:

        def start(*words: str) -> None:
            quiet = subprocess.DEVNULL
            stack.callback(
                stack.enter_context(subprocess.Popen(words, env=env, stdout=quiet, stderr=quiet)).terminate
            )

        files = (f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed"))
        start("munged", "-F", "-f", f"--socket={folder}/munge", *files)
        await_start((folder / "munge").exists)
        start("slurmctld", "-D")
        for name in names:
            naming = (
                ["unshare", "--uts", "--mount", "sh", "-c", _NAMING, name, str(folder)] if is_apart else []
            )
            start(*naming, "slurmd", "-D", "-N", name)
        idle = ["sinfo", "-h", "-N", "-pmain", "-o%t"]
        await_start(
            lambda: subprocess.run(idle, env=env, capture_output=True).stdout.split() == [b"idle"] * nodes
        )
        yield settings


def await_start(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("the batch system did not start")
        time.sleep(0.1)
