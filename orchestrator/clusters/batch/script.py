"""The script that starts a worker on each node of a job."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from perfcamp.agents.site.job import NODE, NODES
from perfcamp.agents.site.lines import checked, in_login_shell
from perfcamp.inventory.hosts.listing import BatchSection, NodeSection
from perfcamp.orchestrator.clusters.batch.system import BatchSystem
from perfcamp.orchestrator.clusters.environment import added_variables

CERTIFICATE, KEY, SCRIPT = "certificate.pem", "key.pem", "job.sh"

_OF_A_JOB = re.compile(
    r"(PBS|SGE|JOB|PE)_\w+|N(SLOTS|HOSTS|QUEUES|CPUS)|HOSTNAME|TMP(DIR)?|QUEUE|REQ(UEST|NAME)"
)
# Without an argument it is the whole job. That ends at once if its campaign has gone, and as soon as a worker
# fails. A worker is named JOB@NODE, and takes its shell's place so that it cannot outlive the job.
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
  [ ! -e "$script.variables" ] || . "$script.variables"
  nodes=($(list_nodes))
  [ ${{#nodes[@]}} -gt 1 ] || exec bash "$script" work "${job}" "$nodes" "$nodes"
  for node in "${{nodes[@]}}"; do bash "$script" on "$node" & done
  for node in "${{nodes[@]}}"; do wait -n || exit; done;;
on)
  node=$2 handover=$script.${job}.$2
  set -- "${job}" "$node" "$(list_nodes | paste -sd,)"
  [ -n "$SLURM_JOB_ID" ] || [ "${{node%%.*}}" != "${{HOSTNAME%%.*}}" ] || exec bash "$script" work "$@"
  {before_launch}
  exec {launcher} /bin/bash "$script" launched "$@";;
launched)
  handover=$script.$2.$3 log={logs}/${{2%%.*}}.$3.log
  {after_launch}
  exec bash "$script" work "${{@:2}}";;
work)
  [ ! -d {folder} ] || cd {folder}
  unset SLURM_STEP_ID SLURM_STEPID {added}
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
    if isinstance(settings, BatchSection) and not system.exports_variables:
        _write_variables(keys / f"{SCRIPT}.variables")
    host, _, port = address.removeprefix("tls://").rpartition(":")
    reading = f". {shlex.quote(str(own))}"
    text = _TEXT.format(
        script=shlex.quote(str(keys / SCRIPT)),
        list_nodes=system.list_nodes,
        launcher=system.launcher,
        before_launch=system.before_launch,
        after_launch=system.after_launch,
        logs=shlex.quote(str(keys.parent)),
        folder=shlex.quote(str(Path.cwd())),
        job=system.job_variable,
        host=host.strip("[]"),
        port=port,
        added=shlex.join(filter(str.isidentifier, [*added_variables(), *system.unwanted])),
        node=NODE,
        nodes=NODES,
        start=in_login_shell(reading) if settings.prologue else reading,
    )
    (keys / SCRIPT).write_text(text, errors="surrogateescape")
    return keys / SCRIPT


def _write_variables(path: Path) -> None:
    """This process's, with exported functions such as `module`, but for those that a job has of its own."""
    env = {name: value for name, value in os.environ.items() if not _OF_A_JOB.fullmatch(name)}
    path.touch(0o600)
    with path.open("wb") as file:
        words = ["bash", "--norc", "-c", "unset PWD OLDPWD SHLVL; export -p; declare -xf"]
        subprocess.run(words, input=b"", stdout=file, env=env, check=True)
