"""Arguments and flags that several commands share."""

import glob
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from perfcamp.inventory.campaigns.amounts import seconds_of
from perfcamp.orchestrator.clusters.spec import LEASE_SECONDS, ClusterSpec


def _campaigns(incomplete: str) -> list[str]:
    """For shell completion. If no built-in fits, the shell completes files by itself."""
    from perfcamp.inventory.systems import built_ins

    names = [name for name in built_ins() if name.startswith(incomplete)]
    return [*names, *sorted(glob.glob(f"{glob.escape(incomplete)}*"))] if names else []


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A campaign's folder.")]
Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE", help="A campaign file, a built-in or a feature model.", autocompletion=_campaigns
    ),
]
Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="Measurements: CSV, xlsx, JSON, Markdown, or a tool's export."),
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A campaign's folder or a model file.")]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="[default: the first that was learned]")]
Maximize = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="As --metric, for a metric where more is better.")
]
Minimize = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="As --metric, for a metric where less is better.")
]
Rows = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="COLUMN=VALUE", help="Read only the rows with this value."),
]
AsOptions = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="COLUMN", help="Treat this column as an option."),
]
Ignored = Annotated[
    list[str] | None,
    typer.Option("--ignore", metavar="COLUMN", help="Treat this column as neither an option nor a metric."),
]
Failed = Annotated[
    list[str] | None,
    typer.Option("--failed", metavar="VALUE", help="A metric's value that marks a failed run."),
]
MAX_SEED = 2**32 - 1
Seed = Annotated[int, typer.Option(min=0, max=MAX_SEED, metavar="N")]
LEARNERS = "auto, decart, cart, influence, gp, or a class such as sklearn.svm.SVR."
CampaignFile = Annotated[
    str,
    typer.Argument(
        metavar="CAMPAIGN",
        help="A campaign file, a campaign's folder, or a built-in such as demo.",
        autocompletion=_campaigns,
    ),
]
Conditions = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="CONDITION", help='A limit on options or metrics, such as "size < 1e6".'),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show the log on standard error.")]
From = Annotated[
    list[Path] | None,
    typer.Option("--from", metavar="MODEL", help="Start from an older campaign's folder or model file."),
]
Slots = Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Runs at a time on each host.")]
Wait = Annotated[
    str | None, typer.Option(metavar="TIME", help="How long to wait when no host is left. [default: 10m]")
]


def on_slots(cluster: ClusterSpec, slots: int, wait: str | None) -> ClusterSpec:
    return replace(cluster, slots=slots, wait=None if wait is None else seconds_of(wait, "--wait"))


def _cluster(
    hosts: Annotated[
        str | None,
        typer.Option(
            metavar="A,B|FILE", help="SSH hosts, a TOML file of hosts or of batch jobs, or 'allocation'."
        ),
    ] = None,
    ssh_config: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: ~/.ssh/config]")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers are the hosts.")
    ] = None,
    tls_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate authority of --scheduler.")
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your certificate for --scheduler.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="That certificate's key.")] = None,
    lease: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help=f"How long a host may be silent before it counts as lost. [default: {LEASE_SECONDS:g}s]",
        ),
    ] = None,
) -> ClusterSpec:
    seconds = LEASE_SECONDS if lease is None else seconds_of(lease, "--lease")
    return ClusterSpec(hosts, ssh_config, scheduler, tls_ca, tls_cert, tls_key, seconds)


def with_cluster_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags of `_cluster` in place of its parameter `cluster`.

    Typer reads flags from a signature, so the signature is what is rewritten.
    """
    flags, own = inspect.signature(_cluster).parameters, inspect.signature(command)
    parameters = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for name, parameter in own.parameters.items()
        for flag in (flags.values() if name == "cluster" else [parameter])
    ]

    @wraps(command)
    def with_flags(**values: Any) -> None:
        command(cluster=_cluster(**{name: values.pop(name) for name in flags}), **values)

    with_flags.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {flag.name: flag.annotation for flag in parameters}
    return with_flags
