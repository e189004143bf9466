"""`perfcamp systems` and `perfcamp init`."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from inventory.campaigns.definition import load_campaign
from inventory.campaigns.program import Program
from inventory.errors import InputError, known, listing
from inventory.spaces.solving.population import Population
from inventory.systems import built_ins, editable_copy
from orchestrator.cli.printing import aligned, print_json, writing_to


def print_systems(as_json: bool) -> None:
    systems = {name: _facts(name, path) for name, path in built_ins().items()}
    if as_json:
        print_json({"systems": systems})
        return
    rows = (
        [name, one["options"], f"{one['configurations']:,}", "yes" if one["can_run"] else "no"]
        for name, one in systems.items()
    )
    header, *lines = aligned(["name", "options", "configurations", "runs here"], rows).split("\n")
    print(header)
    for line, one in zip(lines, systems.values(), strict=True):
        print(f"{line}  {one['description']}")
    for name, one in systems.items():
        if one["install"]:
            print(f"\n{name} lacks {listing(one['missing'])}. On Debian: apt install", *one["install"])
    print("\nMeasure one with `perfcamp run NAME`, or get a copy to edit with `perfcamp init NAME`.")


def _facts(name: str, path: Path) -> dict[str, Any]:
    definition = load_campaign(name)
    assert isinstance(definition.system, Program)
    missing = {
        tool: package
        for tool, package in definition.system.needs.items()
        if not (os.path.exists(tool) if os.path.isabs(tool) else shutil.which(tool))
    }
    return {
        "description": path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# "),
        "options": len(definition.space.options),
        "configurations": Population(definition.space).size,
        "can_run": not missing,
        "missing": list(missing),
        "install": list(dict.fromkeys(missing.values())),
    }


def write_copy(name: str | None, folder: Path, as_json: bool) -> None:
    """It replaces no file. One that is already as it would be written is left alone."""
    files = editable_copy(name and known(name, built_ins(), "NAME"))
    paths = {folder / file: content for file, content in files.items()}
    with writing_to(folder, "--dir"):
        for path, content in paths.items():
            if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
                raise InputError(path, "exists already", "Move it away, or name another folder with --dir.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in paths.items():
            if not path.exists():
                path.write_bytes(content)
    campaign = str(next(iter(paths)))
    if as_json:
        print_json({"campaign": campaign, "files": list(map(str, paths))})
    else:
        print(f"Wrote {listing(paths)}.\nEdit it, and then: perfcamp run {shlex.quote(campaign)}")
