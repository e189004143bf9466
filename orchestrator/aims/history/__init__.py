"""`perfcamp history`: finding the commits at which performance has changed, and under which options."""

from perfcamp.orchestrator.aims.description import Description

DESCRIPTION = Description(shows_error=False)
