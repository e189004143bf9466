"""The batch script that starts a worker."""

import math
import shlex
import sys
from pathlib import Path

from perfcamp.inventory.hosts.listing import SlurmSection
from perfcamp.orchestrator.clusters.environment import added_variables

CERTIFICATE, KEY = "certificate.pem", "key.pem"


def job_script(settings: SlurmSection, slots: int, address: str, keys: Path, logs: Path) -> str:
    """Its worker is named JOB@NODE, and takes the shell's place so that it cannot outlive its job."""
    directives = {
        "partition": settings.partition,
        "account": settings.account,
        "ntasks": 1,
        "cpus-per-task": settings.cores or slots,
        "mem": settings.memory and f"{math.ceil(settings.memory / 2**20)}M",
        "time": settings.walltime,
        "output": '"' + str(logs).replace("%", "%%") + '/%j.log"',
    }
    certificate, key = str(keys / CERTIFICATE), str(keys / KEY)
    worker = [
        *(settings.python or sys.executable, "-m", "distributed.cli.dask_worker", address),
        *("--nthreads", str(slots), "--no-nanny", "--death-timeout", "60", "--protocol", "tls"),
        *("--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key),
        *("--memory-limit", "0"),  # Slurm holds the job to its memory. Dask would only pause it.
        *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    ]
    lines = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH --{name}={value}" for name, value in directives.items() if value),
        *(f"#SBATCH {directive}" for directive in settings.directives),
        *(f"unset {shlex.quote(name)}" for name in added_variables()),
        *settings.prologue,
        "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
        f'exec {shlex.join(worker)} --name "$SLURM_JOB_ID@$SLURMD_NODENAME"',
    ]
    return "\n".join(lines) + "\n"
