"""Predictions for given configurations, and the reasons to doubt them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from perfcamp.inventory.errors import listing
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.tables.cells import write_cell
from perfcamp.learners.growth.extrapolation import Growth
from perfcamp.orchestrator.analysis.best import RISKY
from perfcamp.orchestrator.analysis.cautions import unseen_text
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.wording import counted, settings

ADDED_COLUMNS = ("predicted", "predicted_low", "predicted_high", "predicted_failure")


def predicted_columns(
    results: Results, metric: str, configurations: list[Configuration]
) -> dict[str, list[float | None]]:
    """The column `predicted_failure` is there only if some configuration has failed."""
    rows = results.model_of(metric).predict_with_intervals(configurations, metric)
    columns = [[row[place] for row in rows] for place in range(3)]
    if (chances := results.failure_chances(configurations)) is not None:
        columns.append(chances.round(3).tolist())
    return dict(zip(ADDED_COLUMNS, columns, strict=False))


def doubts(results: Results, metric: str, configurations: list[Configuration]) -> list[str]:
    """The reasons to doubt the predictions for these configurations."""
    model = results.model_of(metric)
    with_law = model.values_by_law(configurations, metric)
    unmeasured = _unmeasured(model, configurations, with_law)
    return [*_impossible(results, configurations), *unmeasured, *_failing(results, configurations)]


def law_text(results: Results, metric: str, growth: Growth) -> str:
    unit = f" (in {results.unit(metric)})" if results.unit(metric) else ""
    factor = ", times a factor for the other options" if growth.has_factor else ""
    where = f", with {settings(growth.where)}" if growth.where else ""
    return f"{metric}{unit} = {growth.law}{factor}{where}"


def _impossible(results: Results, configurations: list[Configuration]) -> Iterator[str]:
    """A table's rows only suggest its constraints, so a configuration that breaks them is not refused."""
    if not results.model.tabular or not (implied := results.domain.implied):
        return
    keys = list(map(results.model.space.key, configurations))
    odd = [key for key, fits in zip(keys, implied.fits(keys), strict=True) if not fits]
    if odd:
        why = unseen_text(implied.unseen_pair(odd[0], is_clash=True)) or "no row is like it"
        example = ". For example, " if len(odd) > 1 else ": "
        yield f"{counted(len(odd), 'configuration')} may be impossible{example}{why}."


def _unmeasured(
    model: Model, configurations: list[Configuration], with_law: set[tuple[str, float]]
) -> Iterator[str]:
    """Warns of the options' values that no measurement has had."""
    for option, column in zip(model.space.options.values(), zip(*model.measured, strict=True), strict=True):
        measured = set(column) - {None}
        asked: set[Any] = {configuration[option.name] for configuration in configurations}
        unseen = asked - measured - {None}
        if option.kind == "number" and measured:
            low, high = min(measured), max(measured)
            unseen = {value for value in unseen if not low <= value <= high}
        by_law = {value for value in unseen if (option.name, value) in with_law}
        outcomes = {"assumes that the growth law goes on": by_law, "is a guess": unseen - by_law}
        for outcome, values in outcomes.items():
            if values:
                shown = listing(
                    f"{value:.6g}" if isinstance(value, float) else write_cell(value)
                    for value in sorted(values)
                )
                yield f"{option.name} = {shown} lies outside what was measured, so the prediction {outcome}."


def _failing(results: Results, configurations: list[Configuration]) -> Iterator[str]:
    model, chances = results.model, results.failure_chances(configurations)
    regions: Counter[str] = Counter()
    failed = risky = 0
    for row, configuration in enumerate(configurations):
        if model.failing.texts and (region := model.failing.holding(configuration)):
            regions[region] += 1
        elif (key := model.space.key(configuration)) in results.failed or key in results.dropouts:
            failed += 1
        elif chances is not None and chances[row] >= RISKY:
            risky += 1
    for text, rows in regions.items():
        yield (
            f"{counted(rows, 'row')} will probably fail, since every configuration tried with {text} failed."
        )
    if failed:
        yield f"{counted(failed, 'row')} failed when tried, so the predicted run may not work."
    if risky:
        yield f"{counted(risky, 'row')} may well fail, as similar configurations did: see predicted_failure."
