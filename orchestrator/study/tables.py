"""What a study's trials add up to."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from perfcamp.learners.search.improvement import pareto_front
from perfcamp.orchestrator.study.design import Trial
from perfcamp.orchestrator.study.trial import TrialResult

TABLES = ("trials", "curves", "targets", "correlations", "pareto")
METHOD = ["learner", "resampling", "tuning", "strategy"]
FIGURES = ["validation_error", "true_error", "seconds", "quality"]


def tabulate(results: Mapping[Trial, TrialResult], target: float) -> dict[str, pd.DataFrame]:
    rows = [(*trial, *figures) for trial, figures in results.items()]
    trials = pd.DataFrame(rows, columns=[*Trial._fields, *TrialResult._fields]).astype(
        dict.fromkeys(FIGURES, float)
    )
    curves = _curves(trials)
    return {
        "trials": trials.drop(columns="size"),
        "curves": curves,
        "targets": pd.DataFrame({**method, **_needed(curve, target)} for method, curve in methods(curves)),
        "correlations": pd.DataFrame({**method, **_correlations(curve)} for method, curve in methods(curves)),
        "pareto": _pareto(curves),
    }


def methods(curves: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    for key, curve in curves.groupby(METHOD, sort=False):
        yield dict(zip(METHOD, key, strict=True)), curve


def label(method: Mapping[Any, Any], curves: pd.DataFrame) -> str:
    """The learner, and whatever else differs between the study's methods."""
    differing = (name for name in METHOD[1:] if len(set(curves[name]) - {""}) > 1)
    return ", ".join(filter(None, [method["learner"], *(method[name] for name in differing)]))


def _curves(trials: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds, each with the margin of its 95% interval by Student's t."""
    groups = trials.groupby([*METHOD, "size"], sort=False)
    curves = pd.DataFrame(
        {"measurements": groups["measurements"].mean().round().astype(int), "seeds": groups.size()}
    )
    for name in FIGURES:
        curves[name] = groups[name].mean()
        curves[f"{name}_margin"] = groups[name].sem() * stats.t.ppf(0.975, curves["seeds"] - 1)
    return pd.concat(curve for _, curve in methods(curves.reset_index().drop(columns="size")))


def _needed(curve: pd.DataFrame, target: float) -> dict[str, Any]:
    """The first size at which each error's whole interval is within the target."""
    found: dict[str, Any] = {"target": target}
    for name in ("validation", "true"):
        met = curve[curve[f"{name}_error"] + curve[f"{name}_error_margin"].fillna(0) <= target]
        first: Any = met.iloc[0] if len(met) else {}
        found[f"size_by_{name}_error"] = first.get("measurements")
        if name == "validation":
            found["true_error_there"] = first.get("true_error")
    return found


def _correlations(curve: pd.DataFrame) -> dict[str, float]:
    """With the true error, over the sizes' means. It takes three sizes, and figures that vary."""
    found = {}
    for name, column in (("validation", "validation_error"), ("quality", "quality")):
        pairs = curve[[column, "true_error"]].dropna()
        usable = len(pairs) > 2 and pairs.nunique().min() > 1
        for kind, correlate in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
            found[f"{name}_{kind}"] = float(correlate(*pairs.to_numpy().T)[0]) if usable else np.nan
    return found


def _pareto(curves: pd.DataFrame) -> pd.DataFrame:
    """The points that no other beats in both measurements and true error."""
    front = curves.iloc[pareto_front(curves[["measurements", "true_error"]].to_numpy(dtype=float))]
    return front[[*METHOD, "measurements", "true_error", "true_error_margin"]]
