"""How to log in to a host, as `ssh -G` says. Without OpenSSH, paramiko reads the config as far as it can."""

import getpass
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.text import read_text

_USERS = "~/.ssh/config"
_DEFAULTS = {
    "identityfile": ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"],
    "userknownhostsfile": ["~/.ssh/known_hosts ~/.ssh/known_hosts2"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
}
# If any other setting differs from OpenSSH's default, OpenSSH makes the connection.
_HONOURED = {
    *("host", "hostname", "port", "user", "identityfile", "identitiesonly", "identityagent", "hostkeyalias"),
    *("userknownhostsfile", "globalknownhostsfile", "connecttimeout", "proxyjump", "setenv", "controlpath"),
}
# These say nothing of how to connect, or are overridden for OpenSSH too. GSSAPI is tried if no key works.
_BESIDE_THE_POINT = re.compile(
    r"sendenv|batchmode|stricthostkeychecking|hashknownhosts|visualhostkey|loglevel|addkeystoagent|updatehostkeys"
    r"|control(master|persist)|forward\w+|\w+forward|serveralive\w+|gssapiauthentication|\w*localcommand"
)
_MOST_JUMPS, _MEGABYTES, _SECONDS = 16, 4, 60
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?:\[(?P<v6>.+)\]|(?P<host>[^:]+))(?::(?P<port>\d+))?")

Settings = dict[str, list[str]]  # by keyword in lower case, its values in order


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
    env: dict[str, str]  # of `SetEnv`
    sent_env: list[str]  # the patterns of `SendEnv`
    control_path: str | None
    needs_openssh: bool
    ssh: list[str]  # the user's own ssh with the flags that select this login, or nothing without OpenSSH


