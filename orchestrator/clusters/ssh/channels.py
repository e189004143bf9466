"""One command on a host, with its streams: carried by paramiko, or else by the user's own ssh."""

import os
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from typing import IO, Protocol

import paramiko

from perfcamp.agents.ports import shut_down
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.hosts.ssh_config import Login
from perfcamp.orchestrator.clusters.cluster import HostDownError
from perfcamp.orchestrator.clusters.ssh.connection import connect

_OWN_FAILURE = 255  # the exit code of ssh itself
_KEPT_BYTES = 4096
# Nothing may prompt, a host key must be known already, and nothing else of the config is started.
_FLAGS = (
    *("-T", "-x", "-a", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oControlMaster=no"),
    *("-oClearAllForwardings=yes", "-oRemoteCommand=none", "-oPermitLocalCommand=no", "-oLogLevel=ERROR"),
)
_NEEDED = ("PATH", "HOME", "SSH_AUTH_SOCK", "KRB5CCNAME")  # by ssh itself
_REFUSALS = (
    "Permission denied",
    "Host key verification failed",
    "Unable to negotiate",
    "authentication failures",
)


class Channel(Protocol):
    """A command that has been started on a host."""

    stdout: IO[bytes]

    def sendall(self, data: bytes) -> None: ...

    def settimeout(self, seconds: float | None) -> None: ...

    def exit_code(self) -> int | None:
        """Of the command, once its output has ended. None if the connection was lost."""

    def errors(self) -> str:
        """The end of its standard error."""


class _Errors:
    """Keeps reading a standard error, since a command blocks on output that nobody reads."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._tail = b""
        self._thread = threading.Thread(target=self._keep, args=(read,), daemon=True)
        self._thread.start()

    def __call__(self) -> str:
        self._thread.join(0.2)
        return self._tail.decode(errors="replace").strip()

    def _keep(self, read: Callable[[int], bytes]) -> None:
        while True:
            with suppress(TimeoutError):
                if not (data := read(1 << 16)):
                    return
                self._tail = (self._tail + data)[-_KEPT_BYTES:]


class ParamikoChannel:
    """The usual channel, which takes no process of its own."""

    def __init__(self, login: Login, command: str, closing_all: ExitStack) -> None:
        self._transport = connect(login, closing_all)
        try:
            self._channel = self._transport.open_session(timeout=login.timeout)
            self._channel.update_environment(dict(login.env))
            self._channel.exec_command(command)
        except (OSError, EOFError, paramiko.SSHException) as error:
            raise HostDownError(f"cannot start a command: {error}") from error
        self.stdout: IO[bytes] = self._channel.makefile("rb")  # type: ignore[assignment]
        self.errors = _Errors(self._channel.recv_stderr)

    def sendall(self, data: bytes) -> None:
        self._channel.sendall(data)

    def settimeout(self, seconds: float | None) -> None:
        self._channel.settimeout(seconds)

    def exit_code(self) -> int | None:
        has_ended = self._channel.status_event.wait(0.5) and self._transport.is_active()
        return self._channel.exit_status if has_ended else None


class OpenSshChannel:
    """Through the user's own ssh, which knows certificates, Kerberos, hardware keys and open masters."""

    def __init__(self, login: Login, command: str, closing_all: ExitStack) -> None:
        (self._line, theirs), (errors, their_errors) = socket.socketpair(), socket.socketpair()
        with theirs, their_errors:
            self._process = subprocess.Popen(
                [*login.ssh, *_FLAGS, f"-oConnectTimeout={login.timeout:.0f}", "--", login.alias, command],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=their_errors.fileno(),
                env=_environment(login),
                start_new_session=True,  # without a terminal, on which a jump host could prompt
            )
        self.stdout: IO[bytes] = self._line.makefile("rb")
        self.errors = _Errors(lambda size: _received(errors, size))
        closing_all.callback(self._close, errors)

    def sendall(self, data: bytes) -> None:
        self._line.sendall(data)

    def settimeout(self, seconds: float | None) -> None:
        self._line.settimeout(seconds)

    def exit_code(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            code = self._process.wait(0.5)
            return None if code == _OWN_FAILURE or code < 0 else code
        return None

    def failure(self, login: Login, refusal: InputError | None) -> Exception:
        """Why it has not logged in. `refusal` is paramiko's, if that was tried first."""
        said = shorten(" ".join(self.errors().splitlines()[-3:]), 400) or "it hung up"
        if not any(text in said for text in _REFUSALS):
            return HostDownError(f"cannot connect to {login.hostname}, port {login.port}: {said}")
        is_about_key = "Host key verification failed" in said
        if refusal and is_about_key == ("host key" in refusal.why) and "algorithm" not in refusal.why:
            return InputError(
                refusal.where,
                refusal.why + (f". ssh says: {said}" if not is_about_key else ""),
                refusal.remedy,
            )
        return InputError(
            login.alias, f"ssh cannot log in: {said}", f"Make `ssh {login.alias} true` work without a prompt."
        )

    def _close(self, errors: socket.socket) -> None:
        for line in (self._line, errors):
            shut_down(line)
        self._process.terminate()
        self._process.wait()
        for one in (self.stdout, self._line, errors):
            one.close()


def has_open_master(login: Login | None) -> bool:
    """Whether it, or a host that it jumps by, is logged in to already. This asks no host."""
    if login is None or not login.ssh:
        return False
    if login.control_path and os.path.exists(login.control_path):
        words = [*login.ssh, "-O", "check", "--", login.alias]
        with suppress(subprocess.TimeoutExpired):
            if not subprocess.run(words, input=b"", capture_output=True, timeout=login.timeout).returncode:
                return True
    return has_open_master(login.jump)


def needs_openssh(login: Login | None) -> bool:
    return bool(login and login.ssh and (login.needs_openssh or needs_openssh(login.jump)))


def _environment(login: Login) -> dict[str, str]:
    """Without what `SendEnv` would send, so that a host measures the same through either channel."""
    kept = (
        name
        for name in os.environ
        if name in _NEEDED or not any(fnmatchcase(name, one) for one in login.sent_env)
    )
    return {name: os.environ[name] for name in kept} | {"SSH_ASKPASS_REQUIRE": "never"}


def _received(line: socket.socket, size: int) -> bytes:
    with suppress(OSError):
        return line.recv(size)
    return b""
