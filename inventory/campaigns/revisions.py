"""A campaign as it was at a git revision. The work tree and the index are only read."""

import glob
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.document import Document
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.errors import InputError

_SUBMODULE = "160000"  # its mode in a tree


class Repository:
    """The git repository that holds a campaign file."""

    def __init__(self, campaign: Path) -> None:
        if not campaign.is_file():
            raise InputError(
                campaign, "is not a campaign file", "With --revisions, name a file that is in git."
            )
        if not shutil.which("git"):
            remedy = "Install it. On Debian: apt install git"
            raise InputError("--revisions", "the program 'git' was not found", remedy)
        self._campaign = campaign.parent.resolve() / campaign.name
        try:
            self._root = Path(_git(self._campaign.parent, "rev-parse", "--show-toplevel").rstrip("\n"))
        except InputError as error:
            remedy = (
                "Commit the file and its program to a repository, or name two campaign files in place of "
                "--revisions."
            )
            raise InputError(campaign, f"is not in a git repository ({error.why})", remedy) from None

    def commit(self, revision: str) -> str:
        try:
            arguments = ("--verify", "--end-of-options", f"{revision}^{{commit}}")
            return _git(self._root, "rev-parse", *arguments).strip()
        except InputError:
            remedy = "Name a commit, a branch or a tag. A shallow clone must fetch it first."
            raise InputError("--revisions", f"{self._root} has no revision '{revision}'", remedy) from None

    def load(self, revision: str, folder: Path) -> Definition:
        """Writes the revision's files into a new folder, which must last while they are being shipped."""
        folder.mkdir()
        tree = folder / self._root.name
        _write_out(self._root, self.commit(revision), tree, folder / ".index")
        path = tree / self._campaign.relative_to(self._root)
        try:
            notices = list(self._complete(path, revision))
            found = load_campaign(path)
        except InputError as error:
            raise InputError(
                error.where.replace(f"{tree}/", f"{revision}:"), error.why, error.remedy
            ) from None
        return replace(found, notices=[*found.notices, *notices])

    def _complete(self, path: Path, revision: str) -> Iterator[str]:
        """Adds from the work tree what the revision lacks: the campaign file, and untracked inputs."""
        here = self._campaign
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(here, path)
            yield f"{revision} has no {here.name}, so the work tree's copy is used."
        for entry in CampaignSource(Document.read(path)).settings.system.files:
            if "\0" in entry or glob.glob(os.path.expanduser(entry), root_dir=path.parent, recursive=True):
                continue
            for name in glob.glob(entry, root_dir=here.parent, recursive=True):
                source, target = (Path(os.path.normpath(file.parent / name)) for file in (here, path))
                if source.is_relative_to(self._root.parent) and not self._is_tracked(source):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.symlink_to(source)
                    yield f"{entry} is not in git, so both versions get it from the work tree."

    def _is_tracked(self, path: Path) -> bool:
        return path.is_relative_to(self._root) and bool(
            _git(self._root, "ls-files", "--", f":(literal){path}")
        )


def _write_out(root: Path, commit: str, target: Path, index: Path) -> None:
    """Checks a commit out through a separate index. `git archive` would skip `export-ignore` files."""
    target.mkdir(exist_ok=True)
    index.unlink(missing_ok=True)
    _git(root, "read-tree", commit, index=index)
    _git(root, "checkout-index", "--all", f"--prefix={target}/", index=index)
    for entry in filter(None, _git(root, "ls-tree", "-rz", commit).split("\0")):
        details, _, name = entry.partition("\t")
        mode, _, inner = details.split()
        if mode == _SUBMODULE and (root / name / ".git").exists():
            _write_out(root / name, inner, target / name, index)


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    done = subprocess.run(["git", *arguments], cwd=folder, env=env, input=b"", capture_output=True)
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().partition("\n")[0]
        raise InputError(folder, f"git says: {said}", "Fetch the revision, and its submodules if it has any.")
    return os.fsdecode(done.stdout)