class SshConfig:
    """The user's SSH configuration, or the file given in its place."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._program = path, shutil.which("ssh")
        if path:
            read_text(path, _MEGABYTES)  # for its error, if it cannot be read

    def login(self, alias: str, user: str | None = None, port: int | None = None) -> Login:
        return self._login(alias, user, port, [], 0)

    def _login(self, alias: str, user: str | None, port: int | None, via: list[str], depth: int) -> Login:
        """`via` are the jumps before it, in place of its own."""
        flags = [*(["-l", str(user)] if user else []), *(["-p", str(port)] if port else [])]
        flags = [*(["-F", str(self._path)] if self._path else []), *flags]
        given = self._by_openssh(alias, flags) if self._program else self._by_paramiko(alias)
        settings = _DEFAULTS | given

        def setting(keyword: str, usual: str = "") -> str:
            return next(
                (text for text in settings.get(keyword, ()) if text not in ("none", "no", "false")), usual
            )

        hostname = setting("hostname", alias)
        user = user or setting("user", getpass.getuser())
        port = port or int(setting("port", "22"))
        known_as = setting("hostkeyalias", (hostname if port == 22 else f"[{hostname}]:{port}").lower())
        expand = _expander(alias, hostname, port, user, setting("hostkeyalias", alias))
        jumps = via or (setting("proxyjump").split(",") if setting("proxyjump") else [])
        agent = setting("identityagent", "SSH_AUTH_SOCK" if "identityagent" not in settings else "")
        if re.fullmatch(r"SSH_AUTH_SOCK|\$\w+", agent):
            agent = os.environ.get(agent.removeprefix("$"), "")
        lists = (*settings["userknownhostsfile"], *settings["globalknownhostsfile"])
        return Login(
            alias,
            hostname,
            port,
            user,
            [_path(expand(text)) for text in settings["identityfile"] if text != "none"],
            setting("identitiesonly").lower() in ("yes", "true"),
            str(_path(expand(agent))) if agent else None,
            known_as,
            [_path(name) for text in lists for name in _files(text if self._program else expand(text))],
            int(timeout) if (timeout := setting("connecttimeout")).isdigit() and int(timeout) else 15,
            self._jump(alias, jumps, depth) if jumps else None,
            None if jumps else expand(setting("proxycommand")) or None,
            dict(text.partition("=")[::2] for text in reversed(settings.get("setenv", ()))),
            settings.get("sendenv", []),
            setting("controlpath") or None,
            bool(self._program) and self._has_other_settings(given),
            [self._program, *flags] if self._program else [],
        )

    @cached_property
    def _plain(self) -> Settings:
        return self._by_openssh("host", ["-F", os.devnull])

    def _has_other_settings(self, settings: Settings) -> bool:
        return any(
            settings.get(keyword) != self._plain.get(keyword)
            for keyword in {*settings, *self._plain} - _HONOURED
            if not _BESIDE_THE_POINT.fullmatch(keyword)
        )

    def _jump(self, alias: str, jumps: list[str], depth: int) -> Login:
        where = self._path or "your SSH config"
        if depth >= _MOST_JUMPS:
            raise InputError(where, f"the ProxyJump of '{alias}' leads in a circle", "Exclude the jump host.")
        if not (last := _JUMP.fullmatch(jumps[-1].strip())):
            raise InputError(where, f"'{alias}' jumps by '{jumps[-1]}'", "Write USER@HOST:PORT.")
        return self._login(
            last["host"] or last["v6"], last["user"], int(last["port"] or 0), jumps[:-1], depth + 1
        )

    def _by_openssh(self, alias: str, flags: list[str]) -> Settings:
        """Gives `ssh -G` a command, since a `Match` line may tell a command from a login shell."""
        words = [str(self._program), "-G", "-T", "-oRemoteCommand=none", *flags, "--", alias, "true"]
        try:
            done = subprocess.run(
                words, input="", capture_output=True, errors="surrogateescape", timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            why = f"`ssh -G {alias}` did not answer within {_SECONDS} s"
            raise InputError(alias, why, "Check the `Match exec` lines of your SSH config.") from None
        if done.returncode:  # its message names the file and the line
            said = "".join(f"\n  {shorten(line, 300)}" for line in done.stderr.strip().splitlines()[:10])
            remedy = "Correct the config, or name another file with --ssh-config."
            raise InputError(alias, f"ssh cannot use its config:{said}", remedy)
        settings: Settings = {}
        for keyword, _, value in (line.partition(" ") for line in done.stdout.splitlines()):
            settings.setdefault(keyword, []).append(value)
        return settings

    def _by_paramiko(self, alias: str) -> Settings:
        import paramiko  # late, since it takes a while

        path = self._path or Path(_USERS).expanduser()
        try:
            text = read_text(path, _MEGABYTES) if path.exists() else ""
            found = paramiko.SSHConfig.from_text(text).lookup(alias)
            int(found.get("port", 22))
        except (paramiko.SSHException, ValueError, KeyError) as error:
            remedy = "Install OpenSSH's client, or name a simpler file with --ssh-config."
            raise InputError(path, f"cannot be understood without OpenSSH: {error}", remedy) from None
        return {key: value if isinstance(value, list) else [value or "none"] for key, value in found.items()}


def _expander(alias: str, hostname: str, port: int, user: str, key_alias: str) -> Callable[[str], str]:
    """A function that expands tokens such as %h, which `ssh -G` leaves in some settings."""
    own = socket.gethostname()
    tokens = {"h": hostname, "k": key_alias, "n": alias, "p": str(port), "r": user, "%": "%"}
    tokens |= {
        "d": str(Path.home()),
        "i": str(os.getuid()),
        "u": getpass.getuser(),
        "l": own,
        "L": own.split(".")[0],
    }
    return lambda text: re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)


def _path(text: str) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(text)))


def _files(text: str) -> list[str]:
    """`ssh -G` joins them with spaces, which a name may have too. So a new one begins with / or ~."""
    names = re.split(r" (?=[/~])", text)
    return [
        file for name in names for file in ([name] if name[:1] in "/~" else name.split()) if file != "none"
    ]
