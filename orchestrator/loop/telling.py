"""Checking what `tell` is given, and making the result that is stored."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.errors import InputError, listing, shorten
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.timings.cores import CoreState
from perfcamp.orchestrator.records import Job, Purpose, Result, RunStatus


def told_result(
    definition: Definition,
    job: Job,
    metrics: float | Mapping[str, float] | None,
    status: str,
    details: Mapping[str, Any],
) -> Result:
    """Refuses metrics that do not suit the status or the campaign."""
    where = f"The result of job {job.id}"
    if details.get("drift") or not _is_core_state(details.get("cores")):
        raise InputError(where, "has `cores` or `drift` that no probe would give", "Leave those out.")
    if details.get("part_of") or (details.get("benchmarks") and not definition.is_suite):
        raise InputError(where, "has `benchmarks` or `part_of`, which are for a suite", "Leave those out.")
    if status != RunStatus.OK:
        if metrics:
            raise InputError(where, f"a run with status '{status}' has no metrics", "Leave the metrics out.")
        return Result(status, **details)
    if job.purpose == Purpose.PROFILE:  # a profiler spoils every metric
        return replace(Result(status, **details), benchmarks=None)
    if details.get("benchmarks") and definition.is_suite:
        return Result(status, **details)
    if not isinstance(metrics, Mapping):
        metrics = {} if metrics is None else {definition.learned[0]: metrics}
    if not all(hasattr(row, "__float__") and math.isfinite(row) for row in metrics.values()):
        why = f"{shorten(str(dict(metrics)))} are not all finite numbers"
        raise InputError(where, why, "Tell a failure as status='failed'.")
    told = {name: value if type(value) is int else float(value) for name, value in metrics.items()}
    result = with_formulas(definition, job.configuration, Result(status, told, **details))
    allowed = result.metrics if definition.system.names_its_metrics else definition.metrics
    if result.worked and not set(definition.needed) <= set(result.metrics) <= set(allowed):
        remedy = f"Tell {definition.needed} and no metric but {definition.metrics}."
        raise InputError(where, f"has {listing(metrics) or 'no metric'}", remedy)
    return result


def _is_core_state(cores: Any) -> bool:
    try:
        state = CoreState(1) if cores is None else CoreState(**cores)
        shares = state.taken, state.uneven, state.working
        is_in_range = state.probe > 0 and state.threads >= 1 and 0 <= min(shares) <= max(shares) <= 1
        return all(map(math.isfinite, state)) and is_in_range
    except TypeError:
        return False


def with_formulas(definition: Definition, configuration: Configuration, result: Result) -> Result:
    """Adds the metrics that have a formula. A run for which a formula has no value counts as failed."""
    try:
        metrics = definition.with_formulas(configuration, result.metrics) if result.worked else {}
    except NoValueError as error:
        return replace(result, status=RunStatus.FAILED, metrics={}, reason=str(error))
    return replace(result, metrics=metrics)
