"""`perfcamp check`."""

import textwrap
from collections.abc import Iterator
from typing import Any

import typer

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import (
    CampaignFile,
    Json,
    Verbose,
    with_cluster_flags,
)
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.cli.signals import stop_on_signals
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.wording import (
    counted,
    metrics_text,
    quantity,
    try_line,
)


@with_cluster_flags
def check(
    campaign: CampaignFile, cluster: ClusterSpec, verbose: Verbose = False, as_json: Json = False
) -> None:
    """Try a campaign on each host: login, Python, tools, disk, load, and one build and run."""
    from perfcamp.orchestrator.operations.check import check_fields, check_hosts
    from perfcamp.orchestrator.operations.folders import load_to_run
    from perfcamp.orchestrator.terminal import Terminal

    stop_on_signals()
    terminal = Terminal(verbose)
    terminal.asks = True
    definition = load_to_run(campaign, terminal)
    configuration, checks = check_hosts(definition, cluster, terminal)
    if not checks:
        rows = counted(len(definition.space.rows or ()), "configuration")
        text = f"{definition.path} replays {rows} from a table, and needs no host."
        print_json({"ok": True, "hosts": {}}) if as_json else print(text)
        return
    hosts = {
        host: check_fields(one, try_line(campaign, configuration, host, cluster.flags))
        for host, one in checks.items()
    }
    passed = all(found["ok"] for found in hosts.values())
    if as_json:
        print_json({"ok": passed, "configuration": configuration, "hosts": hosts})
    else:
        print(
            printable(
                "\n\n".join("\n".join(_lines(host, found, definition.units)) for host, found in hosts.items())
            )
        )
    if len(refusals := [one for one in checks.values() if isinstance(one, InputError)]) == len(checks):
        raise refusals[0]
    raise typer.Exit(0 if passed else 1)


def _lines(host: str, found: dict[str, Any], units: dict[str, str]) -> Iterator[str]:
    yield f"{host}: {'ok' if found['ok'] else 'failed'}"
    if "python" in found:
        rows = [
            ("login", f"{found['hostname']}, {found['kernel']}"),
            ("python", found["python"]),
            (
                "cpu",
                f"{found['cpu']}, {counted(found['cores'], 'core')}, {'no ' * (not found['cgroups'])}cgroups",
            ),
            *(("tool", f"{name}: {version}") for name, version in found["tools"].items()),
            ("disk", f"{quantity(found['free_bytes'], 'B')} free"),
            ("load", f"{found['busy_cores']} cores busy, load average {found['load']}"),
            *(
                [("build", quantity(found["build_seconds"], "s"))]
                if found["build_seconds"] is not None
                else []
            ),
            *[("run", metrics_text(found["metrics"], units))] * (found["ok"] and bool(found["metrics"])),
            *(("warning", text) for text in found["warnings"]),
        ]
        yield from (f"  {name:8} {text}" for name, text in rows)
    if found["error"]:
        yield textwrap.indent(textwrap.dedent(found["error"]), "  ")
        if "python" in found:
            yield "  The login worked. If only this configuration fails, give one that works as [baseline]."
