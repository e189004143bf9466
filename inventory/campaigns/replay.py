"""Reading the table that `[system] replay` names."""

import os
from dataclasses import replace
from functools import partial

from perfcamp.inventory.campaigns.formulas import Formulas, NoValueError
from perfcamp.inventory.campaigns.metrics import check_metric_is_named
from perfcamp.inventory.campaigns.options import table_workloads
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.spaces.expressions import Condition
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.tables.measurements import Measurements, read_measurements

REPLAY_KEYS = {"where": "selects rows", "columns": "describes a table", "failed": "describes a table"}


def read_replay(
    source: CampaignSource, options: list[Option], constraints: list[Condition], formulas: Formulas
) -> Measurements:
    """The replayed table, with the learned metrics first."""
    settings, system = source.settings, source.settings.system
    for key in sorted(system.model_fields_set - {"replay", *REPLAY_KEYS}):
        raise source.error(("system", key), "cannot be used with `replay`", f"Remove `{key}` or `replay`.")
    path = source.folder(("system", "replay")) / os.path.expanduser(str(system.replay))
    check_metric_is_named(source)
    as_options, workloads, ignored = (
        [name for name, stated in system.columns.items() if stated == role]
        for role in ("option", "workload", "ignore")
    )
    read = partial(read_measurements, path, options=options, constraints=constraints, where=system.where)
    read = partial(read, as_options=as_options, ignored=ignored, failed=system.failed)
    read = partial(read, workloads=[*workloads, *table_workloads(source)])
    named = list(dict.fromkeys([*settings.learn.metric, *settings.metrics]))
    table = read([name for name in named if name not in formulas.by_name])
    mentioned = [*source.names_in_require(), *formulas.inputs]
    if further := [name for name in dict.fromkeys(mentioned) if name in table.neither]:
        table = read([*table.metrics, *further])
    for name in table.metrics[:1] if table.hides_goals else ():
        declared = settings.metrics.get(name)
        if name not in table.goals and not (declared and "goal" in declared.model_fields_set):
            why = f"the table does not say whether more or less '{name}' is better"
            raise source.error(
                ("system", "replay"), why, f'Add goal = "max" or "min" under [metrics.{name}].'
            )
    return _with_formulas(table, formulas, named) if formulas.by_name else table


def _with_formulas(table: Measurements, formulas: Formulas, first: list[str]) -> Measurements:
    space, values, failures = table.space, {}, dict(table.failures)
    metrics = list(dict.fromkeys([*first, *table.metrics]))
    formulas.check(space.options, metrics)
    for key, row in table.values.items():
        try:
            values[key] = formulas.applied(space.options, space.configuration(key), row)
        except NoValueError:
            failures[key] = "failed"
    return replace(table, metrics=metrics, values=values, failures=failures)
