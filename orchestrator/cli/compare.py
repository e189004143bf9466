"""`perfcamp compare`."""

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
def compare(
    old: Annotated[
        str | None,
        typer.Argument(metavar="[OLD]", help="A campaign file, a campaign's folder, or a file of results."),
    ] = None,
    new: Annotated[
        str | None, typer.Argument(metavar="[NEW]", help="The new version, given like OLD.")
    ] = None,
    revisions: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="A B", help="Compare two git revisions of one campaign file, the old one first."
        ),
    ] = None,
    commands: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Compare two shell commands in this folder, the old one first."),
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
        Path | None, typer.Option("--dir", metavar="DIR", help="Where runs are kept. [default: a new folder]")
    ] = None,
    seed: gate.Seed = None,
    *,
    cluster: ClusterSpec,
    slots: Slots = 1,
    wait: Wait = None,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Measure two versions, and say whether and where the new one is worse."""
    from perfcamp.orchestrator.aims.compare.scope import Question
    from perfcamp.orchestrator.operations.compare import compare_versions
    from perfcamp.orchestrator.operations.versions import two_versions

    def measure(listener: "Listener") -> "Stopped":
        question = Question.of(threshold, share, max_runs, max_time, where or (), profile)
        with two_versions(old, new, listener, revisions, commands) as versions:
            return compare_versions(
                versions, question, folder, seed, on_slots(cluster, slots, wait), listener
            )

    gate.run_gate("compare", measure, (markdown, junit, html), verbose, as_json)
