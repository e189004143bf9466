"""What `perfcamp.compare` returns."""

from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.api.arguments import PathName, checked, page_path, path_of
from perfcamp.orchestrator.changes import Gap, Region, Row
from perfcamp.orchestrator.report.changes import Outcome, as_text
from perfcamp.orchestrator.report.files import report_path, write_comparison
from perfcamp.orchestrator.report.template import filled
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.export import results
from perfcamp.orchestrator.store.reader import StoreReader


class ComparisonResult:
    """Whether and where a new version is worse than an old one."""

    def __init__(self, directory: Path) -> None:
        with StoreReader(directory) as store:
            outcome = Outcome.of(store)
        if not outcome:
            raise InputError(directory, "holds a campaign, and no comparison", "Open it with perfcamp.load.")
        self.directory, self._outcome = directory, outcome

    @property
    def verdict(self) -> str:
        """One of "clean", "regressed", "undecided" and "failed", once it has ended."""
        return str(self.status.state)

    @property
    def status(self) -> Status:
        return self._outcome.status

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

    @checked
    def runs(self, output: bool = False) -> pd.DataFrame:
        """A row for each run. The column `_version` is "old" or "new"."""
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


def _frame(regions: list[Region]) -> pd.DataFrame:
    columns = dict.fromkeys(["where", *(field.name for field in fields(Region))])
    return pd.DataFrame(list(map(asdict, regions)), columns=list(columns))
