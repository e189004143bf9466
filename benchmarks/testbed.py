"""Real sshd servers to run campaigns on, and the faults that can befall them. The tests use them too.

A host is on loopback, or in a network namespace of its own with a small disk, which takes root.
"""

import getpass
import glob
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.common import processes_with
from perfcamp.agents.ports import unused_port

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin") or "sshd"


def call(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, capture_output=True)


def other_python() -> str | None:
    """The oldest from 3.10 on that is not of this version."""
    for minor in (one for one in range(10, 16) if one != sys.version_info.minor):
        found = [
            *glob.glob(os.path.expanduser(f"~/.pyenv/versions/3.{minor}.*/bin/python3")),
            f"/usr/bin/python3.{minor}",
        ]
        if python := next(filter(os.path.exists, found), None):
            return python
    return None


class Host:
    """One sshd with a home folder of its own, perhaps in a network namespace."""

    def __init__(self, name: str, folder: Path, address: str, port: int, namespace: str | None) -> None:
        self.name, self.folder, self.address, self.port, self.namespace = (
            name,
            folder,
            address,
            port,
            namespace,
        )
        self.disk = folder / "disk"  # its home, and its temporary files
        self._sshd: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        (self.folder / "pid").unlink(missing_ok=True)
        inside = ["ip", "netns", "exec", self.namespace] if self.namespace else []
        self._sshd = subprocess.Popen(
            [*inside, SSHD, "-D", "-f", self.folder / "config", "-E", self.folder / "log"]
        )
        while not (self.folder / "pid").exists():
            if self._sshd.poll() is not None:
                raise RuntimeError((self.folder / "log").read_text())
            time.sleep(0.01)

    def kill_sshd(self) -> None:
        """With the processes that hold its connections."""
        if self._sshd:
            sessions = psutil.Process(self._sshd.pid).children(recursive=True)
            self._sshd.kill()
            self._sshd.wait()
            self._sshd = None
            for process in sessions:
                with suppress(psutil.Error):
                    if process.name().startswith("sshd"):
                        process.kill()

    def processes(self) -> list[psutil.Process]:
        """All that were started through its sshd."""
        return processes_with("TESTBED", self.folder)

    def kill_agent(self) -> bool:
        for process in self.processes():
            with suppress(psutil.Error):
                if "sys.stdin.buffer" in process.cmdline()[-1]:
                    process.kill()
                    return True
        return False

    def set_cable(self, plugged: bool) -> None:
        """Packets vanish without a word."""
        call("ip", "-n", self.namespace, "link", "set", "eth0", "up" if plugged else "down")


@contextmanager
def full_disk(disk: Path) -> Iterator[None]:
    """It stays full for as long as nothing else is removed from it."""
    with (disk / "ballast").open("wb", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(1 << 16))
    try:
        yield
    finally:
        (disk / "ballast").unlink()


