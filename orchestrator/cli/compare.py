"""`perfcamp compare`."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError
from orchestrator.cli.flags import Json, Slots, Verbose, Wait, on_slots, seconds_of, with_cluster_flags
from orchestrator.cli.printing import check_writable, write_file
from orchestrator.cli.signals import INTERRUPTED, stop_on_signals
from orchestrator.cli.status import print_status
from orchestrator.clusters.spec import ClusterSpec
from orchestrator.records import State
from orchestrator.store.reader import StoreReader

_EXIT_CODES = {State.CLEAN: 0, State.FAILED: 1, State.UNDECIDED: 3, State.REGRESSED: 4}


@with_cluster_flags
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A campaign file, or a campaign's folder.")],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="The same, of the new version.")] = None,
    revisions: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="A B", help="Compare two git revisions of one campaign file, the old one first."
        ),
    ] = None,
    threshold: Annotated[
        str, typer.Option(metavar="PERCENT", help="The smallest change that matters.")
    ] = "10%",
    share: Annotated[
        str, typer.Option(metavar="PERCENT", help="The smallest part of the space to rule it out in.")
    ] = "10%",
    max_runs: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="[default: 2000, and the limits under [stop]]")
    ] = None,
    max_time: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 30m.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Where runs are kept. [default: a new folder]")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32 - 1, metavar="N", help="[default: 0]")] = None,
    *,
    cluster: ClusterSpec,
    slots: Slots = 1,
    wait: Wait = None,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Measure two versions, and say whether and where the new one is worse."""
    from orchestrator.campaign.comparison import Question
    from orchestrator.cli.terminal import live_terminal
    from orchestrator.operations.compare import compare_versions, two_campaigns, two_revisions

    if (new is None) == (revisions is None):
        remedy = "Write `perfcamp compare OLD NEW`, or `perfcamp compare CAMPAIGN --revisions A B`."
        raise InputError("compare", "needs either two campaigns, or one and two revisions", remedy)
    limit = None if max_time is None else seconds_of(max_time, "--max-time")
    question = Question(_fraction(threshold, "--threshold"), _fraction(share, "--share"), max_runs, limit)
    files = {
        flag: path for flag, path in (("--markdown", markdown), ("--junit", junit), ("--html", html)) if path
    }
    for flag, path in files.items():
        check_writable(path, flag)
    stop_on_signals()
    loading = (
        two_revisions(Path(old), *revisions) if revisions else nullcontext(two_campaigns(old, new or ""))
    )
    with loading as versions, live_terminal(verbose) as terminal:
        cluster = on_slots(cluster, slots, wait)
        directory, status, host_error = compare_versions(versions, question, folder, seed, cluster, terminal)
    print_status(directory, as_json)
    _write_reports(directory, files)
    raise typer.Exit(1 if host_error else _EXIT_CODES.get(status.state, INTERRUPTED))


def _fraction(text: str, flag: str) -> float:
    from inventory.campaigns.amounts import fraction

    with suppress(ValueError):
        if (value := fraction(text if "%" in text else float(text))) >= 0.001:
            return value
    raise InputError(flag, f"cannot be '{text}'", "Write a percentage from 0.1% to 99%, such as 10%.")


def _write_reports(directory: Path, files: dict[str, Path]) -> None:
    from orchestrator.report.changes import Outcome
    from orchestrator.report.ci import as_junit, as_markdown

    with StoreReader(directory) as store:
        outcome = Outcome.of(store)
        assert outcome
        for flag, path in files.items():
            if flag == "--html":
                from orchestrator.report.comparison import comparison_page  # late: plotting takes a second

                write_file(path, flag, comparison_page(store, outcome)[0])
            else:
                write_file(path, flag, as_junit(outcome) if flag == "--junit" else as_markdown(outcome))
