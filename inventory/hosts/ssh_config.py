"""The user's SSH configuration. paramiko reads its blocks; `Include` and `ProxyJump` are applied here."""

import getpass
import glob
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import paramiko

from inventory.errors import InputError
from inventory.text import read_text

_USERS, _SYSTEMS = "~/.ssh/config", "/etc/ssh/ssh_config"
_DEFAULT_KEYS = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"]
_MOST_DEPTH, _MOST_LINES, _MEGABYTES = 16, 100_000, 4
_SETTING = re.compile(r"\s*(\w+)(?:\s*=\s*|\s+)(.*?)\s*")
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?:\[(?P<v6>.+)\]|(?P<host>[^:]+))(?::(?P<port>\d+))?")
_PROBE = "perfcampprobe"


@dataclass(frozen=True)
class Login:
    """How to log in to one host."""

    alias: str
    hostname: str
    port: int
    user: str
    keys: list[Path]
    only_these_keys: bool
    agent: str | None  # its socket
    known_as: str
    known_hosts: list[Path]
    timeout: float
    jump: "Login | None"
    proxy_command: str | None


class SshConfig:
    """The user's SSH configuration, which tells how to log in to a host."""

    def __init__(self, path: Path | None) -> None:
        usual = [Path(one).expanduser() for one in (_USERS, _SYSTEMS)]
        self._paths = [path] if path else [one for one in usual if one.exists()]
        self._texts = {one: read_text(one, _MEGABYTES) for one in self._paths}

    def login(self, alias: str, user: str | None = None, port: int | None = None) -> Login:
        return self._login(alias, user, port, None, 0)

    def _login(
        self, alias: str, user: str | None, port: int | None, via: list[str] | None, depth: int
    ) -> Login:
        """`via` are the jumps before it, in place of its own."""
        if depth > _MOST_DEPTH:
            raise InputError(
                self._paths[0], f"the ProxyJump of '{alias}' leads in a circle", "Exclude the jump host."
            )
        given = [f"User {user}"] * bool(user) + [f"Port {port}"] * bool(port)
        lines = ["Host *", *given]
        for path in self._paths:
            lines.append("Host *")
            self._read(path, alias, lines, 0)
        found = self._lookup(lines, alias)
        hostname, user = found["hostname"], found.get("user") or getpass.getuser()
        number, timeout = found.get("port", "22"), found.get("connecttimeout", "15")
        if not (number.isdigit() and 0 < int(number) < 65536):
            raise InputError(self._paths[0], f"'{alias}' has the port '{number}'", "Write a number.")
        tokens = {"d": str(Path.home()), "h": hostname, "n": alias, "p": number, "r": user, "%": "%"}

        def paths(texts: list[str]) -> list[Path]:
            filled = (re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), one) for one in texts)
            return [Path(os.path.expandvars(one)).expanduser() for one in filled if one != "none"]

        known = [
            found.get("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2"),
            found.get("globalknownhostsfile", "/etc/ssh/ssh_known_hosts"),
        ]
        agent = found.get("identityagent", "SSH_AUTH_SOCK")
        agents = paths([os.environ.get(agent, "none") if agent == "SSH_AUTH_SOCK" else agent])
        proxy = next((key for key in found if key in ("proxyjump", "proxycommand")), None)
        own = found["proxyjump"].split(",") if proxy == "proxyjump" and found[proxy] != "none" else []
        jump = None
        if jumps := via or own:
            if not (last := _JUMP.fullmatch(jumps[-1].strip())):
                raise InputError(self._paths[0], f"'{alias}' jumps by '{jumps[-1]}'", "Write USER@HOST:PORT.")
            name, last_port = last["host"] or last["v6"], int(last["port"] or 0)
            jump = self._login(name, last["user"], last_port, jumps[:-1], depth + 1)
        command = found.get("proxycommand") if proxy == "proxycommand" and not jump else None
        return Login(
            alias,
            hostname,
            int(number),
            user,
            paths([*found.get("identityfile", _DEFAULT_KEYS)]),
            found.get("identitiesonly", "no").lower() == "yes",
            str(agents[0]) if agents else None,
            found.get("hostkeyalias") or (hostname if number == "22" else f"[{hostname}]:{number}").lower(),
            paths([word for text in known for word in _files(text)]),
            int(timeout) if timeout.isdigit() and int(timeout) else 15,
            jump,
            command and command.replace("%n", shlex.quote(alias)),
        )

    def _read(self, path: Path, alias: str, lines: list[str], depth: int) -> None:
        """Adds the file's lines, with those of the files that it includes for this host."""
        if depth > _MOST_DEPTH or len(lines) > _MOST_LINES:
            raise InputError(path, "includes itself, or too many files", "Check its `Include` lines.")
        if path not in self._texts:
            self._texts[path] = read_text(path, _MEGABYTES)
        block = "Host *"
        for number, line in enumerate(self._texts[path].split("\n"), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            if not (setting := _SETTING.fullmatch(line)):
                raise InputError(
                    f"{path}, line {number}", "is not a setting", "Write a keyword and its value."
                )
            key, value = setting[1].lower(), setting[2]
            if key != "proxycommand":
                value = re.sub(r"\s+#[^\"]*$", "", value)
            if key in ("host", "match"):
                block = f"{key} {value}"
            if key != "include":
                lines.append(f"{key} {value}" + " ''" * key.endswith("knownhostsfile"))  # keeps its quotes
            elif _PROBE in self._lookup([*lines, f"{_PROBE} yes"], alias):
                for included in _included(
                    value, Path(_SYSTEMS).parent if path.is_relative_to("/etc") else None
                ):
                    self._read(included, alias, lines, depth + 1)
                    lines.append(block)

    def _lookup(self, lines: list[str], alias: str) -> paramiko.SSHConfigDict:
        try:
            return paramiko.SSHConfig.from_text("\n".join(lines)).lookup(alias)
        except (paramiko.SSHException, ValueError, KeyError) as error:
            remedy = "Correct it, or name a simpler one with --ssh-config."
            raise InputError(self._paths[0], f"cannot be understood: {error}", remedy) from None


def _files(text: str) -> list[str]:
    try:
        return [word for word in shlex.split(text) if word]
    except ValueError:
        return text.split()


def _included(patterns: str, base: Path | None) -> Iterator[Path]:
    for pattern in _files(patterns):
        found = glob.glob(str((base or Path.home() / ".ssh") / os.path.expanduser(pattern)))
        yield from (Path(one) for one in sorted(found) if os.path.isfile(one))
