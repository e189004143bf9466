"""`perfcamp clean`."""

import typer

from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import Json, with_cluster_flags
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.wording import quantity


@with_cluster_flags
def clean(cluster: ClusterSpec, as_json: Json = False) -> None:
    """Remove the agent, shipped files, set-up data and builds from hosts. Results are not touched."""
    from perfcamp.orchestrator.operations.clean import clean_hosts

    hosts = clean_hosts(cluster)
    if as_json:
        print_json({"hosts": hosts})
    else:
        for name, found in hosts.items():
            done = found["error"] or f"removed {quantity(found['bytes'], 'B')} from {found['folder']}"
            print(printable(f"{name}: {done}"))
    raise typer.Exit(1 if any(found["error"] for found in hosts.values()) else 0)
