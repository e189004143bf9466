"""`perfcamp study`."""

import time
from pathlib import Path

import pandas as pd

from inventory.errors import InputError
from inventory.tables.cells import printable
from inventory.tables.inference import suspect_options
from inventory.tables.writing import write_csv
from learners.errors import has_relative_error
from orchestrator.cli.printing import print_json, say
from orchestrator.study.design import Trial
from orchestrator.study.plots import draw
from orchestrator.study.results import open_results
from orchestrator.study.running import run_all
from orchestrator.study.subject import MAX_GENERATED, Subject, SubjectSource
from orchestrator.study.tables import TABLES, tabulate
from orchestrator.study.text import records, sections
from orchestrator.wording import counted

_LINE_SECONDS = 5


def run_study(
    source: SubjectSource,
    subject: Subject,
    trials: list[Trial],
    target: float,
    folder: Path,
    workers: int,
    as_json: bool,
) -> None:
    digest = subject.digest
    if Path(source.data).resolve() in {(folder / f"{name}.csv").resolve() for name in TABLES}:
        raise InputError(source.data, "would be overwritten by the study's tables", "Give another --dir.")
    with open_results(folder, digest) as results:
        ended = results.read()
        left = [trial for trial in trials if trial not in ended]
        say(f"{counted(len(trials), 'trial')}, {len(left):,} to make. Results go to {folder}")
        done, said = len(trials) - len(left), time.monotonic()
        for batch in run_all(source, digest, left, workers, folder):
            results.add(batch)
            ended.update(batch)
            done += len(batch)
            if time.monotonic() - said > _LINE_SECONDS:
                say(f"{done:,} of {len(trials):,}")
                said = time.monotonic()
        tables = tabulate({trial: ended[trial] for trial in trials}, target)
        title = f"{subject.metric} of {Path(source.data).name}"
        _write(tables, printable(title), target, folder)
    notes = list(suspect_options(subject.space))
    if source.formula and len(subject.keys) == MAX_GENERATED:
        notes.append(f"The population is {MAX_GENERATED:,} uniform draws, and strategies choose among those.")
    if not has_relative_error(subject.values):
        notes.append("The metric is zero or negative somewhere, so errors are absolute, over its mean size.")
    if as_json:
        shown = {name: records(table) for name, table in tables.items() if name != "trials"}
        about = {"population": len(subject.keys), "metric": subject.metric, "trials": len(trials)}
        print_json({**about, **shown, "notes": notes, "directory": str(folder)})
    else:
        heading = f"{title}: {counted(len(subject.keys), 'configuration')}. Means ± their 95% margins."
        files = f"The tables are in {folder} as CSV, and the plots as curves.svg and pareto.svg."
        print(printable("\n\n".join([heading, *sections(tables, target), *notes, files])))


def _write(tables: dict[str, pd.DataFrame], title: str, target: float, folder: Path) -> None:
    try:
        for name, table in tables.items():
            with (folder / f"{name}.csv").open("w", encoding="utf-8") as file:
                write_csv(file, list(table.columns), (list(row.values()) for row in records(table)))
        draw(tables, title, target, folder)
    except OSError as error:
        remedy = "The trials are kept. Make room or close the file, then run the same command."
        raise InputError(error.filename or folder, f"cannot be written: {error.strerror}", remedy) from None
