"""What `perfcamp.compare` and `perfcamp.history` return."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import ClassVar

import pandas as pd
from matplotlib.figure import Figure

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.api.arguments import PathName, checked, page_path, path_of
from perfcamp.orchestrator.changes import Commit, Culprit, Gap, Region, Row
from perfcamp.orchestrator.report.changes import Outcome
from perfcamp.orchestrator.report.files import report_path, write_comparison
from perfcamp.orchestrator.report.outcomes import as_text
from perfcamp.orchestrator.report.template import filled
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.export import results
from perfcamp.orchestrator.store.reader import StoreReader


class _PairedResult:
    """What the results of a comparison and of a history share."""

    _KIND: ClassVar[str]

    def __init__(self, directory: Path) -> None:
        with StoreReader(directory) as store:
            outcome = Outcome.of(store)
        kind = "campaign" if not outcome else "history" if outcome.findings.timeline else "comparison"
        if not outcome or kind != self._KIND:
            opener = "load" if kind == "campaign" else f"load_{kind}"
            raise InputError(
                directory, f"holds a {kind}, and no {self._KIND}", f"Open it with perfcamp.{opener}."
            )
        self.directory, self._outcome = directory, outcome

    @property
    def verdict(self) -> str:
        """One of "clean", "regressed", "undecided" and "failed", once it has ended."""
        return str(self.status.state)

    @property
    def status(self) -> Status:
        return self._outcome.status

    @checked
    def runs(self, output: bool = False) -> pd.DataFrame:
        """A row for each run. The column `_version` is "old" or "new", or in a history a `version`."""
        return results(self.directory, runs=True, output=output)

    def plots(self) -> dict[str, Figure]:
        """All plots of the report, by name."""
        from perfcamp.orchestrator.report.comparison import comparison_figures

        with StoreReader(self.directory) as store:
            return comparison_figures(store, self._outcome)

    @checked
    def report(
        self, path: PathName | None = None, *, markdown: PathName | None = None, junit: PathName | None = None
    ) -> Path:
        """Writes the HTML page, and returns its path. It can also write a Markdown summary and JUnit XML."""
        output = report_path(self.directory, page_path(path))
        files = {"--html": output, "--markdown": path_of(markdown), "--junit": path_of(junit)}
        write_comparison(self.directory, {flag: file for flag, file in files.items() if file})
        return output

    def __repr__(self) -> str:
        return as_text(self._outcome)

    def _repr_html_(self) -> str:
        return filled("notebook.html", {"text": repr(self), "answer": None})


class ComparisonResult(_PairedResult):
    """Whether and where a new version is worse than an old one."""

    _KIND = "comparison"

    @property
    def change(self) -> float | None:
        """Of the first metric over the whole space. 0.1 means that the new values are 10% higher."""
        change: float | None = self._outcome.to_data()["change"]
        return change

    @property
    def regions(self) -> pd.DataFrame:
        """Where a metric has changed, the worst first, with the fields of `perfcamp compare --json`."""
        return _frame([region for region in self._outcome.findings.regions if region.metric])

    @property
    def failing(self) -> pd.DataFrame:
        """Where configurations newly fail, or without `is_worse` newly work."""
        return _frame([region for region in self._outcome.findings.regions if not region.metric])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each configuration and metric that was measured, the worst first."""
        columns = dict.fromkeys(
            ["configuration", "metric", "old", "new", *(field.name for field in fields(Row))]
        )
        return pd.DataFrame(list(map(asdict, self._outcome.findings.table)), columns=list(columns))

    @property
    def uncompared(self) -> pd.DataFrame:
        """What fails in both versions, and what only one version has."""
        gaps = self._outcome.findings.uncompared
        return pd.DataFrame(list(map(asdict, gaps)), columns=[field.name for field in fields(Gap)])


class HistoryResult(_PairedResult):
    """The commits that changed performance, and under which options."""

    _KIND = "history"

    @property
    def changes(self) -> pd.DataFrame:
        """The oldest first, with the fields of `perfcamp history --json`."""
        timeline = self._outcome.findings.timeline
        columns = dict.fromkeys(["commit", "since", "where", *(field.name for field in fields(Culprit))])
        return pd.DataFrame(list(map(asdict, timeline.changes if timeline else ())), columns=list(columns))

    @property
    def commits(self) -> pd.DataFrame:
        """Those that were measured."""
        timeline = self._outcome.findings.timeline
        rows = list(map(asdict, timeline.measured if timeline else ()))
        return pd.DataFrame(rows, columns=[field.name for field in fields(Commit)])


def _frame(regions: list[Region]) -> pd.DataFrame:
    columns = dict.fromkeys(["where", *(field.name for field in fields(Region))])
    return pd.DataFrame(list(map(asdict, regions)), columns=list(columns))
