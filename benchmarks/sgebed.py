"""A real Grid Engine of one node, from Debian's packages. It takes root. The tests use it too."""

import os
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.slurmbed import await_start
from perfcamp.agents.ports import unused_port

TOOLS = ("sge_qmaster", "sge_execd", "qsub", "qconf")
_PROGRAMS, _SHARED = Path("/usr/lib/gridengine"), Path("/usr/share/gridengine")
_BOOTSTRAP = """\
admin_user none
default_domain none
ignore_fqdn true
spooling_method berkeleydb
spooling_lib libspoolb
spooling_params {root}/spool
binary_path /usr/sbin
qmaster_spool_dir {root}/qmaster
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
"""


@contextmanager
def grid_engine(root: Path, slots: int = 4) -> Iterator[dict[str, str]]:
    """Gives the variables that lead its commands to it. It has the queue `main` and the environment `smp`."""
    machine, common = socket.gethostname(), root / "default" / "common"
    for folder in (common, root / "spool", root / "qmaster", root / "execd"):
        folder.mkdir(parents=True)
    for name in ("bin", "lib", "util", "utilbin"):
        (root / name).symlink_to(f"/var/lib/gridengine/{name}")
    (common / "bootstrap").write_text(_BOOTSTRAP.format(root=root))
    (common / "act_qmaster").write_text(f"{machine}\n")
    (common / "host_aliases").write_text(f"{machine} localhost\n")
    ports = {name: str(unused_port()) for name in ("SGE_QMASTER_PORT", "SGE_EXECD_PORT")}
    variables = {"SGE_ROOT": str(root), "SGE_CELL": "default", **ports}
    env = {**os.environ, **variables, "SGE_ND": "1"}

    def call(*words: object, check: bool = True) -> str:
        done = subprocess.run(list(map(str, words)), env=env, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{words}: {done.stdout}{done.stderr}")
        return done.stdout

    def edited(text: str, **values: object) -> Path:
        for name, value in values.items():
            text = re.sub(rf"^{name}\s.*$", f"{name} {value}", text, flags=re.MULTILINE)
        (root / "settings").write_text(text)
        return root / "settings"

    defaults = (_SHARED / "default-configuration").read_text()
    call(_PROGRAMS / "spoolinit", "berkeleydb", "libspoolb", root / "spool", "init")
    settings = edited(defaults, min_uid=0, min_gid=0, execd_spool_dir=root / "execd", mailer="/bin/true")
    call(_PROGRAMS / "spooldefaults", "configuration", settings)
    call(_PROGRAMS / "spooldefaults", "complexes", _SHARED / "util/resources/centry")
    call(_PROGRAMS / "spooldefaults", "usersets", _SHARED / "util/resources/usersets")
    call(_PROGRAMS / "spooldefaults", "managers", "root")
    with ExitStack() as stack:

        def start(name: str) -> None:
            quiet = subprocess.DEVNULL
            daemon = subprocess.Popen([_PROGRAMS / name], env=env, stdout=quiet, stderr=quiet)
            stack.callback(stack.enter_context(daemon).kill)

        start("sge_qmaster")
        await_start(lambda: machine in call("qconf", "-sh", check=False))
        call("qconf", "-as", machine)
        quick = {"schedule_interval": "0:0:1", "flush_submit_sec": 1, "flush_finish_sec": 1}
        call("qconf", "-Msconf", edited(call("qconf", "-ssconf"), **quick))
        lists = dict.fromkeys(("user_lists", "xuser_lists", "start_proc_args", "stop_proc_args"), "NONE")
        parallel = {
            "pe_name": "smp",
            "slots": 99,
            **lists,
            "allocation_rule": "$pe_slots",
            "urgency_slots": "min",
        }
        parallel |= dict.fromkeys(("control_slaves", "job_is_first_task", "accounting_summary"), "FALSE")
        lines = (f"{name} {value}\n" for name, value in {**parallel, "qsort_args": "NONE"}.items())
        call("qconf", "-Ap", edited("".join(lines)))
        queue = {"qname": "main", "hostlist": machine, "slots": slots, "pe_list": "smp", "h_rt": "2:0:0"}
        call("qconf", "-Aq", edited(call("qconf", "-sq"), **queue, load_thresholds="NONE"))
        start("sge_execd")
        await_start(lambda: "lx-" in call("qstat", "-f"))
        yield variables
