"""Searching a range of commits on a cluster, to a verdict or until it is interrupted."""

from collections.abc import Sequence
from pathlib import Path

from perfcamp.agents.workspace import scratch
from perfcamp.inventory.campaigns.line import Line
from perfcamp.inventory.campaigns.lineage import Lineage
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.aims.history.aim import HistoryAim
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.events import Listener
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.operations.previewing import works_by_itself
from perfcamp.orchestrator.operations.run import Stopped, run_to_end
from perfcamp.orchestrator.wording import counted


def search_history(
    campaign: Path,
    commits: str,
    question: Question,
    accept: Sequence[str],
    directory: Path | None,
    seed: int | None,
    cluster: ClusterSpec,
    listener: Listener,
) -> Stopped:
    """Ctrl-C ends it as `interrupted`, and raises nothing."""
    with scratch.temporary() as checkouts:
        lineage = Lineage.of(line := Line(campaign, commits, checkouts))
        aim, opener = HistoryAim(lineage, question, seed, accept), cluster.opener_for(lineage)
        folder = directory or Path(f"{lineage.name}-history.perfcamp")
        if (
            len(line) == 1
            and lineage.program
            and lineage.program.checkout
            and lineage.program.checkout.outside
        ):
            works_by_itself(line.loaded[0], cluster, listener)  # or the commits only seem to change nothing
        size = f"Of {counted(len(line.commits) - 1, 'commit')}, {len(line) - 1:,} change a shipped file."
        with Loop(aim, folder) as history:
            if not directory:  # it is often made inside a work tree
                (folder / ".gitignore").write_text("*\n")
            host_error = run_to_end(history, [*history.notices, size], cluster, opener, listener)
    return Stopped(folder, history.status, host_error)
