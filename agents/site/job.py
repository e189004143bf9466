"""The batch job that an agent works in. A run sees it as if it had only the run's own nodes."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..process import cores

# The job's script sets these: the worker's own node, and all nodes with spaces between.
NODE, NODES = "PERFCAMP_NODE", "PERFCAMP_NODES"
RUN_MARK = "PERFCAMP_RUN"  # by which the tasks that `srun` starts for a run are found

# The variables that name a file with a line for each node or slot, and the line to write if it is missing.
_NODE_FILES = dict.fromkeys(("PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "LSB_DJOB_RANKFILE"), "{}") | {
    "PE_HOSTFILE": "{0} 1 all@{0} UNDEFINED",
    "LSB_AFFINITY_HOSTFILE": "",
}
# Without --overlap, a step would wait for the CPUs of another slot's step, and that wait would be timed.
_SRUN = """\
#!/bin/sh
{variables}
: > {tools}/used-"$PERFCAMP_RUN"
exec {srun} --overlap $PERFCAMP_SRUN_FLAGS "$@"
"""


@dataclass(frozen=True)
class BatchJob:
    """`tools` is a folder for the `srun` and the node files that a run finds in place of the job's."""

    node: str
    nodes: Sequence[str]
    tools: Path
    srun: str | None  # the real one, in a Slurm job

    @classmethod
    def of(cls, env: Mapping[str, str], scratch: Path) -> "BatchJob | None":
        if NODE not in env:
            return None
        srun = shutil.which("srun", path=env.get("PATH")) if "SLURM_JOB_ID" in env else None
        (tools := scratch / "job").mkdir()
        if srun:
            kept = {name: env[name] for name in ("SLURM_JOB_ID", "SLURM_CONF") if name in env}
            variables = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in kept.items())
            (tools / "srun").write_text(
                _SRUN.format(variables=variables, srun=shlex.quote(srun), tools=shlex.quote(str(tools)))
            )
            (tools / "srun").chmod(0o700)
        if "PBS_NODEFILE" in env and (real := shutil.which("pbs_tmrsh", path=env.get("PATH"))):
            # It takes a node's line in that file for its place in the whole job.
            line = shlex.join(["env", f"PBS_NODEFILE={env['PBS_NODEFILE']}", real])
            (tools / "pbs_tmrsh").write_text(f'#!/bin/sh\nexec {line} "$@"\n')
            (tools / "pbs_tmrsh").chmod(0o700)
        return cls(env[NODE], env[NODES].split(), tools, srun)

    def command(self, words: Sequence[str]) -> list[str]:
        """With the job's own `srun` where the command names the real one by its path."""
        return [str(self.tools / "srun") if word == self.srun else word for word in words]

    def has_used_srun(self, mark: str) -> bool:
        """Whether the run with this mark has, since this was last asked."""
        if has_used := (note := self.tools / f"used-{mark}").exists():
            note.unlink(missing_ok=True)
        return has_used

    def confined(
        self, env: Mapping[str, str], nodes: Sequence[str], cpus: Sequence[int], mark: str
    ) -> dict[str, str]:
        """The variables that lead launchers and MPI to these nodes alone."""
        others = [node for node in self.nodes if node not in nodes]
        changed = self._narrowed(env, nodes) if others else {}
        if self.srun or (others and "PBS_NODEFILE" in env):
            changed["PATH"] = f"{self.tools}{os.pathsep}{env.get('PATH', os.defpath)}"
        if not self.srun:
            return changed
        flags = [f"--exclude={','.join(others)}"] if others else []
        if len(nodes) == 1 and cpus and set(cpus) != cores.allowed():
            flags.append(f"--cpu-bind=mask_cpu:{sum(1 << cpu for cpu in cpus):#x}")
        return changed | {"PERFCAMP_SRUN_FLAGS": " ".join(flags), RUN_MARK: mark}

    def _narrowed(self, env: Mapping[str, str], nodes: Sequence[str]) -> dict[str, str]:
        count = len(nodes)
        changed = dict.fromkeys(("SLURM_JOB_NODELIST", "SLURM_NODELIST"), ",".join(nodes))
        changed |= dict.fromkeys(("SLURM_JOB_NUM_NODES", "SLURM_NNODES", "NHOSTS"), str(count))
        for name in {"SLURM_NTASKS", "SLURM_NPROCS", "NSLOTS", "LSB_DJOB_NUMPROC"} & env.keys():
            changed[name] = str(max(int(env[name]) * count // len(self.nodes), 1))
        for name in {"SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"} & env.keys():
            each = re.findall(r"(\d+)(?:\(x(\d+)\))?", env[name])
            counts = [number for number, times in each for _ in range(int(times or 1))]
            by_node = dict(zip(self.nodes, counts, strict=False))
            changed[name] = ",".join(by_node.get(node, counts[0]) for node in nodes)
        changed["LSB_HOSTS"] = " ".join(node for node in env.get("LSB_HOSTS", "").split() if node in nodes)
        pairs = re.findall(r"(\S+) (\d+)", env.get("LSB_MCPU_HOSTS", ""))
        changed["LSB_MCPU_HOSTS"] = " ".join(" ".join(pair) for pair in pairs if pair[0] in nodes)
        for name in _NODE_FILES.keys() & env.keys():
            changed[name] = str(self._node_file(name, Path(env[name]), nodes))
        return {name: value for name, value in changed.items() if name in env}

    def _node_file(self, name: str, original: Path, nodes: Sequence[str]) -> Path:
        """Only the job's first node may have the original."""
        lines = (
            original.read_text().splitlines() if original.is_file() else map(_NODE_FILES[name].format, nodes)
        )
        own = self.tools / f"{name}-{abs(hash(tuple(nodes)))}"
        if not own.exists():
            draft = own.with_suffix(f".{os.urandom(4).hex()}")
            draft.write_text("".join(f"{line}\n" for line in lines if line.partition(" ")[0] in nodes))
            draft.replace(own)
        return own
