"""The end of a search: the best few are measured again, since they are the best partly by luck."""

from inventory.campaigns.definition import Definition
from inventory.spaces.space import Key
from orchestrator.campaign.ledger import Ledger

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
    confirmed = all(key in ledger.confirming and ledger.confirming[key].status for key in keys)
    values = {
        key: (ledger.confirming[key].metrics if confirmed else ledger.values[key])[metric] for key in keys
    }
    key = (max if definition.goal(metric) == "max" else min)(values, key=values.__getitem__)
    runs = [run[metric] for run in (ledger.confirming[key].results if confirmed else ledger.results[key])]
    return {
        "configuration": definition.space.configuration(key),
        "metric": metric,
        "value": values[key],
        "range": [min(runs), max(runs)],
        "runs": len(runs),
        "confirmed": confirmed,
    }
