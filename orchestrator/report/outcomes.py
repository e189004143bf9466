"""Each form of a comparison's or a history's result."""

from typing import Any

from perfcamp.orchestrator.report import changes, commits, junit, markdown
from perfcamp.orchestrator.report.changes import Outcome


def as_text(outcome: Outcome) -> str:
    timeline = outcome.findings.timeline
    return commits.as_text(outcome, timeline) if timeline else changes.as_text(outcome)


def as_data(outcome: Outcome) -> dict[str, Any]:
    timeline = outcome.findings.timeline
    return commits.as_data(outcome, timeline) if timeline else outcome.to_data()


def as_markdown(outcome: Outcome) -> str:
    timeline = outcome.findings.timeline
    return commits.as_markdown(outcome, timeline) if timeline else markdown.as_markdown(outcome)


def as_junit(outcome: Outcome) -> str:
    timeline = outcome.findings.timeline
    return commits.as_junit(outcome, timeline) if timeline else junit.as_junit(outcome)
