"""Opening a cluster of batch jobs: its scheduler, its key and its scripts."""

import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.hosts.listing import BatchSection, HostList, NodeSection
from perfcamp.orchestrator.clusters.batch.allocation import Allocation
from perfcamp.orchestrator.clusters.batch.script import CERTIFICATE, KEY, write_scripts
from perfcamp.orchestrator.clusters.batch.submitting import SubmittedJobs
from perfcamp.orchestrator.clusters.batch.systems import KEYS, recorded, system_of
from perfcamp.orchestrator.clusters.batch.workers import JobWorkers, Site
from perfcamp.orchestrator.clusters.cluster import Cluster, allow_hosts
from perfcamp.orchestrator.clusters.scheduler import own_scheduler, scheduler_of
from perfcamp.orchestrator.clusters.threads import on_loop
from perfcamp.orchestrator.clusters.tls import new_credentials, tls_settings


@contextmanager
def batch_cluster(hosts: HostList, slots: int, lease: float, folder: Path) -> Iterator[Cluster]:
    """`folder` takes the jobs' logs, and their key while the cluster lasts. The nodes must see it."""
    system, settings, section = system_of(hosts), hosts.jobs or NodeSection(), f"[{hosts.system}]"
    if isinstance(settings, BatchSection) and not shutil.which(system.submitter):
        why = f"the program '{system.submitter}' was not found"
        raise InputError(section, why, "Run this on the cluster's login node.")
    listen, slots = settings.listen or system.own_address(), settings.slots or slots
    try:
        socket.create_server((listen, 0)).close()
    except OSError as error:
        remedy = f"Set `listen` under {section} in a hosts file: the address by which nodes reach this one."
        raise InputError(section, f"cannot listen at {listen}: {error.strerror}", remedy) from None
    (logs := folder.absolute() / system.key).mkdir(parents=True, exist_ok=True)
    credentials = new_credentials()
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, logs)
        keys = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=KEYS, dir=logs)))  # a private one
        client = stack.enter_context(own_scheduler(tls_settings(*credentials), listen))
        for name, text in zip((CERTIFICATE, KEY), credentials, strict=True):
            (keys / name).touch(0o600)
            (keys / name).write_text(text)
        script = write_scripts(system, settings, slots, scheduler_of(client).address, keys)
        site = Site(client, system, script, logs, slots, lease)
        cluster: JobWorkers
        if isinstance(settings, BatchSection):
            stack.enter_context(recorded(system, settings, keys))
            cluster = SubmittedJobs(site, settings)
        else:
            cluster = stack.enter_context(closing(Allocation(site, settings)))
        stack.callback(lambda: on_loop(client, cluster.dismiss_all()).result())
        allow_hosts(cluster.host_count())
        yield cluster


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
