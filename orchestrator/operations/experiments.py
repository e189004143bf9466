"""Whether a folder holds the experiment that is about to be run, and choosing a folder if none is named."""

import os
import socket
from contextlib import suppress
from itertools import count
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.fingerprint import changes, fingerprint
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import STORE_NAME
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.dispatch.surveying import local_dependencies
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.resuming import identity_in, usual_folder
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.store.reader import StoreReader


def folder_for(
    definition: Definition, named: Path | None, cluster: ClusterSpec, seed: int | None = None
) -> Path:
    """Refuses a folder that was measured when this machine was not as it is now, and leaves it untouched.

    A default folder whose name is a digest stands for one experiment, so there another folder is taken.
    Where that takes an agent, a host is checked as it joins.
    """
    host, first = socket.gethostname(), named or usual_folder(definition, seed)
    folder, numbers = first, count(2)
    while cluster.can_survey(definition) and (identity := _identity(definition, folder)) and identity.hosts:
        now = local_dependencies(definition, cluster.local_environment)
        if named or definition.names_its_folder:
            identity.refuse_if_changed(host, now)
        if not identity.changes(host, now):
            break
        folder = first.with_stem(f"{first.stem}-{next(numbers)}")
    return folder


def _identity(definition: Definition, folder: Path) -> Identity | None:
    """None also for a changed campaign file or an unfit store, which opening the campaign deals with."""
    if os.path.isfile(folder / STORE_NAME):
        with suppress(InputError), StoreReader(folder, is_brief=True) as store:
            has_failed = store.status().state == State.FAILED
            if not has_failed and not changes(store.fingerprint(), fingerprint(definition)):
                return identity_in(store, definition)
    return None
