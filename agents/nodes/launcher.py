"""Running the commands that the other hosts of a run send, as sshd would.

So MPI needs no login from host to host, and what it starts is pinned, measured and ended with the run. The
port is open only during the run, and a command must be signed with the run's key.
"""

import hmac
import json
import os
import secrets
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BufferedReader
from pathlib import Path

from ..ports import shut_down
from ..process.output import OutputCapture
from ..process.processes import LostRunError, RunOptions, Supervisor, Usage
from ..protocol import Part, Step
from ..steps import HostEnvironment
from ..workspace import folders
from . import ssh

_GREETING_SECONDS, _MOST_BYTES = 10, 1 << 20  # of a request
_SIGNATURE = 64


class _Relay(OutputCapture):
    """Sends one stream of a command back to the host that asked for it."""

    def __init__(self, connection: socket.socket, stream: int) -> None:
        super().__init__()
        self._connection, self._stream = connection, stream

    def _note(self, data: bytes | memoryview) -> None:
        with suppress(OSError):
            self._connection.sendall(ssh.FRAME.pack(self._stream, len(data)) + data)


class Launcher:
    """Listens for one run's commands, and keeps all that they start until it is closed."""

    def __init__(self, part: Part, folder: Path, scratch: Path, cpus: Sequence[int]) -> None:
        self._key, self._folder, self._scratch, self._cpus = part.key, folder, scratch, cpus
        try:
            family = socket.getaddrinfo(part.address, 0, type=socket.SOCK_STREAM)[0][0]
            self._server = socket.create_server((part.address, 0), family=family, backlog=128)
        except OSError as error:
            raise OSError(f"cannot listen at {part.address}. Set its `peer_address`: {error}") from None
        self.port = int(self._server.getsockname()[1])
        self._tools = Path(tempfile.mkdtemp(dir=scratch))  # which only its owner can open
        self._entering: list[str] = []  # the words of `inside`
        self._limits: Mapping[int, int] = {}
        self._lock, self._is_closed = threading.Lock(), False
        self._supervisors: list[Supervisor] = []
        self._connections: list[socket.socket] = []
        self._threads: list[threading.Thread] = []

    def serve(self, host: HostEnvironment, step: Step, ports: Sequence[str]) -> HostEnvironment:
        """Begins to take commands. Returns the environment in which `ssh` and MPI send theirs this way."""
        addresses, program = host.values["hosts"].split(","), self._tools / "ssh"
        path = host.env.get("PATH", os.defpath)
        by_address = dict(zip(reversed(addresses), map(int, reversed(ports)), strict=True))
        settings = {"key": self._key, "ports": by_address, "ssh": shutil.which("ssh", path=path)}
        (self._tools / "settings").write_text(json.dumps(settings))
        (self._tools / "hosts").write_text("".join(f"{node}\n" for node in addresses))
        words = [sys.executable, "-I", "-S", ssh.__file__, str(self._tools / "settings")]
        program.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        program.chmod(0o700)
        path = f"{self._tools}{os.pathsep}{path}"
        host = replace(host, env={**host.env, **_mpi_variables(str(program)), "PATH": path})
        host = host.with_values(hostfile=str(self._tools / "hosts"), **{"$PATH": path})
        self._env = {**host.variables(step.env), "PWD": str(self._folder)}
        if host.inside and host.inside.has_own_files:  # of a mere environment, the variables are enough
            self._entering = list(map(host.fill, host.inside.words))
            self._env |= host.inside.env
        self._limits = host.limits
        self._start(self._accept)
        return host

    def usage(self) -> Usage:
        """Of all commands so far, with the memory of each added up."""
        parts = [supervisor.usage() for supervisor in self._supervisors]
        return Usage(sum(part.cpu for part in parts), sum(part.memory for part in parts))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for line in (self._server, *self._connections):
            shut_down(line)
        for supervisor in self._supervisors:
            supervisor.stop()
        for thread in self._threads:
            thread.join()
        for supervisor in self._supervisors:
            supervisor.close()
        for line in (self._server, *self._connections):
            line.close()
        folders.remove(self._tools)

    def _start(self, work: Callable[..., None], *arguments: object) -> None:
        self._threads.append(thread := threading.Thread(target=work, args=arguments, daemon=True))
        thread.start()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection = self._server.accept()[0]
                with self._lock:
                    if self._is_closed:
                        connection.close()
                        return
                    self._connections.append(connection)
                    self._start(self._answer, connection)

    def _answer(self, connection: socket.socket) -> None:
        with suppress(OSError, LostRunError), connection:
            connection.settimeout(_GREETING_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(challenge := secrets.token_hex().encode() + b"\n")
            line = (received := connection.makefile("rb")).readline(_MOST_BYTES).rstrip()
            signed, request = line[:_SIGNATURE], line[_SIGNATURE:]
            if not hmac.compare_digest(signed, ssh.signature(self._key, challenge + request)):
                received.close()
                return
            connection.settimeout(None)
            connection.sendall(ssh.FRAME.pack(0, self._run(json.loads(request), connection, received)))

    def _run(self, command: str, connection: socket.socket, received: BufferedReader) -> int:
        with self._lock:
            if self._is_closed:
                raise LostRunError
            self._supervisors.append(supervisor := Supervisor(self._scratch, tidies=False))
        reader, writer = os.pipe()
        threading.Thread(target=_copy_input, args=(received, writer), daemon=True).start()
        options = RunOptions(self._cpus, input_pipe=reader, lingers=True, limits=self._limits)
        outputs = [_Relay(connection, stream) for stream in (1, 2)]
        try:
            words = [*self._entering, "/bin/sh", "-c", command]
            code = supervisor.run([words], self._folder, self._env, None, outputs, options).code
        finally:
            os.close(reader)
        return code if isinstance(code, int) and code >= 0 else 255


def _copy_input(received: BufferedReader, pipe: int) -> None:
    with suppress(OSError, ValueError), open(pipe, "wb") as target, received:
        while data := received.read1():
            target.write(data)
            target.flush()


def _mpi_variables(program: str) -> dict[str, str]:
    """Have MPICH, Intel MPI and Open MPI use this ssh, so that their ranks are pinned and measured."""
    variables = {"HYDRA_LAUNCHER": "ssh", "HYDRA_LAUNCHER_EXEC": program, "HYDRA_RMK": "user"}
    variables |= {
        "I_MPI_HYDRA_BOOTSTRAP": "ssh",
        "I_MPI_HYDRA_BOOTSTRAP_EXEC": program,
        "I_MPI_HYDRA_RMK": "user",
    }
    for prefix, launcher in (("OMPI", "rsh"), ("PRTE", "ssh")):
        variables |= {f"{prefix}_MCA_plm": launcher, f"{prefix}_MCA_ras": "^slurm"}
        variables[f"{prefix}_MCA_plm_{launcher}_agent"] = program
    return variables
