"""`perfcamp history`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfcamp.orchestrator.cli import gate
from perfcamp.orchestrator.cli.flags import Json, Slots, Verbose, Wait, on_slots, with_cluster_flags
from perfcamp.orchestrator.clusters.spec import ClusterSpec

if TYPE_CHECKING:
    from perfcamp.orchestrator.events import Listener
    from perfcamp.orchestrator.operations.run import Stopped


@with_cluster_flags
def history(
    campaign: Annotated[
        Path, typer.Argument(metavar="CAMPAIGN", help="A campaign file in a git repository.")
    ],
    commits: Annotated[str, typer.Argument(metavar="A..B", help="The range of commits, such as v1.0..HEAD.")],
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMMIT",
            help="A commit whose regression is known, or `earlier` for all of earlier calls.",
        ),
    ] = None,
    where: gate.Where = None,
    threshold: gate.Threshold = "10%",
    share: gate.Share = "10%",
    max_runs: gate.MaxRuns = None,
    max_time: gate.MaxTime = None,
    profile: gate.Profile = False,
    markdown: gate.Markdown = None,
    junit: gate.Junit = None,
    html: gate.Html = None,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Where runs are kept. [default: NAME-history.perfcamp]"),
    ] = None,
    seed: gate.Seed = None,
    *,
    cluster: ClusterSpec,
    slots: Slots = 1,
    wait: Wait = None,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Find the commits that changed performance, and under which options."""
    from perfcamp.orchestrator.aims.compare.scope import Question
    from perfcamp.orchestrator.operations.history import search_history

    def measure(listener: "Listener") -> "Stopped":
        question = Question.of(threshold, share, max_runs, max_time, where or (), profile)
        return search_history(
            campaign, commits, question, accept or (), folder, seed, on_slots(cluster, slots, wait), listener
        )

    gate.run_gate("history", measure, (markdown, junit, html), verbose, as_json)
