"""What a campaign can aim at. Each aim is a folder, with its planning, its state and its words."""

from perfcamp.orchestrator.aims import compare, history, model, search
from perfcamp.orchestrator.aims.description import Description
from perfcamp.orchestrator.status import Status

# By `Status.rule`, which for a model is its stop rule.
_DESCRIPTIONS = {"search": search.DESCRIPTION, "compare": compare.DESCRIPTION, "history": history.DESCRIPTION}


def describe_aim(status: Status) -> Description:
    """An aim that a later perfcamp has added reads as one without a target."""
    if status.rule in model.STOP_RULES:
        return model.stop_rule(status.rule).description
    return _DESCRIPTIONS.get(status.rule, Description())
