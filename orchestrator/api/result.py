"""What `perfcamp.run`, `load` and `learn` return."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Unpack

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.objects import Objects
from perfcamp.inventory.errors import InputError, known, listing
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.tables.configurations import read_configurations
from perfcamp.inventory.tables.formats import read_table
from perfcamp.inventory.tables.frames import table_of_frame
from perfcamp.orchestrator.analysis.explain import Explanation, explain, explain_difference
from perfcamp.orchestrator.analysis.naming import named_configuration
from perfcamp.orchestrator.analysis.predict import ADDED_COLUMNS, doubts, predicted_columns
from perfcamp.orchestrator.analysis.recommendations import Recommendation, with_metrics
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.api.arguments import (
    Hosts,
    Names,
    PathName,
    checked,
    cluster_of,
    listed,
    page_path,
    path_of,
    plain_values,
    showing,
)
from perfcamp.orchestrator.events import Notice
from perfcamp.orchestrator.operations.best import Question, answer_best
from perfcamp.orchestrator.output import write_file
from perfcamp.orchestrator.report.answer import answer_of
from perfcamp.orchestrator.report.contents import Contents, read_store
from perfcamp.orchestrator.report.figures import KINDS, figure_of, named_figures
from perfcamp.orchestrator.report.files import report_path, write_page
from perfcamp.orchestrator.report.page import make_page, page_of, quietly
from perfcamp.orchestrator.report.summary import findings, last_failure
from perfcamp.orchestrator.report.template import filled
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.export import export_file, results
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.wording import counted, ranking_verdict, settings

Row = Mapping[str, Any] | pd.Series  # a configuration


class CampaignResult:
    """A campaign's results and its model, or a model alone.

    It follows a campaign that is still running. Each DataFrame has its caveats in `attrs["notes"]`.
    """

    def __init__(
        self,
        path: Path,
        learned: Results | None = None,
        function: Function | None = None,
        objects: Objects | None = None,
    ) -> None:
        self._function, self._objects = function, objects or Objects()
        self.directory = path if path.is_dir() and not learned else None
        """The campaign's folder. None for a model alone."""
        self._loaded = None if self.directory else learned or Results.load(path)
        if self.directory:
            with StoreReader(path, is_brief=True) as store:
                if store.findings():
                    raise InputError(path, "holds a comparison", "Open it with perfcamp.load_comparison.")

    @property
    def status(self) -> Status:
        """The fields of `perfcamp status --json`, such as `state`, `error` and `measured`."""
        with StoreReader(self._folder("status"), is_brief=True) as store:
            return store.status()

    @checked
    def predict(
        self, configurations: pd.DataFrame | Row | PathName | Sequence[Row], metric: str | None = None
    ) -> pd.DataFrame:
        """The table with `predicted` added, and `predicted_low` and `predicted_high` for its 90% interval.

        It takes a DataFrame or a file with a column for each option, or configurations as dictionaries.
        Those may leave out options, which are then as in the baseline. Doubtful rows get a warning.
        """
        found = self._results()
        name, (frame, asked) = found.metric(metric), self._read(configurations)
        with quietly():
            added, doubted = predicted_columns(found, name, asked), doubts(found, name, asked)
        for text in doubted:
            warnings.warn(text, stacklevel=5)
        frame = frame.drop(columns=list(ADDED_COLUMNS), errors="ignore")
        frame = frame.assign(**{column: np.array(cells, dtype=float) for column, cells in added.items()})
        return self._noted(frame, name)

    @checked
    def best(
        self,
        n: Annotated[int, Field(ge=1, le=1000)] | None = None,
        where: Names = (),
        *,
        metric: Names = (),
        maximize: Names = (),
        minimize: Names = (),
        baseline: Row | None = None,
        per_workload: bool = False,
        across: str | None = None,
        weights: Mapping[Any, float] | None = None,
        confirm: bool = False,
        turns: Annotated[int, Field(ge=2, le=100)] | None = None,
        campaign: PathName | None = None,
        measure: Callable[..., Any] | None = None,
        **cluster: Unpack[Hosts],
    ) -> pd.DataFrame:
        """The best configurations: a row for each, and a column for each option and metric.

        `_source` says whether the first metric is measured, predicted or confirmed, and `_low` and `_high`
        are its range. Several metrics give their Pareto front.

        Args:
            n: How many. By default 10, or 3 across workloads.
            where: Limits on options or metrics, such as "size < 1e6".
            metric, maximize, minimize: What to rank by: by its goal, upwards, or downwards.
            baseline: The configuration to compare with, if the campaign has none or there is no campaign.
            per_workload, across, weights: With workloads: the best for each, or how they count together.
            confirm, turns: Measures them so many times each, beside the baseline, and ranks by those runs.
            campaign, measure, cluster: For that: the campaign file if it has moved, its function, and where.
        """
        found = Results.load(self._folder("campaign"), str(campaign)) if campaign else self._results()
        shares = {str(name): weight for name, weight in (weights or {}).items()}
        usual = None if baseline is None else settings(self._options_in(baseline))
        aims = listed(metric), listed(maximize), listed(minimize)
        question = Question(*aims, listed(where), usual, n, per_workload, across, shares, confirm, turns)
        function = Function(measure) if measure else self._function
        with showing(confirm) as listener, warnings.catch_warnings(action="ignore", category=UserWarning):
            answer = answer_best(found, question, cluster_of(cluster), listener, function)
            best = with_metrics(found, answer.whole, found.metrics, answer.workloads)
            for ranking in filter(None, answer.rankings):
                self._loaded = None
                listener(Notice(ranking_verdict(ranking)))
        rows = [_row(pick, next(iter(best.goals))) for pick in best.configurations]
        frame = pd.DataFrame(rows, columns=None if rows else [*found.model.space.options, *found.metrics])
        frame.attrs["notes"] = best.notes
        return self._with_objects(frame)

    @checked
    def effects(self, metric: str | None = None) -> pd.DataFrame:
        """The options that matter, the largest first, with a row for each of their values.

        `change` is what going there from `reference` does on average. In nine configurations of ten, it lies
        between `low` and `high`. `swing` is how far the option's best and worst value are apart on average,
        and `share` is that relative to the prediction. `attrs` names the `irrelevant` and `unknown` options.
        """
        found = self._explanation(metric)
        rows = [
            [effect.option, effect.reference, *vars(level).values(), effect.swing, effect.share]
            for effect in found.effects
            for level in effect.levels
        ]
        columns = ["option", "reference", "value", "change", "low", "high", "swing", "share"]
        frame = pd.DataFrame(rows, columns=columns, dtype=object).astype(dict.fromkeys(columns[3:], float))
        frame.attrs |= {name: value for name, value in asdict(found).items() if name != "effects"}
        return self._noted(frame, found.metric)

    @checked
    def interactions(self, metric: str | None = None) -> pd.DataFrame:
        """Pairs of options. `change` is what the first does at each of two values of the second."""
        found = self._explanation(metric)
        rows = [
            [pair.options[0], *pair.values[0], pair.options[1], other, change]
            for pair in found.interactions
            for other, change in zip(pair.values[1], (pair.without, pair.within), strict=True)
        ]
        columns = ["option", "reference", "value", "other_option", "other_value", "change"]
        frame = pd.DataFrame(rows, columns=columns, dtype=object)
        return self._noted(frame.astype({"change": float}), found.metric)

    @checked
    def explain(
        self, start: str | Row = "baseline", end: str | Row = "best", metric: str | None = None
    ) -> pd.DataFrame:
        """Why two configurations differ: each option's part of the predicted `change`.

        Each is "baseline", "best" or a dictionary. `end` needs only the options that differ.
        """
        loaded = self._results()
        ends = (side if isinstance(side, str) else settings(self._options_in(side)) for side in (start, end))
        with quietly():
            found = explain_difference(loaded, metric := loaded.metric(metric), *ends)
        rows = [[key, found.start[key], found.end[key], part] for key, part in found.contributions.items()]
        frame = pd.DataFrame(rows, columns=["option", "start", "end", "change"], dtype=object)
        frame.attrs |= {"before": found.before, "after": found.after}
        return self._noted(frame.astype({"change": float}), metric)

    @checked
    def measurements(self) -> pd.DataFrame:
        """A row for each configuration that was tried: its options, its metrics and its `status`."""
        if self.directory:
            return self._with_objects(results(self.directory))
        model = self._results().model
        outcomes = {key: {**row, "status": "ok"} for key, row in model.measured.items()}
        outcomes |= {key: {"status": "failed"} for key in model.failed if key not in outcomes}
        return pd.DataFrame([{**model.space.configuration(key), **row} for key, row in outcomes.items()])

    @checked
    def runs(self, output: bool = True) -> pd.DataFrame:
        """A row for each run. With `output`, `_reason` says why one failed, and `_stderr` has a traceback."""
        return self._with_objects(results(self._folder("runs"), runs=True, output=output))

    @checked
    def export(self, path: PathName, *, runs: bool = False, output: bool = False) -> None:
        """Writes the measurements, or the runs, as CSV or as an .xlsx workbook in which text stays text."""
        export_file(self._folder("export"), Path(path).expanduser(), runs, output)

    @checked
    def save(self, path: PathName) -> None:
        """Writes the model to a file, which `load` and the commands take."""
        file = report_path(self.directory, path_of(path)) if self.directory else Path(path).expanduser()
        write_file(file, "-o", self._results().model.to_json())

    @checked
    def plot(self, kind: str = "curves", metric: str | None = None, *, where: Names = ()) -> Figure:
        """One plot of the report.

        `kind` is "curves", "effects", "interactions", "search", "trade-off", "workloads", "growth",
        "predictions", "learning" or "drift".
        """
        contents = self._contents(metric, where)
        with quietly():
            if figure := figure_of(contents, known(kind, KINDS, "kind"), contents.metric):
                return figure
            others = listing(name for name, _ in named_figures(contents))
        raise InputError("kind", f"there is nothing to draw for '{kind}'", f"These results have: {others}.")

    @checked
    def plots(self, metric: str | None = None, *, where: Names = ()) -> dict[str, Figure]:
        """All plots of the report, by name."""
        with quietly():
            return dict(named_figures(self._contents(metric, where)))

    @checked
    def report(self, path: PathName | None = None, *, metric: str | None = None, where: Names = ()) -> Path:
        """Writes the HTML report, and returns its path."""
        output = report_path(self.directory or self._results().path, page_path(path))
        if self.directory:
            write_page(make_page(self.directory, metric, listed(where)), output)
        else:
            write_page(page_of(self._contents(metric, where)), output)
        return output

    def __repr__(self) -> str:
        if not self.directory:
            found = self._results()
            rows, options = len(found.values), len(found.model.space.options)
            heading = f"A model from {counted(rows, 'configuration')} of {counted(options, 'option')}"
            return "\n".join([heading, *map(found.caveat, found.model.learners)])
        with StoreReader(self.directory, is_brief=True) as store:
            status = store.status()
            failure = [] if status.measured else last_failure(store)
        return "\n\n".join([findings(status), *status.notes, *failure])

    def _repr_html_(self) -> str:
        answer = None
        with suppress(InputError), quietly():  # there is no model yet
            answer = answer_of(self._contents(None, ()))
        return filled("notebook.html", {"text": repr(self), "answer": answer})

    def _folder(self, wanted: str) -> Path:
        if not self.directory:
            remedy = "Load the campaign's folder."
            raise InputError(wanted, "needs a campaign's folder, and this is only a model", remedy)
        return self.directory

    def _results(self) -> Results:
        if self.directory and not (self._loaded and self._loaded.status == self.status):
            self._loaded = Results.load(self.directory)
        assert self._loaded
        return self._loaded

    def _contents(self, metric: str | None, where: Names) -> Contents:
        found, history = None, None
        if self.directory:
            with StoreReader(self.directory) as store:
                found, history = read_store(store, metric)
        return Contents(found or self._results(), history, metric, listed(where))

    def _explanation(self, metric: str | None) -> Explanation:
        with quietly():
            return explain(found := self._results(), found.metric(metric))

    def _noted(self, frame: pd.DataFrame, metric: str) -> pd.DataFrame:
        found = self._results()
        frame.attrs |= {"metric": metric, "unit": found.unit(metric), "notes": found.notes(metric)}
        return frame

    def _with_objects(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With the campaign's objects in place of their labels, so that a row can be passed on."""
        for name, objects in self._objects.by_option.items():
            if isinstance(next(iter(objects)), str):
                cells = [self._objects.object_of(name, label) for label in frame[name]]
                frame[name] = pd.Series(cells, frame.index, object)
        return frame

    def _with_labels(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = (name for name in self._objects.by_option if name in frame)
        return frame.assign(
            **{name: [self._objects.value_of(name, item) for item in frame[name]] for name in names}
        )

    def _options_in(self, row: Row) -> Configuration:
        """The options alone, since a row of `best` or `measurements` has metrics too."""
        values = plain_values(self._objects.to_values(dict(row)))
        others = (*self._results().metrics, "status")
        return {name: value for name, value in values.items() if name not in others}

    def _read(
        self, given: pd.DataFrame | Row | PathName | Sequence[Row]
    ) -> tuple[pd.DataFrame, list[Configuration]]:
        space = (found := self._results()).model.space
        if isinstance(given, pd.DataFrame):
            return given, read_configurations(table_of_frame(self._with_labels(given)), space)
        if isinstance(given, Mapping | pd.Series):
            given = [given]
        if isinstance(given, str) or not isinstance(given, Sequence):
            table = read_table(Path(given).expanduser(), expected=space.options)
            asked = read_configurations(table, space)
            typed = {name: [configuration[name] for configuration in asked] for name in space.options}
            return pd.DataFrame(table.columns | typed), asked
        asked = [named_configuration(found, self._options_in(row), "the configuration") for row in given]  # type: ignore[arg-type]
        return self._with_objects(pd.DataFrame(asked, columns=list(space.options))), asked


def _row(recommendation: Recommendation, metric: str) -> dict[str, Any]:
    first = recommendation.metrics[metric]
    optional = {"_loss": recommendation.loss, "_failure_chance": recommendation.failure_chance}
    return {
        **recommendation.configuration,
        **{name: figure.value for name, figure in recommendation.metrics.items()},
        "_source": str(first.source),
        "_low": first.low,
        "_high": first.high,
        **{name: value for name, value in optional.items() if value is not None},
        **{f"_{step}": line for step, line in recommendation.commands.items()},
    }
