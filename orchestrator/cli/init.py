"""`perfcamp init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError, known, listing
from inventory.saving import replacing
from orchestrator.cli.flags import (
    Json,
)
from orchestrator.cli.printing import print_json, writing_to


def init(
    name: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="A built-in to copy. [default: a short example]")
    ] = None,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where to write it.")] = Path(),
    as_json: Json = False,
) -> None:
    """Write a campaign file to edit."""
    from inventory.systems import built_ins, editable_copy

    # It replaces no file. One that is already as it would be written is left alone.
    files = editable_copy(name and known(name, built_ins(), "NAME"))
    paths = {folder / file: content for file, content in files.items()}
    with writing_to(folder, "--dir"):
        for path, content in paths.items():
            if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
                raise InputError(path, "exists already", "Move it away, or name another folder with --dir.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in paths.items():
            if not path.exists():
                with replacing(path) as unfinished:
                    unfinished.write_bytes(content)
    campaign = str(next(iter(paths)))
    if as_json:
        print_json({"campaign": campaign, "files": list(map(str, paths))})
    else:
        print(f"Wrote {listing(paths)}.\nEdit it, and then: perfcamp run {shlex.quote(campaign)}")
