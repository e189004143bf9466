"""`perfcamp compare`."""

from pathlib import Path
from typing import Annotated

import typer

from perfcamp.orchestrator.cli.flags import MAX_SEED, Json, Slots, Verbose, Wait, on_slots, with_cluster_flags
from perfcamp.orchestrator.cli.signals import INTERRUPTED, stop_on_signals
from perfcamp.orchestrator.cli.status import print_status
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.output import check_writable
from perfcamp.orchestrator.records import State

_EXIT_CODES = {State.CLEAN: 0, State.FAILED: 1, State.UNDECIDED: 3, State.REGRESSED: 4}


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
    where: Annotated[
        list[str] | None, typer.Option(metavar="CONDITION", help='Compare only a part, such as "level >= 5".')
    ] = None,
    threshold: Annotated[
        str, typer.Option(metavar="PERCENT", help="The smallest change that matters.")
    ] = "10%",
    share: Annotated[
        str,
        typer.Option(metavar="PERCENT", help="The smallest part of the space to rule a regression out in."),
    ] = "10%",
    max_runs: Annotated[
        int | None,
        typer.Option(
            min=2, metavar="N", help="[default: 2000 or 30 for each of a list, and the limits under [stop]]"
        ),
    ] = None,
    max_time: Annotated[str | None, typer.Option(metavar="TIME", help="A time limit, such as 30m.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Where runs are kept. [default: a new folder]")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=MAX_SEED, metavar="N", help="[default: 0]")] = None,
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
    from perfcamp.orchestrator.report.files import errors_written_to, write_comparison, write_error
    from perfcamp.orchestrator.terminal import live_terminal

    named = {"--markdown": markdown, "--junit": junit, "--html": html}
    files = {flag: path for flag, path in named.items() if path}
    stop_on_signals()
    with errors_written_to(files, "compare"), live_terminal(verbose) as terminal:
        for flag, path in files.items():
            check_writable(path, flag)
        question, terminal.asks = Question.of(threshold, share, max_runs, max_time, where or ()), True
        with two_versions(old, new, terminal, revisions, commands) as versions:
            cluster = on_slots(cluster, slots, wait)
            directory, status, host_error = compare_versions(
                versions, question, folder, seed, cluster, terminal
            )
    print_status(directory, as_json)
    if host_error:
        write_error(host_error, files, "compare")
        raise typer.Exit(1)
    write_comparison(directory, files)
    raise typer.Exit(_EXIT_CODES.get(status.state, INTERRUPTED))
