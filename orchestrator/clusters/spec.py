"""Which cluster to measure on, as the user has asked for it."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.clusters import environment

if TYPE_CHECKING:
    from distributed import Client

    from perfcamp.inventory.campaigns.definition import Definition
    from perfcamp.orchestrator.clusters.cluster import Cluster

# A host ends its runs when it has heard nothing for so long, and by then it has been given up.
LEASE_SECONDS = 30.0
_SHORTEST_LEASE = 3  # seconds. Leases are looked at once a second.

Opener = Callable[[Path], AbstractContextManager["Cluster"]]  # takes a folder for its files


@dataclass(frozen=True)
class ClusterSpec:
    """Says where to measure: by default on this machine. Each field is the flag of the same name."""

    hosts: str | None = None
    ssh_config: Path | None = None
    scheduler: str | None = None
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    lease: float = LEASE_SECONDS
    slots: int = 1
    wait: float | None = None  # seconds, when no host is left
    client: "Client | None" = None  # a user's own, from Python
    env: Mapping[str, str] | None = None  # for runs on this machine, if not that in which perfcamp started

    def __post_init__(self) -> None:
        if self.hosts is not None and self.scheduler is not None:
            raise InputError("--scheduler", "cannot be used with --hosts", "Give only one of the two.")
        if self.client is not None and (self.hosts is not None or self.scheduler is not None):
            raise InputError(
                "client", "cannot be used with --hosts or --scheduler", "Give only one of the two."
            )
        if self.ssh_config and self.hosts is None:
            raise InputError(
                "--ssh-config", "is given without --hosts", "Add --hosts, or leave --ssh-config out."
            )
        if any(self._tls) and self.scheduler is None:
            remedy = "Leave these flags out: perfcamp makes the certificate for its own clusters."
            raise InputError("--tls-ca, --tls-cert and --tls-key", "are only for --scheduler", remedy)
        if self.lease < _SHORTEST_LEASE:
            raise InputError("--lease", f"cannot be {self.lease:g} s", f"Give {_SHORTEST_LEASE} s or more.")

    @property
    def is_local(self) -> bool:
        return self.hosts is None and self.scheduler is None and self.client is None

    def can_survey(self, definition: "Definition") -> bool:
        """Whether what the campaign's results depend on can be seen without starting an agent."""
        return self.is_local and not any(program.loads_software for program in definition.programs)

    @property
    def local_environment(self) -> Mapping[str, str]:
        return environment.USERS if self.env is None else self.env

    @property
    def flags(self) -> list[str]:
        """The command-line flags that name the same hosts again."""
        names = ("hosts", "ssh_config", "scheduler", "tls_ca", "tls_cert", "tls_key")
        given = (name for name in names if getattr(self, name) is not None)
        return [f"--{name.replace('_', '-')}={getattr(self, name)}" for name in given]

    @property
    def notices(self) -> list[str]:
        if self.scheduler is None or any(self._tls) or self.scheduler.startswith(("tls://", "wss://")):
            return []
        return [
            f"warning: {self.scheduler} has no TLS, so anyone who can reach it can run code on its workers."
        ]

    def walltime(self) -> float | None:
        """The seconds after which a host ends, if its hosts are nodes of batch jobs."""
        from perfcamp.inventory.hosts.listing import read_hosts
        from perfcamp.orchestrator.clusters.batch.systems import walltime_of

        return None if self.hosts is None else walltime_of(read_hosts(self.hosts))

    def opener(self) -> Opener:
        """Reads and checks the files now. Dask is imported only when the cluster is opened."""
        if self.client is not None:
            from perfcamp.orchestrator.clusters.existing import clients_cluster

            cluster = clients_cluster(self.client, self.slots, self.lease)
            return lambda _: nullcontext(cluster)
        if self.hosts is None:
            return self._open_scheduler if self.scheduler is not None else self._open_local
        from perfcamp.inventory.hosts.listing import read_hosts

        hosts = read_hosts(self.hosts)
        if hosts.jobs:
            from perfcamp.orchestrator.clusters.batch.opening import batch_cluster

            return partial(batch_cluster, hosts, self.slots, self.lease)
        from perfcamp.inventory.hosts.ssh_config import SshConfig
        from perfcamp.orchestrator.clusters.ssh.cluster import logins, ssh_cluster

        found = logins(hosts.ssh, SshConfig(self.ssh_config))
        return lambda _: ssh_cluster(found, self.slots, self.lease)

    def opener_for(self, definition: "Definition") -> Opener | None:
        """As `opener`. None if the campaign measures a function, and that is to be called in this process."""
        if not definition.function or self.client or self.scheduler:
            return self.opener()
        if self.hosts is not None or self.slots > 1:
            why = "needs Dask workers to run on other hosts or in several slots"
            raise InputError("measure", why, "Start a Dask cluster, and give its Client as `client`.")
        return None

    @property
    def _tls(self) -> tuple[Path | None, Path | None, Path | None]:
        return self.tls_ca, self.tls_cert, self.tls_key

    def _open_local(self, _: Path) -> AbstractContextManager["Cluster"]:
        if sys.platform != "linux":
            why = "runs are pinned, timed and cleaned up with features that only Linux has"
            remedy = (
                "Measure on Linux hosts, with --hosts or --scheduler. Every other command works on this "
                "machine."
            )
            raise InputError("this machine", why, remedy)
        from perfcamp.orchestrator.clusters.local import local_cluster

        return local_cluster(self.slots, self.local_environment)

    def _open_scheduler(self, _: Path) -> AbstractContextManager["Cluster"]:
        from perfcamp.orchestrator.clusters.existing import existing_cluster

        return existing_cluster(str(self.scheduler), self.slots, self.lease, *self._tls)
