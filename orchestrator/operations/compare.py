"""Comparing two versions on a cluster, to a verdict or until it is interrupted."""

from dataclasses import replace
from pathlib import Path

from perfcamp.inventory.campaigns.fingerprint import are_alike
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError, listing
from perfcamp.orchestrator.aims.compare.aim import CompareAim
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.events import Listener
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.operations.experiments import folder_for
from perfcamp.orchestrator.operations.previewing import works_by_itself
from perfcamp.orchestrator.operations.run import Stopped, run_to_end
from perfcamp.orchestrator.records import State


def compare_versions(
    versions: Versions,
    question: Question,
    directory: Path | None,
    seed: int | None,
    cluster: ClusterSpec,
    listener: Listener,
) -> Stopped:
    """Ctrl-C ends it as `interrupted`, and raises nothing."""
    versions = replace(versions, where=question.where)
    opener, folder = cluster.opener_for(versions), folder_for(versions, directory, cluster, seed)
    notices = list(versions.notices)
    if are_alike(versions) and versions.commits:
        notices.append(
            "The two revisions ship the same files. Changes that are not committed are not measured."
        )
        is_sure = not any(program.checkout and program.checkout.outside for program in versions.programs)
        versions = replace(versions, are_the_same=is_sure or works_by_itself(versions.new, cluster, listener))
    elif are_alike(versions):
        notices.append("warning: perfcamp sees no difference between the two versions.")
    with Loop(CompareAim(versions, question, seed), folder) as comparison:
        if not directory:  # it is often made inside a work tree
            (folder / ".gitignore").write_text("*\n")
        host_error = run_to_end(comparison, notices, cluster, opener, listener)
    if comparison.status.state == State.FAILED:
        _refuse_if_incomplete(versions, comparison.aim.old_failure)
    return Stopped(folder, comparison.status, host_error)


def _refuse_if_incomplete(versions: Versions, failure: str) -> None:
    checkouts = (program.checkout for program in versions.programs if program.checkout)
    if names := list(dict.fromkeys(name for checkout in checkouts for name in checkout.left_out)):
        raise InputError(
            versions.labels[0],
            f"does not work, and lacks what only the work tree has: {listing(names, 5)}. One run {failure}",
            "Commit what it needs, or have `build` make that. To give every revision the work tree's copy "
            f'of a file, add ignore_changes = ["{names[0]}"] under [measure].',
        )
