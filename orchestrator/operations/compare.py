"""Comparing two versions on a cluster, to a verdict or until it is interrupted."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inventory.campaigns.definition import Definition, load_campaign
from inventory.campaigns.revisions import Repository
from inventory.campaigns.versions import Versions
from inventory.errors import InputError
from orchestrator.campaign.comparison import Comparison, Question
from orchestrator.campaign.resuming import measured_definition
from orchestrator.clusters.spec import ClusterSpec
from orchestrator.events import Listener, ignore
from orchestrator.operations.run import Stopped, run_to_end
from orchestrator.store.reader import StoreReader
from orchestrator.store.schema import Origin


def two_campaigns(old: str, new: str) -> Versions:
    """Each is a campaign file, a built-in, or the folder of a campaign that has been run."""
    return Versions.of(_definition(old), _definition(new), (old, new))


@contextmanager
def two_revisions(campaign: Path, old: str, new: str) -> Iterator[Versions]:
    repository = Repository(campaign)
    for revision in (old, new):
        repository.commit(revision)
    with tempfile.TemporaryDirectory(prefix="perfcamp-") as folder:
        definitions = repository.load(old, Path(folder, "old")), repository.load(new, Path(folder, "new"))
        yield Versions.of(*definitions, (old, new))


def compare_versions(
    versions: Versions,
    question: Question,
    directory: Path | None = None,
    seed: int | None = None,
    cluster: ClusterSpec | None = None,
    listener: Listener = ignore,
) -> Stopped:
    """Ctrl-C ends it as `interrupted`, and raises nothing."""
    cluster = cluster or ClusterSpec()
    opener, folder = cluster.opener(), directory or _usual_folder(versions, seed)
    with Comparison(versions, folder, question, seed) as comparison:
        if not directory:  # it is often made inside a work tree
            (folder / ".gitignore").write_text("*\n")
        host_error = run_to_end(comparison, versions.notices, cluster, opener, listener)
    return Stopped(folder, comparison.status, host_error)


def _definition(name: str) -> Definition:
    if not Path(name).is_dir():
        return load_campaign(name)
    with StoreReader(folder := Path(name)) as store:
        campaign, parts = (store.read(Origin) or Origin()).campaign, store.fingerprint()
    remedy = "Both versions are run anew, so their files must be at hand. Name a copy, or use --revisions."
    if not campaign:
        raise InputError(folder, "does not say which campaign file it is of", remedy)
    return measured_definition(campaign, folder, parts, remedy)


def _usual_folder(versions: Versions, seed: int | None) -> Path:
    """The same versions resume, and changed ones start anew."""
    parts = json.dumps([sorted(versions.fingerprint().items()), seed or 0])
    name = "-".join(dict.fromkeys(one.name for one in versions.versions))
    return Path(f"{name}-{hashlib.sha256(parts.encode()).hexdigest()[:8]}.perfcamp")
