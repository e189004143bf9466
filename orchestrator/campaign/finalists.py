"""The end of a search: the best few are measured again, since they are the best partly by luck."""

from inventory.campaigns.definition import Definition
from inventory.spaces.space import Key
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.measuring import medians

_FINALISTS = 3


def finalists(ledger: Ledger, definition: Definition) -> list[Key]:
    """One that fails on being measured again gives its place to the next."""
    metric, values = definition.learned[0], ledger.measurements()
    standing = (key for key in values if key not in ledger.confirming or not ledger.confirming[key].failure)
    return sorted(standing, key=lambda key: values[key][metric], reverse=definition.goal(metric) == "max")[
        :_FINALISTS
    ]


def best(ledger: Ledger, definition: Definition) -> dict[str, object] | None:
    """Once all finalists are confirmed, only their new runs count."""
    metric, keys = definition.learned[0], finalists(ledger, definition)
    if not keys:
        return None
    scale = ledger.calibration.scale
    confirmed = all(key in ledger.confirming and ledger.confirming[key].status(scale) for key in keys)
    timings = {key: ledger.confirming[key].runs if confirmed else ledger.timings[key] for key in keys}
    values = {key: medians(runs, scale)[metric] for key, runs in timings.items()}
    key = (max if definition.goal(metric) == "max" else min)(values, key=values.__getitem__)
    runs = scale.values(metric, timings[key]) or [values[key]]
    return {
        "configuration": definition.space.configuration(key),
        "metric": metric,
        "value": values[key],
        "range": [min(runs), max(runs)],
        "runs": len(runs),
        "confirmed": confirmed,
    }
