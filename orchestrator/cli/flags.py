"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A campaign's folder.")]
Source = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A campaign file, a built-in or a feature model.")
]
Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="Measurements: CSV, xlsx, hyperfine's JSON or SPL Conqueror's XML."),
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A campaign's folder or a model file.")]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="[default: the first that was learned]")]
Maximize = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="As --metric, for one of which more is better.")
]
Rows = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="COLUMN=VALUE", help="Read only the rows with this value."),
]
AsOptions = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="COLUMN", help="An option, though it looks like a result."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")]
LEARNERS = "auto, decart, cart, influence, gp, or a class such as sklearn.svm.SVR."
CampaignFile = Annotated[
    str, typer.Argument(metavar="CAMPAIGN", help="A campaign file, or a built-in such as demo.")
]
Hosts = Annotated[
    str | None,
    typer.Option(metavar="A,B|FILE", help="SSH hosts, or a TOML file of hosts or of Slurm settings."),
]
SshConfig = Annotated[Path | None, typer.Option(metavar="FILE", help="[default: ~/.ssh/config]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers are the hosts.")
]
TlsCa = Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate authority of --scheduler.")]
TlsCert = Annotated[Path | None, typer.Option(metavar="FILE", help="Your certificate for --scheduler.")]
TlsKey = Annotated[Path | None, typer.Option(metavar="FILE", help="That certificate's key.")]
Slots = Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Runs at a time on each host.")]
Wait = Annotated[
    str | None, typer.Option(metavar="TIME", help="How long to wait when no host is left. [default: 10m]")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
