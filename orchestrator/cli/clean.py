"""`perfcamp clean`."""

from typing import Any

import typer

from inventory.tables.cells import printable
from orchestrator.cli.flags import Json, with_cluster_flags
from orchestrator.cli.printing import print_json
from orchestrator.clusters.spec import ClusterSpec
from orchestrator.wording import quantity


@with_cluster_flags
def clean(cluster: ClusterSpec, as_json: Json = False) -> None:
    """Remove the agent, shipped files, set-up data and builds from hosts. Results are not touched."""
    from orchestrator.operations.clean import clean_hosts

    hosts = {name: _fields(outcome) for name, outcome in clean_hosts(cluster).items()}
    if as_json:
        print_json({"hosts": hosts})
    else:
        for name, found in hosts.items():
            done = found["error"] or f"removed {quantity(found['bytes'], 'B')} from {found['folder']}"
            print(printable(f"{name}: {done}"))
    raise typer.Exit(int(any(found["error"] for found in hosts.values())))


def _fields(outcome: tuple[str, int | None] | Exception) -> dict[str, Any]:
    """One host in `--json`."""
    if isinstance(outcome, Exception):
        return {"folder": None, "bytes": 0, "error": str(outcome)}
    folder, freed = outcome
    error = None if freed is not None else f"a campaign is using {folder}. Stop it first."
    return {"folder": folder, "bytes": freed or 0, "error": error}
