"""Logging in with paramiko: through jump hosts, with the host's key checked, by the user's keys or agent."""

import logging
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm

from perfcamp.agents.ports import shut_down
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.hosts.known_hosts import KnownKey, known_keys
from perfcamp.inventory.hosts.ssh_config import Login
from perfcamp.orchestrator.clusters.cluster import HostDownError

logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False

_POLL_SECONDS = 2  # paramiko's thread wakes ten times a second, which is too often for hundreds of hosts
_USUAL_TRIES = 2  # keys, from which a server that hangs up may have had enough of them


class LoginRefusedError(InputError):
    """paramiko has reached the host, and cannot log in. OpenSSH may be able to."""


class _PromptSocket(socket.socket):
    """A socket that acknowledges at once. Otherwise sshd holds each small answer back for 40 ms."""

    def recv(self, size: int, flags: int = 0) -> bytes:
        data = super().recv(size, flags)
        if hasattr(socket, "TCP_QUICKACK"):
            self.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return data

    def close(self) -> None:
        """At once, although a thread is waiting to read."""
        shut_down(self)
        super().close()


class _JumpChannel:
    """A channel that closes quietly once its jump host has gone. Otherwise paramiko's thread would raise."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)

    def close(self) -> None:
        with suppress(OSError, EOFError):
            self._channel.close()


class _Agent(paramiko.agent.AgentSSH):
    """A client of the ssh-agent at any path. paramiko's own knows only SSH_AUTH_SOCK."""

    def __init__(self, path: str, closing_all: ExitStack) -> None:
        super().__init__()
        connection = closing_all.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(path)
        self._connect(connection)  # type: ignore[attr-defined]


def connect(login: Login, closing_all: ExitStack) -> paramiko.Transport:
    """Raises InputError for what the user must mend, and HostDownError for what may pass."""
    line: Any
    jump = login.jump and connect(login.jump, closing_all)
    try:
        if jump:
            target = login.hostname, login.port
            line = _JumpChannel(jump.open_channel("direct-tcpip", target, ("", 0), timeout=login.timeout))
        elif login.proxy_command:
            line = _proxied(login.proxy_command, closing_all)
        else:
            line = _PromptSocket(
                fileno=socket.create_connection((login.hostname, login.port), login.timeout).detach()
            )
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        closing_all.callback(line.close)
        transport = closing_all.enter_context(closing(paramiko.Transport(line)))
        known = known_keys(login.known_as, login.known_hosts)
        kinds = {entry.kind for entry in known if not entry.marker}
        kinds |= {"rsa-sha2-512", "rsa-sha2-256"} if "ssh-rsa" in kinds else set()
        options = transport.get_security_options()
        options.key_types = sorted(options.key_types, key=lambda kind: kind not in kinds)
        transport.start_client(timeout=login.timeout)
        _check_key(login, transport.get_remote_server_key(), known)
        _authenticate(login, transport)
        if isinstance(line, _PromptSocket):
            line.settimeout(_POLL_SECONDS)
    except paramiko.ssh_exception.IncompatiblePeer as error:
        why = f"has no algorithm in common with paramiko: {error}"
        raise LoginRefusedError(login.alias, why, "Install OpenSSH's client, which is then used.") from None
    except (OSError, EOFError, paramiko.SSHException) as error:
        why = getattr(error, "strerror", None) or str(error) or "it hung up"
        raise HostDownError(f"cannot connect to {login.hostname}, port {login.port}: {why}") from error
    return transport


def _proxied(command: str, closing_all: ExitStack) -> socket.socket:
    """paramiko's own proxy misses its command's end, and signals a process number that it has given up."""
    ours, theirs = socket.socketpair()
    with theirs:
        words = [os.environ.get("SHELL") or "sh", "-c", "exec " + command.removeprefix("exec ")]
        end = theirs.fileno()
        process = subprocess.Popen(words, stdin=end, stdout=end, stderr=subprocess.DEVNULL)
    closing_all.callback(process.wait)
    closing_all.callback(process.terminate)
    return ours


def _check_key(login: Login, offered: paramiko.PKey, known: list[KnownKey]) -> None:
    same = [entry for entry in known if entry.key == offered.get_base64()]
    shown = f"{offered.get_name()} {offered.fingerprint}"
    accept = f"log in once with `ssh -p {login.port} {login.user}@{login.alias}` and accept it"
    if revoked := next((entry for entry in same if entry.marker == "@revoked"), None):
        why = f"its host key ({shown}) is revoked in {revoked.path}, line {revoked.line}"
        raise InputError(login.alias, why, "Ask the host's administrator.")
    if any(not entry.marker for entry in same):
        return
    if old := next((entry for entry in known if not entry.marker), None):
        raise LoginRefusedError(
            login.alias,
            f"its host key has changed. It is now {shown}, not that in {old.path}, line {old.line}",
            "Someone may be intercepting the connection. If the host's administrator confirms the new key, "
            f"remove the old key with `ssh-keygen -R '{login.known_as}' -f {old.path}`, then {accept}.",
        )
    file = login.known_hosts[0] if login.known_hosts else "known_hosts"
    raise LoginRefusedError(
        login.alias,
        f"its host key ({shown}) is unknown"
        + "".join(
            f", and {entry.path}, line {entry.line} does not vouch for it"
            for entry in known
            if entry.marker == "@cert-authority"
        ),
        f"If that is the host's fingerprint, {accept}, or add this line to {file}:\n"
        f"{login.known_as} {offered.get_name()} {offered.get_base64()}",
    )


def _authenticate(login: Login, transport: paramiko.Transport) -> None:
    unusable: list[str] = []
    with ExitStack() as closing_agent:
        for offered, key in enumerate(_keys(login, unusable, closing_agent), 1):
            with suppress(paramiko.SSHException, EOFError):
                transport.auth_publickey(login.user, key)
            if transport.is_authenticated():
                return
            if not transport.is_active():
                if offered < _USUAL_TRIES:
                    raise EOFError("it hung up during the login")
                unusable.append(f"; it hung up after {offered} keys, so set IdentitiesOnly")
                break
    remedy = (
        f"Install a key with `ssh-copy-id {login.alias}`. A key with a passphrase must be in the agent: "
        f"ssh-add. If the login takes a second factor, set ControlMaster and ControlPath, and keep "
        f"`ssh {login.alias}` open."
    )
    raise LoginRefusedError(
        login.alias, f"accepts none of your keys for the user '{login.user}'" + "".join(unusable), remedy
    )


def _keys(login: Login, unusable: list[str], closing_agent: ExitStack) -> Iterator[paramiko.PKey]:
    public = ""
    for path in login.keys:
        with suppress(OSError):
            public += path.with_name(path.name.removesuffix(".pub") + ".pub").read_text(errors="replace")
        try:
            key = paramiko.PKey.from_path(path)
        except FileNotFoundError:
            continue
        except (
            OSError,
            ValueError,
            TypeError,
            UnsupportedAlgorithm,
            paramiko.SSHException,
            paramiko.pkey.UnknownKeyType,
        ):
            unusable.append(f"; {path} has a passphrase or cannot be read")
        else:
            yield key
    held: tuple[paramiko.AgentKey, ...] = ()
    with suppress(OSError, paramiko.SSHException):
        held = _Agent(login.agent, closing_agent).get_keys() if login.agent else ()
    named = [key for key in held if key.get_base64() in public]
    yield from named
    yield from (key for key in held if key not in named and not login.only_these_keys)
