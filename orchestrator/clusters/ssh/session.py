"""One session on a host, in which `agents.remote.bootstrap` runs."""

import json
import shlex
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import paramiko

from agents.ports import LOOPBACK
from agents.remote import bootstrap
from agents.remote.tunnel import Tunnel
from agents.workspace import work_folder
from inventory.errors import InputError, shorten
from inventory.hosts.listing import HostSection
from inventory.hosts.ssh_config import Login
from orchestrator.clusters.cluster import HostDownError
from orchestrator.clusters.runtime import agent_with_dask
from orchestrator.clusters.ssh.connection import connect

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
    '"$p" -I -S -c "import sys;sys.exit(sys.version_info<(3,10))" </dev/null 2>/dev/null '
    f'&& exec "$p" -I -S -c "{_LOADER}"; done; exit {_NO_PYTHON}'
)


class SshSession:
    """One login to a host, in which a worker is started or the work folder is cleaned.

    Its methods block, and `close` ends them from another thread.
    """

    def __init__(self, login: Login, host: HostSection) -> None:
        self._login, self._host = login, host
        self._closing = ExitStack()
        self._errors = b""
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
        request = {
            "runtime": name,
            "bytes": len(archive),
            "slots": slots,
            "security": tls,
            "lease": lease,
        }
        self._begin({"action": "work", **request})
        wanted = self._answer()["send"]
        self._send(f"{json.dumps(wanted)}\n".encode() + archive * wanted)
        scratch = self._answer()["scratch"]
        tunnel = Tunnel(self._stdout.read, self._channel.sendall, end=0)
        self._closing.callback(tunnel.close)
        tunnel.target = scheduler_port
        self._send(f"tls://{LOOPBACK}:{tunnel.port}\n".encode())
        self._channel.settimeout(None)
        tunnel.start(lease)
        return tunnel, scratch

    def why_ended(self) -> str:
        last = self._errors.decode(errors="replace").strip().rpartition("\n")[2]
        if self._channel.status_event.wait(0.5) and self._transport.is_active():
            return "its agent ended" + (f": {shorten(last, 300)}" if last else "")
        return "the connection was lost"

    def close(self) -> None:
        self._is_closed = True
        self._closing.close()

    def _begin(self, request: dict[str, Any]) -> None:
        self._transport = connect(self._login, self._closing)
        if self._is_closed:
            self._closing.close()
        pythons = [self._host.python] if self._host.python else _PYTHONS
        try:
            self._channel = self._transport.open_session(timeout=self._login.timeout)
            self._channel.settimeout(_ANSWER_SECONDS)
            self._channel.exec_command("exec " + shlex.join(["sh", "-c", _FINDER, "perfcamp", *pythons]))
        except (OSError, EOFError, paramiko.SSHException) as error:
            raise HostDownError(f"cannot start a command: {error}") from error
        self._stdout = self._channel.makefile("rb")
        threading.Thread(target=self._read_errors, daemon=True).start()
        script = b"\n".join(Path(str(module.__file__)).read_bytes() for module in (work_folder, bootstrap))
        self._send(b"%d\n%s" % (len(script), script))
        self._answer()
        self._send(f"{json.dumps({**request, 'workdir': self._host.workdir})}\n".encode())

    def _send(self, data: bytes) -> None:
        with suppress(OSError, EOFError):  # the next answer tells why
            self._channel.sendall(data)

    def _answer(self) -> dict[str, Any]:
        with suppress(OSError, EOFError):
            while line := self._stdout.readline():
                if line.startswith(bootstrap.MARK.encode()):
                    answer = dict(json.loads(line[len(bootstrap.MARK) :]))
                    if "error" in answer:
                        raise HostDownError(f"cannot install the agent: {answer['error']}")
                    return answer
        why = self.why_ended()
        if self._channel.exit_status == _NO_PYTHON:
            why = f"its {self._host.python} is not Python" if self._host.python else "it has no Python"
            remedy = 'Install one, or give its path in a hosts file: python = "/opt/python/bin/python3".'
            raise InputError(self._login.alias, f"{why} 3.10 or later", remedy)
        raise HostDownError(why)

    def _read_errors(self) -> None:
        """paramiko blocks on output that nobody reads."""
        while not self._channel.closed:
            with suppress(TimeoutError):
                if not (data := self._channel.recv_stderr(1 << 16)):
                    return
                self._errors = (self._errors + data)[-4096:]
