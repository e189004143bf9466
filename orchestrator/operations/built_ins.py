"""Listing the built-in systems, and writing a campaign file to start from."""

import os
import shutil
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.errors import InputError, known
from perfcamp.inventory.saving import replacing
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.systems import built_ins, editable_copy
from perfcamp.orchestrator.output import writing_to


def write_campaign(name: str | None, folder: Path) -> list[Path]:
    """Returns the files, the campaign file first. It replaces none, but one may already be as it would be."""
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
    return list(paths)


def describe_built_ins() -> dict[str, dict[str, Any]]:
    return {name: _facts(name, path) for name, path in built_ins().items()}


def _facts(name: str, path: Path) -> dict[str, Any]:
    definition = load_campaign(name)
    assert definition.program
    missing = {
        tool: package
        for tool, package in definition.program.needs.items()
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
