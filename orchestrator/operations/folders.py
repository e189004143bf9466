"""Running a campaign from its folder, which may be someone else's."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.copies import keep_copy
from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.fingerprint import fingerprint
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.schema import listed
from perfcamp.inventory.campaigns.secrets import COMMAND_KEYS
from perfcamp.inventory.errors import InputError, listing, shorten
from perfcamp.inventory.names import STORE_NAME
from perfcamp.inventory.saving import readable_mode
from perfcamp.inventory.systems import built_ins
from perfcamp.learners.models import NAMES
from perfcamp.orchestrator.events import ForeignCommands, Listener
from perfcamp.orchestrator.loop.resuming import as_begun, campaign_files
from perfcamp.orchestrator.store.reader import StoreReader

CampaignName = str | os.PathLike[str] | Mapping[str, Any]  # a file, a built-in, a folder or a dictionary


def folder_of(campaign: CampaignName) -> Path | None:
    """None unless it names a folder."""
    is_folder = isinstance(campaign, str | os.PathLike) and os.path.isdir(campaign)
    return Path(campaign) if is_folder and campaign not in built_ins() else None  # type: ignore[arg-type]


def load_to_run(campaign: CampaignName, emit: Listener, function: Function | None = None) -> Definition:
    """A folder stands for its copy of the campaign file, or without one for the file that it was run from."""
    if not (folder := folder_of(campaign)):
        return load_campaign(campaign, function=function).runnable()
    with StoreReader(folder, is_brief=True) as store:
        if store.findings():
            raise InputError(folder, "holds a comparison", "Name one of the two campaigns.")
        files = campaign_files(folder, store.origin().campaign)
    if not files or not (os.path.exists(files[-1]) or files[-1] in built_ins()):
        why = "has no copy of its campaign file" + "".join(f", and {file} is not there" for file in files)
        raise InputError(folder, why, "Name the campaign file, and this folder with --dir.")
    definition = as_begun(load_campaign(files[-1], function=function), folder).runnable()
    show_if_foreign(definition, folder, emit)
    return definition


def make_self_contained(definition: Definition, folder: Path) -> list[str]:
    """Copies the campaign's files into its folder. Returns a notice if that cannot be done."""
    _remember(definition, folder)
    if definition.reference:  # The store holds the campaign file's text, so it must be no more readable.
        for path in folder.glob(f"{STORE_NAME}*"):
            with suppress(OSError):
                path.chmod(path.stat().st_mode & (readable_mode(definition.path, path) | 0o733))
    if why := keep_copy(definition, folder):
        remedy = "Keep the original files, to be able to resume."
        return [f"The folder has no copy of the campaign's files, since {why}. {remedy}"]
    return []


def show_if_foreign(definition: Definition, folder: Path, emit: Listener) -> None:
    """Shows the commands that came with a folder, unless this user has run the same from it before."""
    if (lines := list(_what_runs(definition))) and not os.path.exists(_record(definition, folder)):
        heading = (
            f"{folder} was made elsewhere, or has been changed. It runs these commands with your permissions:"
        )
        source = f"The values of the options are in {definition.path}."
        emit(ForeignCommands("\n".join([heading, *(f"  {line}" for line in lines), source])))
        _remember(definition, folder)


def _what_runs(definition: Definition) -> Iterator[str]:
    system, learn = definition.settings.system, definition.settings.learn
    rows = [(step, command) for step in COMMAND_KEYS for command in listed(getattr(system, step) or [])]
    if isinstance(system.shell, str):
        rows.append(("shell", system.shell))
    rows += [("env", f"{name}={text}") for name, text in (*system.build_env.items(), *system.env.items())]
    if system.needs:
        rows.append(("needs", listing(system.needs, len(system.needs))))
    shipped = definition.program.files if definition.program else ()
    if files := [*shipped, *system.templates, *system.build_templates]:
        rows.append(("files", shorten(listing(files, 30), 2000)))
    if learn.learner not in NAMES:
        rows.append(("learner", f"{learn.learner} {learn.parameters or ''}"))
    return (f"{name:8}" + text.strip().replace("\n", "\n" + " " * 10) for name, text in rows)


def _record(definition: Definition, folder: Path) -> Path:
    """The file that marks a folder as known. It lies outside the folder, whose sender could forge it."""
    system, learn = definition.settings.system, definition.settings.learn
    commands = [getattr(system, key) for key in (*COMMAND_KEYS, "shell", "needs")]
    parts = [str(folder.resolve()), sorted(fingerprint(definition).items()), commands, learn.learner]
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "perfcamp", "known-folders", hashlib.sha256(json.dumps(parts).encode()).hexdigest())


def _remember(definition: Definition, folder: Path) -> None:
    if any(_what_runs(definition)):
        with suppress(OSError):  # the commands are then shown again
            (record := _record(definition, folder)).parent.mkdir(parents=True, exist_ok=True)
            record.touch()
