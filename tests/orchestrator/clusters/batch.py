"""What the tests on batch systems share."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support import write


def queued(*flags):
    env = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE")}
    words = ["squeue", "-h", "-o%A", *flags]
    return subprocess.run(words, capture_output=True, text=True, check=True, env=env).stdout.split()


def hosts(settings="", system="slurm"):
    return ["--hosts", write("s.toml", f"[{system}]\nlisten = '127.0.0.1'\n{settings}")]


def wrapped(name, script, monkeypatch):
    """As a site's wrapper of a command would be. The script finds the real one as $REAL."""
    write(f"bin/{name}", f"#!/bin/sh\nREAL={shutil.which(name)}\n{script}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


def in_seconds(monkeypatch):
    """Slurm's shortest walltime is a minute, so squeue is made to count a second for each minute."""
    program = write(
        "seconds.awk",
        """function s(t, p, n) { n = split(t, p, ":"); return 3600 * p[n - 2] + 60 * p[n - 1] + p[n] }
        $2 == "R" { left = s($3) - 59 * s($6) / 60; left = left > 0 ? left : 0 }
        $2 == "R" { $3 = int(left / 60) ":" int(left % 60) }
        { print $1, $2, $3, $4, $5 }""",
    ).absolute()
    script = f"$REAL \"$@\" '-o%A|%t|%L|%r|%j|%l' | awk -F'|' -v OFS='|' -f {program}"
    wrapped("squeue", f'case "$*" in *%L*) {script};; *) exec $REAL "$@";; esac', monkeypatch)


def on_new_nodes(monkeypatch):
    """Each job lands on the next node."""
    count = Path("count").absolute()
    number = f"$(($(wc -l < {count}) % $(sinfo -h -N -pmain | wc -l)))"
    script = f'echo >> {count}; exec $REAL --nodelist=node{number} "$@"'
    wrapped("sbatch", script, monkeypatch)
