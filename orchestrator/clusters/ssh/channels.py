"""One command on a host, with its streams: carried by paramiko, or else by the user's own ssh.

Both channels have `line`, which sends to the command as a socket does, `stdout`, `errors` and `exit_code`.
"""

import os
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from typing import IO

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
    *("-oClearAllForwardings=yes", "-oRemoteCommand=none", "-oPermitLocalCommand=no", "-oLogLevel=INFO"),
)
_NEEDED = ("PATH", "HOME", "SSH_AUTH_SOCK", "KRB5CCNAME")  # by ssh itself
_REFUSALS = (
    "Permission denied",
    "Host key verification failed",
    "Unable to negotiate",
    "authentication failures",
)


class _Errors:
    """Keeps reading a standard error, since a command blocks on unread output. A call gives its end."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._tail = b""
        self._thread = threading.Thread(target=self._keep, args=(read,), daemon=True)
        self._thread.start()

    def __call__(self) -> str:
        self._thread.join(0.2)
        return self._tail.decode(errors="replace").strip()

    def _keep(self, read: Callable[[int], bytes]) -> None:
        while True:
            try:
                data = read(1 << 16)
            except TimeoutError:
                continue
            except OSError:
                return
            if not data:
                return
            self._tail = (self._tail + data)[-_KEPT_BYTES:]


class ParamikoChannel:
    """The usual channel, which takes no process of its own."""

    def __init__(self, login: Login, command: str, closing_all: ExitStack) -> None:
        self._transport = connect(login, closing_all)
        try:
            self.line = self._transport.open_session(timeout=login.timeout)
            self.line.update_environment(dict(login.env))
            self.line.exec_command(command)
        except (OSError, EOFError, paramiko.SSHException) as error:
            raise HostDownError(f"cannot start a command: {error}") from error
        self.stdout: IO[bytes] = self.line.makefile("rb")  # type: ignore[assignment]
        self.errors = _Errors(self.line.recv_stderr)

    def exit_code(self) -> int | None:
        """The command's exit code, once its output has ended. None if the connection was lost."""
        has_ended = self.line.status_event.wait(0.5) and self._transport.is_active()
        return self.line.exit_status if has_ended else None


class OpenSshChannel:
    """Through the user's own ssh, which knows certificates, Kerberos, hardware keys and open masters."""

    def __init__(self, login: Login, command: str, closing_all: ExitStack) -> None:
        (self.line, theirs), (errors, their_errors) = socket.socketpair(), socket.socketpair()
        with theirs, their_errors:
            self._process = subprocess.Popen(
                [*login.ssh, *_FLAGS, f"-oConnectTimeout={login.timeout:.0f}", "--", login.alias, command],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=their_errors.fileno(),
                env=_environment(login),
                start_new_session=True,  # without a terminal, on which a jump host could prompt
            )
        self.stdout: IO[bytes] = self.line.makefile("rb")
        self.errors = _Errors(errors.recv)
        closing_all.callback(self._close, errors)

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
            why = refusal.why if is_about_key else f"{refusal.why}. ssh says: {said}"
            return InputError(refusal.where, why, refusal.remedy)
        remedy = f"Make `ssh {login.alias} true` work without a prompt."
        return InputError(login.alias, f"ssh cannot log in: {said}", remedy)

    def _close(self, errors: socket.socket) -> None:
        for line in (self.line, errors):
            shut_down(line)
        self._process.terminate()
        self._process.wait()
        for stream in (self.stdout, self.line, errors):
            stream.close()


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
    return {
        name: value
        for name, value in os.environ.items()
        if name in _NEEDED or not any(fnmatchcase(name, pattern) for pattern in login.sent_env)
    } | {"SSH_ASKPASS_REQUIRE": "never"}
