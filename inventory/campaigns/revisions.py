"""A campaign as it was at a git revision. Only the files that it names are read."""

import filecmp
import glob
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.document import Document
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.campaigns.schema import CampaignSection
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.git.checkout import Checkout, Outside
from perfcamp.inventory.git.products import is_code, is_tooling, products_in
from perfcamp.inventory.git.repository import LINK, Entry, Repository
from perfcamp.inventory.git.selection import Selection, borrow, mirrored
from perfcamp.inventory.tables.lists import list_file


class Revisions:
    """The revisions of a campaign file. `flag` is where the user has named them."""

    def __init__(self, campaign: Path, flag: str) -> None:
        if not campaign.is_file():
            raise InputError(campaign, "is not a campaign file", f"With {flag}, name a file that is in git.")
        self.campaign, self._flag = campaign.parent.resolve() / campaign.name, flag
        self._settings: dict[Entry | None, CampaignSection] = {}  # by the campaign file's entry
        self._outside: dict[tuple[object, ...], Outside | None] = {}
        try:
            self.repository = Repository.around(self.campaign.parent)
        except InputError as error:
            if "git says" not in error.why:
                raise
            remedy = "Commit the file and its program to a repository, or compare two campaign files."
            raise InputError(campaign, f"is not in a git repository ({error.why})", remedy) from None

    def commit(self, revision: str) -> str:
        if commit := self.repository.commit(revision):
            return commit
        remedy = "Name a commit, a branch or a tag. A shallow clone must fetch it first."
        raise InputError(self._flag, f"{self.repository.root} has no revision '{revision}'", remedy)

    def load(self, commit: str, label: str, folder: Path, differing: Collection[str]) -> Definition:
        """Writes its files into a new folder, which must last while they are being shipped.

        `differing` are the paths in which it differs from the revisions that it is compared with.
        """
        folder.mkdir()
        with _named_after(label, mirrored(self.repository.root, folder)):
            return self._load(commit, label, folder, differing)

    def select(self, commit: str, label: str) -> tuple[Selection, CampaignSection]:
        """The campaign file and all that it names. Nothing else is read."""
        here, selection = self.campaign, Selection(self.repository, commit, label)
        selection.add(here.parent, here.name)
        entry = selection.files.get(here)
        if entry not in self._settings or (entry and entry.mode == LINK):
            with tempfile.TemporaryDirectory(prefix="perfcamp-") as folder:
                selection.write_to(Path(folder))
                path = mirrored(here, Path(folder)) if entry else here
                with _named_after(label, mirrored(self.repository.root, Path(folder))):
                    self._settings[entry] = CampaignSource(Document.read(path)).settings
        for pattern in _named_files(self._settings[entry]):
            selection.add(here.parent, pattern)
        return selection, self._settings[entry]

    def _load(self, commit: str, label: str, folder: Path, differing: Collection[str]) -> Definition:
        here, path, notices = self.campaign, mirrored(self.campaign, folder), []
        selection, settings = self.select(commit, label)
        selection.write_to(folder)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(here, path)
            notices.append(f"{label} has no {here.name}, so the work tree's copy is used.")
        untracked = _Untracked(
            selection, settings, folder, {self.repository.root / name for name in differing}
        )
        for pattern in _named_files(settings):
            untracked.add(here.parent, pattern)
        found = load_campaign(path)
        notices += untracked.notices()
        if program := found.program:
            untracked.refuse_differing(program)
            ships_code = bool(settings.system.build or settings.system.setup or _has_code(program))
            allowed = tuple(settings.measure.ignore_changes)
            if (key := (frozenset(differing), ships_code, allowed)) not in self._outside:
                self._outside[key] = Outside.of(self.repository, differing, ships_code, allowed)
            checkout = Checkout(self.repository.root, commit, untracked.left_out, notices, self._outside[key])
            found = replace(found, system=replace(program, checkout=checkout))
        return replace(found, notices=[*found.notices, *notices])


