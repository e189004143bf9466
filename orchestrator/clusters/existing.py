"""The workers of a Dask scheduler, whoever started them."""

import asyncio
import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from distributed import Client, Security

from perfcamp.agents.protocol import AgentSettings
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.clusters.cluster import Cluster, Host, HostDownError, HostHandler, keep_trying
from perfcamp.orchestrator.clusters.scheduler import disable_batching
from perfcamp.orchestrator.clusters.threads import on_loop
from perfcamp.orchestrator.errors import HostError

_CONNECT_SECONDS = 15


@dataclass
class SchedulerCluster(Cluster):
    """Supplies each worker of a Dask scheduler as a host.

    A host has its worker's name if that was given one, and else its machine's.
    """

    client: Client
    slots: int
    lease: float
    workdir: str | None = None
    is_fixed = is_limited = False
    poll_seconds = 1.0
    why_gone = "its Dask worker has gone"
    _tasks: "dict[str, asyncio.Task[None]]" = field(default_factory=dict)  # by address
    _names: dict[str, str] = field(default_factory=dict)
    _leaving: "dict[str, asyncio.Task[None]]" = field(default_factory=dict)  # by name
    _hosts: dict[str, Host] = field(default_factory=dict)

    def host_count(self) -> int:
        return len(on_loop(self.client, self._present()).result())

    async def supply(self, handler: HostHandler) -> None:
        try:
            while True:
                workers = await self._present()
                for address in self._tasks.keys() - workers:
                    task = self._tasks.pop(address)
                    if name := self._names.pop(address, None):
                        self._leaving[name] = task
                    if host := self._hosts.pop(address, None):
                        host.has_left = True
                        host.lose(self.why_gone)
                for address in sorted(workers.keys() - self._tasks):
                    self._tasks[address] = asyncio.create_task(
                        self._serve_worker(handler, address, workers[address])
                    )
                await asyncio.sleep(self.poll_seconds)
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            for known in (self._tasks, self._names, self._leaving, self._hosts):
                known.clear()

    async def _present(self) -> dict[str, Any]:
        with suppress(OSError, AttributeError, RuntimeError):  # the scheduler itself has gone
            scheduler: Any = self.client.scheduler
            return dict((await asyncio.wait_for(scheduler.identity(), self.lease))["workers"])
        return {}

    async def _serve_worker(self, handler: HostHandler, address: str, worker: dict[str, Any]) -> None:
        name = worker["name"]
        if not isinstance(name, str) or "://" in name:
            try:
                asking = self.client.run(eval, "__import__('socket').gethostname()", {}, workers=[address])
                name = (await asking)[address]
            except (OSError, KeyError):
                name = worker["host"]
        numbered = (name if number == 1 else f"{name}/{number}" for number in count(1))
        name = self._names[address] = next(text for text in numbered if text not in self._names.values())
        if earlier := self._leaving.pop(name, None):  # its last report must not undo this worker's
            await asyncio.wait([earlier])

        async def attempt() -> None:
            host = self._hosts[address] = self._new_host(name, address, worker)
            disable_batching(self.client)
            try:
                await handler.serve(host)
            except Exception as error:
                if not isinstance(error, HostDownError):
                    self._refused(address, worker, error)
                raise

        await keep_trying(handler, name, attempt, self.lease, lambda: address in self._tasks)

    def _refused(self, address: str, worker: dict[str, Any], error: Exception) -> None:
        """The worker will get no run."""

    def _new_host(self, name: str, address: str, worker: dict[str, Any]) -> Host:
        # A worker cannot tell `LocalCluster(env={"OMP_NUM_THREADS": 1})` from what Dask sets by itself.
        given = (getattr(self.client.cluster, "new_spec", None) or {}).get("options", {}).get("env")
        env = {name: str(value) for name, value in given.items()} if isinstance(given, dict) else {}
        settings = AgentSettings(min(self.slots, worker["nthreads"]), workdir=self.workdir, workers_env=env)
        return Host(name, address, settings, lease=self.lease, peer_address=worker["host"])


def clients_cluster(client: object, slots: int, lease: float) -> Cluster:
    """The client stays its user's, and is not closed."""
    if not isinstance(client, Client):
        raise InputError("client", f"cannot be a {type(client).__name__}", "Give a distributed.Client.")
    if client.asynchronous or client.status != "running":
        why = "is asynchronous" if client.asynchronous else "is closed"
        raise InputError("client", why, "Give an ordinary Client that is connected.")
    return SchedulerCluster(client, slots, lease)


@contextmanager
def existing_cluster(
    address: str, slots: int, lease: float, ca: Path | None, certificate: Path | None, key: Path | None
) -> Iterator[Cluster]:
    """TLS settings that are not given are those of Dask's own configuration."""
    files = {"tls_ca_file": ca, "tls_client_cert": certificate, "tls_client_key": key}
    given = {name: str(path) for name, path in files.items() if path}
    address = address if "://" in address else f"{'tls' if given else 'tcp'}://{address}"
    flags = "Give --tls-ca, --tls-cert and --tls-key, as PEM files."
    if given and not address.startswith(("tls://", "wss://")):
        raise InputError(
            "--scheduler", f"{address} is not encrypted, but TLS files are given", "Write tls://."
        )
    try:
        security = Security(**given)
        context = security.get_connection_args("client")["ssl_context"]
    except (OSError, ssl.SSLError) as error:
        raise InputError("--scheduler", f"its TLS files cannot be used: {error}", flags) from None
    if address.startswith("tls://") and context is None:
        raise InputError("--scheduler", f"{address} needs a certificate", flags)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError("--scheduler", f"is not an address: {error}", "Write tls://HOST:PORT.") from None
    except Exception as error:
        remedy = "Check the address, that the scheduler is running, and that it trusts the certificate."
        raise HostError(f"{address} does not answer as a Dask scheduler: {error}\n{remedy}") from None
    try:
        yield SchedulerCluster(client, slots, lease)
    finally:
        with suppress(Exception):
            client.close(timeout=2)
