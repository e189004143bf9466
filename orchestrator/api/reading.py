"""The functions that need no host: opening results, learning from tables, and looking at spaces."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from perfcamp.inventory.campaigns.amounts import fraction_of
from perfcamp.inventory.campaigns.definition import load_campaign, load_space
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.tables.cells import write_cell
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.api.arguments import (
    Count,
    Names,
    PathName,
    Seed,
    checked,
    listed,
    path_of,
    paths_of,
    showing,
    table_or_path,
)
from perfcamp.orchestrator.api.comparison import ComparisonResult, HistoryResult
from perfcamp.orchestrator.api.result import CampaignResult
from perfcamp.orchestrator.events import Notice, ignore
from perfcamp.orchestrator.operations import importing
from perfcamp.orchestrator.operations.built_ins import describe_built_ins, write_campaign
from perfcamp.orchestrator.operations.learn import Columns, learn_table
from perfcamp.orchestrator.operations.space import SpaceSummary, draw_sample, summarize_space
from perfcamp.orchestrator.store.export import salvaged

Source = PathName | Mapping[str, Any] | Space  # of a space


@checked
def load(path: PathName) -> CampaignResult:
    """Opens a campaign's folder, also while it runs, or a model file."""
    return CampaignResult(Path(path).expanduser().absolute())


@checked
def load_comparison(directory: PathName) -> ComparisonResult:
    """Opens the folder of a comparison."""
    return ComparisonResult(Path(directory).expanduser().absolute())


@checked
def load_history(directory: PathName) -> HistoryResult:
    """Opens the folder of a history."""
    return HistoryResult(Path(directory).expanduser().absolute())


@checked
def learn(
    data: pd.DataFrame | PathName,
    metric: Names = (),
    *,
    maximize: Names = (),
    minimize: Names = (),
    where: Mapping[str, Any] | None = None,
    option: Names = (),
    workload: Names = (),
    ignore: Names = (),
    failed: str | float | Sequence[str | float] = (),
    learner: Any = "auto",
    start_from: PathName | Sequence[PathName] = (),
    seed: Seed = 0,
    progress: bool = True,
) -> CampaignResult:
    """Learns a model from a DataFrame or a file of measurements.

    Args:
        metric: The columns to learn. By default the only result, or else the last column.
        maximize, minimize: As `metric`, and says whether more or less is better. Otherwise its name tells.
        where: Reads only the rows with these values, by column.
        option, workload, ignore: Columns that are options, that are given to you, and that are neither.
        failed: Values of a metric that mark a failed run.
        learner: A learner's name, or a scikit-learn regressor.
    """
    markers = list(map(write_cell, [failed] if isinstance(failed, str | int | float) else failed))
    named = map(listed, (metric, maximize, minimize, option, workload, ignore))
    columns = Columns({name: str(value) for name, value in (where or {}).items()}, *named, failed=markers)  # type: ignore[misc]
    with showing(progress) as listener:
        table, model, notes = learn_table(
            table_or_path(data), columns, learner, seed, paths_of(start_from), listener
        )
        for note in dict.fromkeys([*table.notes, *notes]):
            listener(Notice(note))
    path = Path("model.json")
    return CampaignResult(path, Results.of_model(model, path))


@checked
def import_measurements(
    directory: PathName,
    data: pd.DataFrame | PathName,
    *,
    campaign: PathName | None = None,
    metric: str | None = None,
) -> dict[str, Any]:
    """Adds measurements made elsewhere to a campaign. Returns the fields of `perfcamp import --json`.

    `campaign` is its file, if it has not been run yet. `metric` is the column that holds its first metric.
    """
    file = None if campaign is None else str(campaign)
    done = importing.import_measurements(Path(directory).expanduser(), table_or_path(data), file, metric)
    return done.to_data()


@checked
def salvage(directory: PathName) -> pd.DataFrame:
    """The measurements that can still be read from a damaged store."""
    header, rows = salvaged(Path(directory).expanduser())
    return pd.DataFrame(list(rows), columns=header)


@checked
def space(source: Source, *, timeout: Annotated[float, Field(ge=0, le=1e6)] = 30) -> SpaceSummary:
    """Counts the valid configurations of a campaign or a feature model, for at most so many seconds."""
    return summarize_space(_space_of(source), timeout, ignore)


@checked
def sample(
    space: Source,
    strategy: str | list[Configuration] = "random",
    numeric: str | None = None,
    n: Count | None = None,
    seed: Seed = 0,
) -> list[Configuration]:
    """Valid configurations of a campaign, a feature model or a `Space`: none twice, and at most `n`."""
    return list(draw_sample(_space_of(space), strategy, numeric, n, seed))


@checked
def systems() -> pd.DataFrame:
    """The built-in systems, and what each needs."""
    return pd.DataFrame.from_dict(describe_built_ins(), orient="index").rename_axis("name")


@checked
def init(system: str | None = None, directory: PathName = ".") -> Path:
    """Writes a campaign file to edit: a short example, or a copy of a built-in. Returns its path."""
    return write_campaign(system, Path(directory).expanduser())[0]


@checked
def study(
    data: PathName,
    *,
    formula: PathName | None = None,
    metric: str | None = None,
    where: Mapping[str, Any] | None = None,
    option: Names = (),
    ignore: Names = (),
    failed: Names = (),
    learner: Names = (),
    resampling: Names = (),
    tuning: Names = (),
    strategy: Names = (),
    sizes: str | Sequence[int] = "N-5N",
    unit: Count | None = None,
    seeds: Count = 10,
    target: str | float = "10%",
    precision: Annotated[float, Field(gt=0)] = 1,
    directory: PathName | None = None,
    workers: Count | None = None,
    progress: bool = True,
) -> dict[str, pd.DataFrame]:
    """Compares learners and strategies on a known population. Returns the tables of `perfcamp study`.

    It starts worker processes, so a script must call it under `if __name__ == "__main__":`.
    """
    from perfcamp.orchestrator.study.population import PopulationSource  # late, as Dask is
    from perfcamp.orchestrator.study.running import Design, run_study

    rows = tuple(f"{name}={value}" for name, value in (where or {}).items())
    roles = (tuple(listed(columns)) for columns in (option, ignore, failed))
    source = PopulationSource(str(data), path_of(formula), metric, precision, rows, *roles)
    counts = sizes if isinstance(sizes, str) else ",".join(map(str, sizes))
    design = Design(
        listed(learner), listed(resampling), listed(tuning), listed(strategy), counts, unit, seeds
    )
    error = fraction_of(target, "--target")
    with showing(progress) as listener:
        return run_study(source, design, error, path_of(directory), workers, listener).tables


def _space_of(source: Source) -> Space:
    if isinstance(source, Space):
        return source
    return load_campaign(source).space if isinstance(source, Mapping) else load_space(source)