class Testbed(ExitStack):
    """A set of hosts, with the keys and the SSH config that reach them. Leaving it removes them."""

    __test__ = False

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder.absolute()
        self.config, self.known_hosts, self.key = (
            self.folder / name for name in ("config", "known_hosts", "key")
        )
        self.hosts: dict[str, Host] = {}
        self._net = random.SystemRandom().randrange(1 << 8)
        self.folder.mkdir(parents=True, exist_ok=True)
        call("ssh-keygen", "-t", "ed25519", "-N", "", "-f", self.key)
        self.config.write_text(
            f"IdentityFile {self.key}\nUserKnownHostsFile {self.known_hosts}\nIdentityAgent none\n"
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)

    @property
    def flags(self) -> list[str]:
        return [
            "--hosts",
            ",".join(name for name in self.hosts if name != "jump"),
            "--ssh-config",
            str(self.config),
        ]

    def add(
        self,
        name: str,
        namespace: bool = False,
        behind: Host | None = None,
        python: str | None = None,
        sshd: Mapping[str, object] | None = None,
        **env: str,
    ) -> Host:
        """Its PATH leads to `python` first. Only a host called "jump" forwards ports. `sshd` are settings."""
        folder, own = self.folder / name, f"pc{self._net}x{len(self.hosts)}" if namespace else None
        address = self._connect(own, behind) if own else "127.0.0.1"
        host = self.hosts[name] = Host(name, folder, address, 22 if own else unused_port(), own)
        (folder / "bin").mkdir(parents=True)
        (folder / "bin" / "python3").symlink_to(os.path.realpath(python or sys.executable))
        self.small_disk(host.disk) if own else host.disk.mkdir()
        call("ssh-keygen", "-t", "ed25519", "-N", "", "-f", folder / "key")
        env |= {"HOME": str(host.disk), "TMPDIR": str(host.disk), "TESTBED": str(folder), "NODE": name}
        env |= {"PATH": f"{folder}/bin:/usr/bin:/bin"}
        settings = {
            "ListenAddress": f"{address}:{host.port}",
            "HostKey": folder / "key",
            "PidFile": folder / "pid",
            "AuthorizedKeysFile": f"{self.key}.pub",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "AllowTcpForwarding": "yes" if name == "jump" else "no",
            "SetEnv": " ".join(f"{variable}={value}" for variable, value in env.items()),
            **(sshd or {}),
        }
        (folder / "config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        with self.config.open("a") as config, self.known_hosts.open("a") as known:
            config.write(
                f"Host {name}\n  HostName {address}\n  Port {host.port}\n  User {getpass.getuser()}\n"
            )
            config.write(f"  ProxyJump {behind.name}\n" if behind else "")
            known.write(
                f"{address if own else f'[{address}]:{host.port}'} {(folder / 'key.pub').read_text()}"
            )
        host.start()
        self.callback(_end_all, host)
        return host

    def small_disk(self, folder: Path, megabytes: int = 96) -> Path:
        folder.mkdir()
        call("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder)
        self.callback(call, "umount", "--lazy", folder)
        return folder

    def _connect(self, namespace: str, behind: Host | None) -> str:
        """A cable from this machine, or from the jump host alone.

        The addresses are those kept for benchmarks.
        """
        near, far = (f"198.18.{self._net}.{4 * len(self.hosts) + end}" for end in (1, 2))
        outer = ["ip", "-n", behind.namespace] if behind else ["ip"]
        call("ip", "netns", "add", namespace)
        self.callback(call, "ip", "netns", "delete", namespace)
        call(*outer, "link", "add", namespace, "type", "veth", "peer", "name", "eth0", "netns", namespace)
        self.callback(call, *outer, "link", "delete", namespace)
        for side, address, device in ((outer, near, namespace), (["ip", "-n", namespace], far, "eth0")):
            call(*side, "address", "add", f"{address}/30", "dev", device)
            call(*side, "link", "set", device, "up")
        call("ip", "-n", namespace, "link", "set", "lo", "up")
        return far

    def join(self, *hosts: Host) -> None:
        """Lets these namespace hosts reach each other, through a switch in a namespace of its own."""
        switch = f"pc{self._net}s"
        call("ip", "netns", "add", switch)
        self.callback(call, "ip", "netns", "delete", switch)
        call("ip", "-n", switch, "link", "add", "bridge", "up", "type", "bridge")
        for number, host in enumerate(hosts):
            inside, port = ["ip", "-n", host.namespace], f"port{number}"
            call(*inside, "link", "add", "peers", "type", "veth", "peer", "name", port, "netns", switch)
            call("ip", "-n", switch, "link", "set", port, "master", "bridge", "up")
            call(*inside, "link", "set", "peers", "up")
            call(*inside, "route", "add", f"198.18.{self._net}.0/24", "dev", "peers", "src", host.address)


def _end_all(host: Host) -> None:
    host.kill_sshd()
    for process in host.processes():
        with suppress(psutil.Error):
            process.kill()
