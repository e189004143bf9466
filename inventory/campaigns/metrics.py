"""Reading `[metrics]`: where each metric comes from."""

import os
import re
from collections.abc import Mapping

from perfcamp.inventory.campaigns.document import Place
from perfcamp.inventory.campaigns.documents import ColumnMetric, DocumentMetric, JsonMetric
from perfcamp.inventory.campaigns.formulas import Formulas
from perfcamp.inventory.campaigns.schema import MetricSection
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.errors import shorten
from perfcamp.inventory.metrics import BUILT_IN_METRICS, INSTRUCTIONS, SERVICE_METRICS, UNITS
from perfcamp.inventory.names import check_name
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.parser import parse

_GROUP = "Put the number in parentheses, as in pattern = 'wrote (\\d+) bytes'."


def read_formulas(source: CampaignSource) -> Formulas:
    written = {}
    for name, metric in source.settings.metrics.items():
        place = ("metrics", name)
        if len(_ways(metric)) > 1:
            raise source.error(
                place, f"has both `{'` and `'.join(_ways(metric)[:2])}`", "Keep only one of these keys."
            )
        if metric.row is not None and metric.column is None:
            raise source.error((*place, "row"), "is for a `column`", "Add `column`, or remove `row`.")
        if metric.formula is not None:
            check_name(name, source.where(place))
            written[name] = parse(metric.formula, source.where((*place, "formula")))
    return Formulas(written)


def service_metrics(source: CampaignSource) -> list[str]:
    """A service's metrics are recorded if it is apart, or if the file mentions one of them."""
    system, (mentioned, own) = source.settings.system, _mentioned_and_own(source)
    is_wanted = system.service_apart or mentioned & set(SERVICE_METRICS) - own
    return [name for name in SERVICE_METRICS if name not in own and system.service and is_wanted]


def counted_metrics(source: CampaignSource) -> list[str]:
    """Instructions are counted if the file mentions them, and gives that name no meaning of its own."""
    mentioned, own = _mentioned_and_own(source)
    if INSTRUCTIONS.name not in mentioned - own:
        return []
    for key in ("service", "nodes"):
        if getattr(source.settings.system, key):
            why = "has processes outside `run`, whose instructions cannot be counted"
            raise source.error(("system", key), why, "Learn another metric.")
    return [INSTRUCTIONS.name]


def _mentioned_and_own(source: CampaignSource) -> tuple[set[str], set[str]]:
    """The names that the file uses as metrics, and those that it defines."""
    settings = source.settings
    mentioned = {
        *read_formulas(source).inputs,
        *source.names_in_require(),
        *settings.learn.metric,
        *settings.metrics,
    }
    return mentioned, {
        *settings.options,
        *(name for name, metric in settings.metrics.items() if _ways(metric)),
    }


def printed_metrics(
    source: CampaignSource, options: Mapping[str, Option]
) -> tuple[dict[str, tuple[str, str]], list[DocumentMetric]]:
    """Each pattern with the place where it is sought, and the metrics that are in JSON or CSV."""
    patterns: dict[str, tuple[str, str]] = {}
    documents: list[DocumentMetric] = []
    for name, metric in source.settings.metrics.items():
        place = ("metrics", name)
        if name in counted_metrics(source):
            continue
        if name in (*BUILT_IN_METRICS, *service_metrics(source)) and not _ways(metric):
            if metric.unit not in ("", UNITS[name]):
                remedy = f'For another unit, add a metric such as formula = "{name} * 1000".'
                raise source.error((*place, "unit"), f"{name} is always in {UNITS[name]}", remedy)
            continue
        _check_metric_name(source, place, name, options)
        check_inside(source, (*place, "from"), metric.source)
        if metric.pattern is not None:
            if not compiled(source, (*place, "pattern"), metric.pattern, _GROUP).groups:
                raise source.error((*place, "pattern"), "has no group", _GROUP)
            patterns[name] = (metric.pattern, metric.source)
        elif metric.json_path is not None:
            documents.append(JsonMetric(name, metric.source, _checked_path(source, place, metric.json_path)))
        elif metric.column is not None:
            documents.append(ColumnMetric(name, metric.source, metric.column.strip(), metric.row))
        elif metric.formula is None:
            raise source.error(
                place, "has no `pattern`, `json`, `column` or `formula`", f"Add one of these keys. {_GROUP}"
            )
    return patterns, documents


def returned_metrics(source: CampaignSource, options: Mapping[str, Option], formulas: Formulas) -> list[str]:
    """The metrics that limits and formulas expect of a function, which need not declare them."""
    settings = source.settings
    for name in {*settings.learn.metric, *settings.metrics} - set(BUILT_IN_METRICS):
        place = ("metrics", name) if name in settings.metrics else ("learn", "metric")
        _check_metric_name(source, place, name, options)
    for name, metric in settings.metrics.items():
        for way in set(_ways(metric)) - {"formula"}:
            remedy = "Remove this key, and have the function return the metric."
            raise source.error(("metrics", name, way), "reads a program's output", remedy)
    return [name for name in (*formulas.inputs, *source.names_in_require()) if name not in options]


def check_metric_is_named(source: CampaignSource) -> None:
    settings = source.settings
    declared = [name for name in settings.metrics if name not in (*BUILT_IN_METRICS, *SERVICE_METRICS)]
    if declared and not settings.learn.metric:
        remedy = f'Say which metric to learn: under [learn], metric = "{declared[0]}".'
        raise source.error(("learn", "metric"), "is required once [metrics] declares any", remedy)


def check_inside(source: CampaignSource, place: Place, name: str) -> None:
    if "\0" in name or os.path.isabs(name) or os.path.normpath(name).split(os.sep)[0] in (".", ".."):
        raise source.error(
            place, f"'{name}' is not a file in the scratch folder", "Give a relative path within that folder."
        )


def compiled(source: CampaignSource, place: Place, pattern: str, remedy: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise source.error(place, f"is not a regular expression: {error}", remedy) from None


def _check_metric_name(
    source: CampaignSource, place: Place, name: str, options: Mapping[str, Option]
) -> None:
    check_name(name, source.where(place))
    if name in options:
        raise source.error(place, f"'{name}' is also an option", "Rename the metric or the option.")


def _ways(metric: MetricSection) -> list[str]:
    keys = {
        "pattern": metric.pattern,
        "json": metric.json_path,
        "column": metric.column,
        "formula": metric.formula,
    }
    return [key for key, value in keys.items() if value is not None]


def _checked_path(source: CampaignSource, place: Place, path: str) -> str:
    """JSONPath's `$.` in front is a common habit, and means the same."""
    import jmespath  # late, since few campaigns need it

    path = re.sub(r"^\$(\.|(?=\[))", "", path.strip())
    try:
        jmespath.compile(path)
    except (jmespath.exceptions.JMESPathError, RecursionError) as error:
        remedy = """Write a JMESPath such as "results[0].p99". Quote an unusual key: 'latency."99.9"'."""
        why = f"is not a path: {shorten(str(error).splitlines()[0].removesuffix(', for expression:'), 150)}"
        raise source.error((*place, "json"), why, remedy) from None
    return path
