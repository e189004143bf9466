"""Comparing two versions on a cluster, to a verdict or until it is interrupted."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.fingerprint import are_alike
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.revisions import Repository
from perfcamp.inventory.campaigns.versions import SIDES, Versions
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.aims.compare.aim import CompareAim, Question
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.events import Listener
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.loop.resuming import campaign_files, measured_definition
from perfcamp.orchestrator.operations.experiments import folder_for
from perfcamp.orchestrator.operations.folders import CampaignName, folder_of, show_if_foreign
from perfcamp.orchestrator.operations.run import Stopped, run_to_end
from perfcamp.orchestrator.store.reader import StoreReader


@contextmanager
def two_versions(
    old: CampaignName,
    new: CampaignName | None,
    revisions: tuple[str, str] | None,
    listener: Listener,
    functions: tuple[Function, Function] | None = None,
) -> Iterator[Versions]:
    """Two campaigns, two functions, or two revisions. The files of revisions last until this is left."""
    if functions:
        if revisions:
            raise InputError("measure", "cannot be used with --revisions", "Give only one of the two.")
        first = _definition(old, listener, functions[0])
        second = _definition(old if new is None else new, listener, functions[1])
        names = functions[0].name, functions[1].name
        yield Versions.of(first, second, SIDES if names[0] == names[1] else names)
    elif new is not None and revisions is None:
        names = _label(old, "old"), _label(new, "new")
        versions = Versions.of(_definition(old, listener), _definition(new, listener), names)
        yield replace(versions, new_campaign=_label(new, ""))
    elif new is None and revisions is not None and not isinstance(old, Mapping):
        repository, (before, after) = Repository(Path(old)), revisions
        commits = tuple(map(repository.commit, revisions))
        with tempfile.TemporaryDirectory(prefix="perfcamp-") as folder:
            first = repository.load(before, Path(folder, "old"))
            second = repository.load(after, Path(folder, "new"))
            yield replace(Versions.of(first, second, revisions), new_campaign=os.fspath(old), commits=commits)
    else:
        remedy = "Write `perfcamp compare OLD NEW`, or `perfcamp compare CAMPAIGN --revisions A B`."
        raise InputError("compare", "needs either two campaigns, or one file and two revisions", remedy)


def compare_versions(
    versions: Versions,
    question: Question,
    directory: Path | None,
    seed: int | None,
    cluster: ClusterSpec,
    listener: Listener,
) -> Stopped:
    """Ctrl-C ends it as `interrupted`, and raises nothing."""
    opener, folder = cluster.opener_for(versions), folder_for(versions, directory, cluster, seed)
    notices = list(versions.notices)
    if are_alike(versions):
        hint = " Changes that are not committed are not measured." if versions.commits else ""
        notices.append(f"warning: perfcamp sees no difference between the two versions.{hint}")
    with Loop(CompareAim(versions, question, seed), folder) as comparison:
        if not directory:  # it is often made inside a work tree
            (folder / ".gitignore").write_text("*\n")
        host_error = run_to_end(comparison, notices, cluster, opener, listener)
    return Stopped(folder, comparison.status, host_error)


def _label(campaign: CampaignName, otherwise: str) -> str:
    return otherwise if isinstance(campaign, Mapping) else os.fspath(campaign)


def _definition(name: CampaignName, listener: Listener, function: Function | None = None) -> Definition:
    """A folder's own copy comes first, since the original may have become the other version."""
    if not (folder := folder_of(name)):
        return load_campaign(name, function=function)
    with StoreReader(folder) as store:
        files, parts = campaign_files(folder, store.origin().campaign), store.fingerprint()
    remedy = "Both versions are run anew, so their files must be at hand. Name a copy, or use --revisions."
    definition = measured_definition(files[::-1], folder, parts, remedy, function)
    show_if_foreign(definition, folder, listener)
    return definition