class _Untracked:
    """Decides on the files that a campaign names, and that only the work tree has.

    Data goes to every revision. A product of the work tree's build would make them all one program.
    """

    def __init__(
        self, selection: Selection, settings: CampaignSection, folder: Path, differing: set[Path]
    ) -> None:
        self._selection = selection
        self._settings = settings
        self._folder = folder
        self._differing = differing
        self._root = next(iter(selection.commits)).root
        self._borrowed: list[str] = []
        self.left_out: list[str] = []

    def add(self, home: Path, pattern: str) -> None:
        names = (
            [pattern] if os.path.exists(home / pattern) else glob.glob(pattern, root_dir=home, recursive=True)
        )
        matches = {Path(os.path.realpath(home / name)) for name in names}
        links = {Path(os.path.realpath(path)) for path in self._selection.files if path.is_symlink()}
        matches |= links | {Path(os.path.normpath(home / name)) for name in names}
        for repository in self._selection.commits:
            for top in repository.untracked:
                named = [path for path in matches if path.is_relative_to(top)]
                for path in sorted(named):
                    self._decide(path, repository, is_named=True)
                if not named and not matches.isdisjoint(top.parents):
                    self._decide(top, repository, is_named=False)

    def notices(self) -> Iterator[str]:
        if names := self._borrowed:
            verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
            yield f"{listing(names, 5)} {verb} not in git, so each version gets {pronoun} from the work tree."
        if self.left_out:
            yield f"Left out, since only the work tree has that: {listing(self.left_out, 5)}."

    def refuse_differing(self, program: Program) -> None:
        """An absolute path or link may lead into the work tree."""
        for name, file in program.files.items():
            if (path := Path(os.path.realpath(file.path))) in self._differing and not self._is_allowed(path):
                why = f"is the work tree's {os.path.relpath(path, self._root)} in every revision"
                raise InputError(name, why, "Name it by a relative path, and make any link to it relative.")

    def _decide(self, path: Path, repository: Repository, is_named: bool) -> None:
        name = os.path.relpath(path, self._root)
        if os.path.lexists(mirrored(path, self._folder)) or name in self.left_out:
            return
        if not self._is_allowed(path):
            if is_tooling(path) and not is_named:
                return
            is_uncommitted = not (is_named or repository.ignored([path]))
            is_product = not is_uncommitted and bool(products_in(path, repository) or self._is_copy(path))
            if is_product and not (self._settings.system.build or self._settings.system.setup):
                raise InputError(
                    name,
                    "is a product of the work tree, and not in git. Every revision would run that one copy",
                    "List its sources in `files`, and add a `build` that makes it. If it is the same for all "
                    f'revisions, add ignore_changes = ["{name}"] under [measure].',
                )
            if is_uncommitted or is_product:
                self.left_out.append(name)
                return
        borrow(path, self._folder)
        self._borrowed.append(name)

    def _is_copy(self, path: Path) -> bool:
        """Of a file that differs between the revisions."""
        others = filter(os.path.isfile, self._differing)
        return path.is_file() and any(filecmp.cmp(path, other, shallow=False) for other in others)

    def _is_allowed(self, path: Path) -> bool:
        names = (os.path.relpath(path, self._root), path.name)
        patterns = self._settings.measure.ignore_changes
        return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)


@contextmanager
def _named_after(label: str, tree: Path) -> Iterator[None]:
    """An error in a file that was written out names the revision, as git would."""
    try:
        yield
    except InputError as error:
        raise InputError(error.where.replace(f"{tree}/", f"{label}:"), error.why, error.remedy) from None


def _named_files(settings: CampaignSection) -> list[str]:
    """The paths and patterns that a campaign file has."""
    system, listed = settings.system, list_file(settings.learn.sampling)
    templates = [*system.templates.values(), *system.build_templates.values()]
    named = [*system.files, *templates, settings.space, system.replay, listed and str(listed)]
    return [
        os.path.expanduser(re.sub(r"(?<=\.xlsx)#.*", "", name)) for name in named if name and "\0" not in name
    ]


def _has_code(program: Program) -> bool:
    files = (file for file in program.files.values() if file.digest)
    return any(is_code(file.path.name) or file.mode & 0o100 for file in files)
