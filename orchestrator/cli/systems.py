"""`perfcamp systems`."""

import os
import shutil
from pathlib import Path
from typing import Any

from inventory.errors import listing
from orchestrator.cli.flags import (
    Json,
)
from orchestrator.cli.printing import print_json
from orchestrator.wording import (
    aligned,
)


def systems(as_json: Json = False) -> None:
    """List the built-in systems, and what each needs."""
    from inventory.systems import built_ins

    found = {name: _facts(name, path) for name, path in built_ins().items()}
    if as_json:
        print_json({"systems": found})
        return
    rows = (
        [name, one["options"], f"{one['configurations']:,}", "yes" if one["can_run"] else "no"]
        for name, one in found.items()
    )
    header, *lines = aligned(["name", "options", "configurations", "runs here"], rows).split("\n")
    print(header)
    for line, one in zip(lines, found.values(), strict=True):
        print(f"{line}  {one['description']}")
    for name, one in found.items():
        if one["install"]:
            print(f"\n{name} lacks {listing(one['missing'])}. On Debian: apt install", *one["install"])
    print("\nMeasure one with `perfcamp run NAME`, or get a copy to edit with `perfcamp init NAME`.")


def _facts(name: str, path: Path) -> dict[str, Any]:
    from inventory.campaigns.definition import load_campaign
    from inventory.campaigns.program import Program
    from inventory.spaces.solving.population import Population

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
