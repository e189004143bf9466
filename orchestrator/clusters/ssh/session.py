"""One session on a host, in which `agents.remote.bootstrap` runs."""

import json
import shlex
import threading
from contextlib import ExitStack, suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any

from perfcamp.agents.ports import LOOPBACK
from perfcamp.agents.remote import bootstrap
from perfcamp.agents.remote.tunnel import Tunnel
from perfcamp.agents.workspace import work_folder
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.hosts.listing import HostSection
from perfcamp.inventory.hosts.ssh_config import Login
from perfcamp.orchestrator.clusters.cluster import HostDownError
from perfcamp.orchestrator.clusters.runtime import agent_with_dask, oldest_python
from perfcamp.orchestrator.clusters.ssh.channels import (
    OpenSshChannel,
    ParamikoChannel,
    has_open_master,
    needs_openssh,
)
from perfcamp.orchestrator.clusters.ssh.connection import LoginRefusedError

_PYTHONS = [
    *(f"python3{minor}" for minor in ("", *(f".{minor}" for minor in range(15, 9, -1)))),
    "python",
    *(f"{folder}/bin/python3" for folder in ("/usr/local", ".local", "miniforge3", "miniconda3")),
]
_NO_PYTHON = 99
_ANSWER_SECONDS = 120
_packing = threading.Lock()

# Without a backslash or an exclamation mark, it reads the same in every login shell.
_LOADER = "import sys;exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))"
_FINDER = (
    'for p; do case $p in "~/"*) p=$HOME/${p#??};; esac; '
    '"$p" -I -S -c "import sys;sys.exit(sys.version_info<(3,OLDEST))" </dev/null 2>/dev/null '
    f'&& exec "$p" -I -S -c "{_LOADER}"; done; exit {_NO_PYTHON}'
)


class Route(Enum):
    """What carries a session."""

    PARAMIKO = auto()
    OPENSSH = auto()
    MASTER = auto()  # OpenSSH, through a connection that the user has opened


class SshSession:
    """One login to a host, in which a worker is started or the work folder is cleaned.

    Its methods block, and `close` ends them from another thread. `route` is how the last login was made, so
    that the host sees no attempts which are sure to fail.
    """

    def __init__(self, login: Login, host: HostSection, route: Route = Route.PARAMIKO) -> None:
        self._login, self._host, self.route = login, host, route
        self._closing = ExitStack()
        self._channel: ParamikoChannel | OpenSshChannel
        self._is_closed = False

    def clean(self) -> tuple[str, int | None]:
        self._begin({"action": "clean"})
        folder, freed = self._answer()["cleaned"]
        return folder, freed

    def start_worker(
        self, slots: int, tls: dict[str, str], scheduler_port: int, lease: float
    ) -> tuple[Tunnel, str]:
        """The tunnel to the worker, and its scratch folder. The key goes by standard input."""
        with _packing:
            runtime = agent_with_dask()
            name, archive = runtime.name, runtime.archive
        request = {"runtime": name, "bytes": len(archive), "slots": slots, "security": tls, "lease": lease}
        self._begin({"action": "work", **request})
        wanted = self._answer()["send"]
        self._send(f"{json.dumps(wanted)}\n".encode() + (archive if wanted else b""))
        scratch = self._answer()["scratch"]
        tunnel = Tunnel(self._channel.stdout.read, self._channel.line.sendall, end=0)
        self._closing.callback(tunnel.close)
        tunnel.target = scheduler_port
        self._send(f"tls://{LOOPBACK}:{tunnel.port}\n".encode())
        self._channel.line.settimeout(None)
        tunnel.start(lease)
        return tunnel, scratch

    def why_ended(self) -> str:
        if self._channel.exit_code() is None:
            return "the connection was lost"
        last = self._channel.errors().rpartition("\n")[2]
        return "its agent ended" + (f": {shorten(last, 300)}" if last else "")

    def close(self) -> None:
        self._is_closed = True
        self._closing.close()

    def _begin(self, request: dict[str, Any]) -> None:
        refusal = self._open()
        if self._is_closed:
            self._closing.close()
        with suppress(OSError):
            self._channel.line.settimeout(_ANSWER_SECONDS)
        script = b"\n".join(Path(str(module.__file__)).read_bytes() for module in (work_folder, bootstrap))
        self._send(b"%d\n%s" % (len(script), script))
        try:
            self._answer()
        except HostDownError:
            if isinstance(self._channel, OpenSshChannel) and self._channel.exit_code() is None:
                raise self._channel.failure(self._login, refusal) from None
            raise
        self._send(f"{json.dumps({**request, 'workdir': self._host.workdir})}\n".encode())

    def _open(self) -> InputError | None:
        """Returns paramiko's refusal, if that is why it goes through OpenSSH."""
        login, refusal = self._login, None
        pythons = [self._host.python] if self._host.python else _PYTHONS
        finder = _FINDER.replace("OLDEST", str(oldest_python()[0]))
        command = "exec " + shlex.join(["sh", "-c", finder, "perfcamp", *pythons])
        has_master = has_open_master(login)
        if self.route == Route.MASTER and not has_master:
            raise HostDownError(f"its master connection has closed. Open it again with `ssh {login.alias}`")
        if self.route == Route.PARAMIKO and not (has_master or needs_openssh(login)):
            try:
                self._channel = ParamikoChannel(login, command, self._closing)
                return None
            except LoginRefusedError as error:
                if not login.ssh:
                    raise
                refusal = error
                self._closing.close()
        self.route = Route.MASTER if has_master else Route.OPENSSH
        self._channel = OpenSshChannel(login, command, self._closing)
        return refusal

    def _send(self, data: bytes) -> None:
        with suppress(OSError, EOFError):  # the next answer tells why
            self._channel.line.sendall(data)

    def _answer(self) -> dict[str, Any]:
        with suppress(OSError, EOFError, ValueError):  # the last, once the session has been closed
            while line := self._channel.stdout.readline():
                if line.startswith(bootstrap.MARK.encode()):
                    answer = dict(json.loads(line[len(bootstrap.MARK) :]))
                    if "error" in answer:
                        raise HostDownError(f"cannot install the agent: {answer['error']}")
                    return answer
        why = self.why_ended()
        if self._channel.exit_code() == _NO_PYTHON:
            why = f"its {self._host.python} is not Python" if self._host.python else "it has no Python"
            remedy = 'Install Python, or give its path in a hosts file: python = "/opt/python/bin/python3".'
            minor, package = oldest_python()
            needing = f", which the version of {package} that is sent there needs" if package else ""
            raise InputError(self._login.alias, f"{why} 3.{minor} or later{needing}", remedy)
        raise HostDownError(why)
