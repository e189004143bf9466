"""`perfcamp check`."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import typer

from inventory.errors import InputError
from inventory.tables.cells import printable
from orchestrator.cli.flags import (
    CampaignFile,
    Json,
    Verbose,
    with_cluster_flags,
)
from orchestrator.cli.printing import print_json
from orchestrator.cli.signals import stop_on_signals
from orchestrator.clusters.spec import ClusterSpec
from orchestrator.wording import (
    counted,
    error_text,
    failure,
    quantity,
)

if TYPE_CHECKING:
    from orchestrator.operations.check import HostCheck


@with_cluster_flags
def check(
    campaign: CampaignFile, cluster: ClusterSpec, verbose: Verbose = False, as_json: Json = False
) -> None:
    """Try a campaign on each host: login, Python, tools, disk, load, and one build and run."""
    from inventory.campaigns.definition import load_campaign
    from orchestrator.cli.terminal import Terminal
    from orchestrator.operations.check import check_hosts

    stop_on_signals()
    definition = load_campaign(campaign)
    configuration, checks = check_hosts(definition, cluster, Terminal(verbose))
    if not checks:
        rows = counted(len(definition.space.rows or ()), "configuration")
        text = f"{definition.path} replays {rows} from a table, and needs no host."
        print_json({"ok": True, "hosts": {}}) if as_json else print(text)
        return
    hosts = {host: _fields(one) for host, one in checks.items()}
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


def _fields(found: "HostCheck | Exception") -> dict[str, Any]:
    """One host in `--json`."""
    if isinstance(found, Exception):
        return {"ok": False, "error": error_text(found)}
    return {
        "ok": found.run.worked,
        "error": None if found.run.worked else failure(found.run),
        **found.description.facts,
        "free_bytes": found.description.free_bytes,
        "busy_cores": found.busy_cores,
        "cgroups": found.description.has_cgroups,
        "build_seconds": found.build_seconds,
        "load": found.run.load,
        "metrics": found.run.metrics,
        "warnings": found.warnings,
    }


def _lines(host: str, found: dict[str, Any], units: dict[str, str]) -> Iterator[str]:
    yield f"{host}: {'ok' if found['ok'] else 'failed'}"
    if "python" in found:
        figures = (
            f"{name} {quantity(value, units.get(name, ''))}" for name, value in found["metrics"].items()
        )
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
            *([("build", f"{found['build_seconds']:.3g} s")] if found["build_seconds"] is not None else []),
            *[("run", ", ".join(figures))] * (found["ok"] and bool(found["metrics"])),
            *(("warning", text) for text in found["warnings"]),
        ]
        yield from (f"  {name:8} {text}" for name, text in rows)
    if found["error"]:
        yield textwrap.indent(textwrap.dedent(found["error"]), "  ")
