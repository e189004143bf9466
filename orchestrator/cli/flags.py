"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A campaign's folder.")]
Source = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A campaign file, a built-in or a feature model.")
]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="Measurements: CSV, or SPL Conqueror's XML.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")]
LEARNERS = "auto, decart, cart, influence, gp, or a class such as sklearn.svm.SVR."
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
