"""What the benchmarks share: calling perfcamp, and printing a table."""

import csv
import io
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.store.reader import StoreReader

_T = TypeVar("_T")
PERFCAMP = [sys.executable, "-m", "perfcamp"]
SHARED = Path(__file__).parent.parent.parent / "shared" / "data"


def perfcamp(*arguments: object) -> str:
    done = subprocess.run([*PERFCAMP, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    return done.stdout


def answer(*arguments: object) -> Any:
    return json.loads(perfcamp(*arguments, "--json"))


def rows(*arguments: object) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(perfcamp(*arguments))))


def measured(*arguments: object) -> tuple[float, float]:
    """A command's seconds and peak megabytes, by GNU time."""
    command = ["/usr/bin/time", "-f", "%e %M", *PERFCAMP, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    seconds, kilobytes = done.stderr.split()[-2:]
    return float(seconds), int(kilobytes) / 1024


def public_table(system: str) -> Path:
    return min(SHARED.glob(f"measurements/{system}.*")).absolute()


def processes_with(variable: str, value: object) -> list[psutil.Process]:
    """Whatever a process starts inherits its variables, so it is found however it hides."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(variable) == str(value):
                found.append(process)
    return found


def stored(folder: Path, read: Callable[[StoreReader], _T], otherwise: _T) -> _T:
    """`otherwise` if the campaign has not made its store yet."""
    with suppress(InputError), StoreReader(folder, is_brief=True) as store:
        return read(store)
    return otherwise


def print_table(header: Sequence[str], body: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row as soon as it is known."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in body:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
