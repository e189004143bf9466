"""`perfcamp systems`."""

from perfcamp.inventory.errors import listing
from perfcamp.orchestrator.cli.flags import (
    Json,
)
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.wording import (
    aligned,
)


def systems(as_json: Json = False) -> None:
    """List the built-in systems, and what each needs."""
    from perfcamp.orchestrator.operations.built_ins import describe_built_ins

    found = describe_built_ins()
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
