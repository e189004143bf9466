"""The two versions of a comparison, from whatever the user has named."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from perfcamp.agents.workspace import scratch
from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.revisions import Revisions
from perfcamp.inventory.campaigns.unwritten import is_result_file, of_command, of_results
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.git.products import is_prose
from perfcamp.inventory.names import SIDES
from perfcamp.inventory.system_interface import digest
from perfcamp.orchestrator.events import Listener
from perfcamp.orchestrator.loop.resuming import campaign_files, measured_definition
from perfcamp.orchestrator.operations.folders import CampaignName, folder_of, show_if_foreign
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.wording import short_hash

_USAGE = (
    "Write `perfcamp compare OLD NEW`, `perfcamp compare CAMPAIGN --revisions A B`, or "
    "`perfcamp compare --commands 'A' 'B'`."
)


@contextmanager
def two_versions(
    old: CampaignName | None,
    new: CampaignName | None,
    listener: Listener,
    revisions: tuple[str, str] | None = None,
    commands: tuple[str, str] | None = None,
    functions: tuple[Function, Function] | None = None,
) -> Iterator[Versions]:
    """The files of revisions last until this is left."""
    if functions and (revisions or commands):
        raise InputError("measure", "cannot be used with revisions or commands", "Give only one of them.")
    if functions:
        first = _definition(old or {}, listener, functions[0])
        second = _definition(new or old or {}, listener, functions[1])
        names = functions[0].name, functions[1].name
        yield Versions.of(first, second, SIDES if names[0] == names[1] else names)
    elif commands and old is None and new is None and not revisions:
        yield _of_commands(commands)
    elif old is not None and new is not None and not (revisions or commands):
        names = _label(old, "old"), _label(new, "new")
        versions = Versions.of(_definition(old, listener), _definition(new, listener), names)
        yield replace(versions, new_campaign=_label(new, ""))
    elif revisions and old is not None and not isinstance(old, Mapping) and new is None and not commands:
        with scratch.temporary() as folder:
            yield _of_revisions(Path(old), revisions, folder)
    else:
        why = "needs either two campaigns, or one file and two revisions, or two commands"
        raise InputError("compare", why, _USAGE)


def _of_commands(commands: tuple[str, str]) -> Versions:
    old, new = (
        of_command(command, f"--commands, the {side} one")
        for side, command in zip(SIDES, commands, strict=True)
    )
    # These have placeholders for any secret.
    before, after = (own.settings.system.run[0].replace("{{", "{").replace("}}", "}") for own in (old, new))
    return Versions.of(old, new, (before, after))


def _of_revisions(campaign: Path, named: tuple[str, str], folder: Path) -> Versions:
    revisions = Revisions(campaign, "--revisions")
    commits = tuple(map(revisions.commit, named))
    differing = revisions.repository.differences(*commits)
    before, after = (short_hash(name) if re.fullmatch("[0-9a-f]{13,}", name) else name for name in named)
    old = revisions.load(commits[0], before, folder / "old", differing)
    new = revisions.load(commits[1], after, folder / "new", differing)
    others = sorted((path, objects) for path, objects in differing.items() if not is_prose(path))
    versions = Versions.of(old, new, (before, after))
    return replace(
        versions, new_campaign=str(campaign), commits=commits, unshipped=digest(json.dumps(others))
    )


def _label(campaign: CampaignName, otherwise: str) -> str:
    return otherwise if isinstance(campaign, Mapping) else os.fspath(campaign)


def _definition(name: CampaignName, listener: Listener, function: Function | None = None) -> Definition:
    """A folder's own copy comes first, since the original may have become the other version."""
    if not function and is_result_file(_label(name, "")):
        return of_results(Path(_label(name, "")))
    if not (folder := folder_of(name)):
        return load_campaign(name, function=function)
    with StoreReader(folder) as store:
        files, parts = campaign_files(folder, store.origin().campaign), store.fingerprint()
    remedy = "Both versions are run anew, so their files must be at hand. Name a copy, or use --revisions."
    definition = measured_definition(files[::-1], folder, parts, remedy, function)
    show_if_foreign(definition, folder, listener)
    return definition
