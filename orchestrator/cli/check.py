"""`perfcamp check`."""

import textwrap
from collections.abc import Iterator
from typing import Any

import typer

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import CampaignFile, Json, Verbose, with_cluster_flags
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.cli.signals import stop_on_signals
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.wording import counted, metrics_text, quantity, try_line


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
        host: check_fields(outcome, try_line(campaign, configuration, host, cluster.flags))
        for host, outcome in checks.items()
    }
    passed = all(fields["ok"] for fields in hosts.values())
    if as_json:
        print_json({"ok": passed, "configuration": configuration, "hosts": hosts})
    else:
        sections = ("\n".join(_lines(host, fields, definition.units)) for host, fields in hosts.items())
        print(printable("\n\n".join(sections)))
    refusals = [outcome for outcome in checks.values() if isinstance(outcome, InputError)]
    if len(refusals) == len(checks):
        raise refusals[0]
    raise typer.Exit(0 if passed else 1)


def _lines(host: str, fields: dict[str, Any], units: dict[str, str]) -> Iterator[str]:
    yield f"{host}: {'ok' if fields['ok'] else 'failed'}"
    if "python" in fields:
        cgroups = "cgroups" if fields["cgroups"] else "no cgroups"
        yield f"  login    {fields['hostname']}, {fields['kernel']}"
        yield f"  python   {fields['python']}"
        yield f"  cpu      {fields['cpu']}, {counted(fields['cores'], 'core')}, {cgroups}"
        yield from (f"  tool     {name}: {version}" for name, version in fields["tools"].items())
        yield f"  disk     {quantity(fields['free_bytes'], 'B')} free"
        yield f"  load     {fields['busy_cores']} cores busy, load average {fields['load']}"
        if fields["build_seconds"] is not None:
            yield f"  build    {quantity(fields['build_seconds'], 's')}"
        if fields["ok"] and fields["metrics"]:
            yield f"  run      {metrics_text(fields['metrics'], units)}"
        yield from (f"  warning  {text}" for text in fields["warnings"])
    if fields["error"]:
        yield textwrap.indent(textwrap.dedent(fields["error"]), "  ")
        if "python" in fields:
            yield "  The login worked. If only this configuration fails, give one that works as [baseline]."
