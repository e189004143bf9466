"""`perfcamp systems`."""

from perfcamp.inventory.errors import listing
from perfcamp.orchestrator.cli.flags import Json
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.wording import aligned


def systems(as_json: Json = False) -> None:
    """List the built-in systems, and what each needs."""
    from perfcamp.orchestrator.operations.built_ins import describe_built_ins

    built_ins = describe_built_ins()
    if as_json:
        print_json({"systems": built_ins})
        return
    rows = (
        [name, facts["options"], f"{facts['configurations']:,}", "yes" if facts["can_run"] else "no"]
        for name, facts in built_ins.items()
    )
    descriptions = (facts["description"] for facts in built_ins.values())
    print(aligned(["name", "options", "configurations", "runs here"], rows, descriptions))
    for name, facts in built_ins.items():
        if facts["install"]:
            print(f"\n{name} lacks {listing(facts['missing'])}. On Debian: apt install", *facts["install"])
    print("\nMeasure one with `perfcamp run NAME`, or get a copy to edit with `perfcamp init NAME`.")
