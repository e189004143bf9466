"""Making a run's result of the text that its agent has sent back."""

from dataclasses import replace
from typing import Any

from perfcamp.agents import protocol
from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.campaigns.matches import Match
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.campaigns.readings import read_metrics
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.suites import read_suite
from perfcamp.orchestrator.dispatch.agent_client import result_of
from perfcamp.orchestrator.loop.calls import facts_of_a_call
from perfcamp.orchestrator.records import Result


def read_result(
    program: Program,
    outcome: protocol.Outcome,
    units: dict[str, str],
    host: str = "",
    facts: dict[str, Any] | None = None,
) -> Result:
    """`units` is as for `read_metrics`."""
    if not (source := program.settings.suite):
        return result_of(_with_printed_metrics(program, outcome, units), host, facts)
    # The time of the whole suite says nothing of a benchmark's.
    outcome, facts = replace(outcome, at_least=None), facts_of_a_call(facts or {}, is_timed=False)
    if not outcome.worked:
        return result_of(outcome, host, facts)
    try:
        times = read_suite(outcome.masked_documents.get(source, outcome.documents[source]), source)
    except InputError as error:
        return result_of(
            outcome.as_failure(f"wrote {source}, which {error.why}. {error.remedy}"), host, facts
        )
    return replace(result_of(outcome, host, facts), benchmarks=times)


def _with_printed_metrics(
    program: Program, outcome: protocol.Outcome, units: dict[str, str]
) -> protocol.Outcome:
    if not outcome.worked:
        return outcome
    matches = {name: Match(**vars(match)) for name, match in outcome.matches.items()}
    try:
        return replace(
            outcome,
            metrics=outcome.metrics | read_metrics(program, matches, outcome.documents, units),
        )
    except NoValueError as error:
        if not outcome.masked_documents:
            return outcome.as_failure(str(error))
    # The message may quote a document, so it comes from the copy that has no secrets.
    masked = replace(
        outcome, documents={**outcome.documents, **outcome.masked_documents}, masked_documents={}
    )
    return outcome.as_failure(_with_printed_metrics(program, masked, dict(units)).reason)
