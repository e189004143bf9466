"""`perfcamp compare`: finding whether and where a new version is worse than an old one."""

from perfcamp.orchestrator.aims.description import Description

DESCRIPTION = Description(shows_error=False)
