"""What a host is like: the facts that are kept with each result, and those that `check` shows."""

import hashlib
import multiprocessing
import os
import platform
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from .environment import as_the_user_set_it
from .process import cores

_LOOK_SECONDS = 0.5


def own_environment() -> dict[str, str]:
    """That of this process, without what Python, Dask or one particular login has added."""
    nanny = multiprocessing.parent_process()
    env = as_the_user_set_it(os.environ, nanny.pid if nanny else None)
    return {
        name: value
        for name, value in env.items()
        if not name.startswith(("DASK_", "__DASK_", "SSH_CLIENT", "SSH_CONNECTION"))
    }


def identity() -> str:
    """The same for all that run on one kernel, whatever their names."""
    return _read("/proc/sys/kernel/random/boot_id") or socket.gethostname()


def processor() -> str:
    named = re.search(r"^model name\s*: (.*)", _read("/proc/cpuinfo"), re.MULTILINE)
    return named[1] if named else platform.machine()


def kind() -> list[str]:
    """The same for machines on which a build would come out the same: the processor and the system."""
    features = re.search(r"^(?:flags|Features)\s*: (.*)", _read("/proc/cpuinfo"), re.MULTILINE)
    return [processor(), features[1] if features else "", _read("/etc/os-release")]


def facts(tools: Mapping[str, str]) -> dict[str, object]:
    cpus = cores.allowed()
    return {
        "hostname": socket.gethostname(),
        "cpu": processor(),
        "cores": len(cores.physical(cpus)) or os.cpu_count(),
        "kernel": f"{platform.system()} {platform.release()} {platform.machine()}",
        "governor": _read(f"/sys/devices/system/cpu/cpu{min(cpus, default=0)}/cpufreq/scaling_governor")
        or None,
        "python": platform.python_version(),
        "tools": dict(tools),
    }


def busy_cores() -> float:
    before = cores.busy_time([]).total
    time.sleep(_LOOK_SECONDS)
    return (cores.busy_time([]).total - before) / _LOOK_SECONDS


def versions(asked: Iterable[str], others: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """Programs in `asked` are run with --version. Others, and scripts, might take that for work."""
    found = {}
    for name, may_ask in {**dict.fromkeys(others, False), **dict.fromkeys(asked, True)}.items():
        if path := shutil.which(name, path=env.get("PATH", os.defpath)):
            with suppress(OSError), open(path, "rb") as file:
                start = file.read(1 << 26)
                said = reported_version(path, env) if may_ask and not start.startswith(b"#!") else None
                found[name] = said or f"{path}, sha256 {hashlib.sha256(start).hexdigest()[:12]}"
    return found


def reported_version(program: str, env: Mapping[str, str]) -> str | None:
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            [program, "--version"], input=b"", capture_output=True, env=env, cwd="/", timeout=5
        )
        line = re.search(r".*\d\.\d.*", (done.stdout + done.stderr).decode(errors="replace"))
        return line[0].strip()[:200] if line and not done.returncode else None
    return None


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace").strip()
    return ""
