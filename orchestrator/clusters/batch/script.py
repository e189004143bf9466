"""The script that starts a worker on each node of a job."""

import shlex
import sys
from pathlib import Path

from perfcamp.agents.site.job import NODE, NODES
from perfcamp.agents.site.lines import checked, in_login_shell
from perfcamp.inventory.hosts.listing import NodeSection
from perfcamp.orchestrator.clusters.batch.system import BatchSystem
from perfcamp.orchestrator.clusters.environment import added_variables

CERTIFICATE, KEY, SCRIPT = "certificate.pem", "key.pem", "job.sh"

# Without an argument it is the whole job. That ends at once if its campaign has gone, and as soon as a worker
# fails. A worker is named JOB@NODE, and takes its shell's place so that it cannot outlive the job.
# What `srun` tells a worker of its own step would mislead the runs, so they get the job's variables back.
_TEXT = """\
#!/usr/bin/env bash
script={script}
list_nodes() {{ {{ {list_nodes}; }} | awk '!seen[$0]++'; }}
case $1 in
nodes)
  list_nodes;;
"")
  (: <> /dev/tcp/{host}/{port}) 2> /dev/null ||
    {{ echo "Nothing listens at {host}, port {port}." >&2; exit 1; }}
  nodes=($(list_nodes))
  [ ${{#nodes[@]}} -gt 1 ] || exec bash "$script" work "${job}" "$nodes" "$nodes"
  for node in "${{nodes[@]}}"; do bash "$script" on "$node" & done
  for node in "${{nodes[@]}}"; do wait -n || exit; done;;
on)
  node=$2
  set -- bash "$script" work "${job}" "$node" "$(list_nodes | paste -sd,)"
  [ -n "$SLURM_JOB_ID" ] || [ "${{node%%.*}}" != "${{HOSTNAME%%.*}}" ] || exec "$@"
  [ -z "$SLURM_JOB_ID" ] || export PERFCAMP_SLURM=$(declare -p ${{!SLURM_@}})
  exec {launcher} "$@";;
work)
  [ -z "$PERFCAMP_SLURM" ] || {{ unset ${{!SLURM_@}} ${{!PMI_@}} ${{!PMIX_@}}; eval "$PERFCAMP_SLURM"; }}
  unset PERFCAMP_SLURM SLURM_STEP_ID SLURM_STEPID {added}
  export PERFCAMP_WORKER=${{2%%.*}}@$3 {node}=$3 {nodes}=${{4//,/ }}
  {start};;
esac
"""


def write_scripts(system: BatchSystem, settings: NodeSection, slots: int, address: str, keys: Path) -> Path:
    """Into the folder that has the key. Returns the job's script."""
    certificate, key = str(keys / CERTIFICATE), str(keys / KEY)
    worker = [
        *(settings.python or sys.executable, "-m", "distributed.cli.dask_worker", address),
        *("--nthreads", str(slots), "--no-nanny", "--death-timeout", "60", "--protocol", "tls"),
        *("--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key),
        *("--memory-limit", "0"),  # the batch system holds the job to its memory. Dask would only pause it.
        *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    ]
    lines = [
        "_perfcamp_worker=$PERFCAMP_WORKER; unset PERFCAMP_WORKER",
        checked(settings.prologue),
        "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]' DASK_LOGGING__DISTRIBUTED=warning",
        f'exec {shlex.join(worker)} --name "$_perfcamp_worker"',
    ]
    (own := keys / "worker.sh").write_text("\n".join(lines) + "\n", errors="surrogateescape")
    host, _, port = address.removeprefix("tls://").rpartition(":")
    text = _TEXT.format(
        script=shlex.quote(str(keys / SCRIPT)),
        list_nodes=system.list_nodes,
        launcher=system.launcher,
        job=system.job_variable,
        host=host.strip("[]"),
        port=port,
        added=shlex.join(filter(str.isidentifier, [*added_variables(), *system.unwanted])),
        node=NODE,
        nodes=NODES,
        start=in_login_shell(str(own)) if settings.prologue else f". {shlex.quote(str(own))}",
    )
    (keys / SCRIPT).write_text(text, errors="surrogateescape")
    return keys / SCRIPT
