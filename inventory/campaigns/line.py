"""A range of commits as a line of versions. A commit that changes no shipped file makes no new version."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.revisions import Revisions
from perfcamp.inventory.campaigns.versions import check_alike
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.git.log import Logged, first_parent_line
from perfcamp.inventory.git.repository import LINK, SUBMODULE, Entry
from perfcamp.inventory.spaces.serial import space_to_data

MOST_COMMITS = 100_000
_NAME_DIGITS = 12


class Version(NamedTuple):
    """The commits from `first` on that ship the same files."""

    name: str  # a digest of those files, so that it survives a rebase
    first: int  # its place in the line's commits
    campaign: str  # the same for the files that define the space


class Line:
    """Versions go by their positions, the oldest first. Each is checked out when it is first needed."""

    def __init__(self, campaign: Path, commits: str, folder: Path) -> None:
        """`commits` is a range such as v1..v2. `folder` must last while files are being shipped."""
        self._revisions, self._folder, self.campaign = Revisions(campaign, "the range"), folder, campaign
        old, dots, new = commits.partition("..")
        if not (old and dots) or new.startswith("."):
            raise InputError(
                "the range", f"cannot be '{commits}'", "Write OLD..NEW, as in v1.0..HEAD or HEAD~200.."
            )
        self.labels = old, new or "HEAD"
        self.commits = first_parent_line(
            self._revisions.repository, *map(self._revisions.commit, self.labels)
        )
        if len(self.commits) < 2:
            raise InputError("the range", f"has no commit after '{old}'", "Name the older commit first.")
        if len(self.commits) > MOST_COMMITS:
            raise InputError("the range", f"has over {MOST_COMMITS:,} commits", "Name a shorter range.")
        self._differing = {path for commit in self.commits[1:] for path in commit.changes}
        self.versions = list(self._versions())
        self.loaded: list[Definition] = []  # the newest version comes first
        self._places: dict[str, int] = {}  # in `loaded`, by name
        self.unloadable: dict[str, str] = {}  # with the reason, by name
        self._load(self.versions[-1])
        self.spaces = list(self._spaces())  # for each position, a text that is equal for equal spaces

    def __len__(self) -> int:
        return len(self.versions)

    def name(self, position: int) -> str:
        return self.versions[position].name

    def first_commit(self, position: int) -> Logged:
        return self.commits[self.versions[position].first]

    def last_number(self, position: int) -> int:
        """The place of the last commit that has this version."""
        return (self.versions[position + 1].first if position + 1 < len(self) else len(self.commits)) - 1

    def commit(self, revision: str) -> str | None:
        return self._revisions.repository.commit(revision)

    def definition(self, name: str) -> Definition | None:
        """None if the version has no campaign that can be compared with the newest."""
        if name not in self._places and name not in self.unloadable:
            try:
                self._load(next(version for version in self.versions if version.name == name))
            except InputError as error:
                self.unloadable[name] = f"{error.where}: {error.why}"
        return self.loaded[self._places[name]] if name in self._places else None

    def place(self, name: str) -> int:
        """In `loaded`."""
        self.definition(name)
        return self._places[name]

    def _load(self, version: Version) -> None:
        commit = self.commits[-1 if not self.loaded else version.first].hash
        found = self._revisions.load(
            commit, commit[:10], self._folder / version.name, self._differing
        ).runnable()
        if self.loaded:
            newest = self.loaded[0]
            check_alike(found, newest, (commit[:10], self.labels[1]))
            for metric in newest.learned:
                if metric not in found.metrics or found.units.get(metric) != newest.units.get(metric):
                    raise InputError(commit[:10], f"does not record '{metric}' as {self.labels[1]} does", "")
        self._places[version.name] = len(self.loaded)
        self.loaded.append(found)

    def _spaces(self) -> Iterator[str]:
        """One version of each campaign file is loaded for this."""
        known: dict[str, str] = {}
        latest = ""
        for version in self.versions:
            if version.campaign not in known and (found := self.definition(version.name)):
                known[version.campaign] = json.dumps([space_to_data(found.space), found.space.rows])
            yield (latest := known.get(version.campaign, latest))

    def _versions(self) -> Iterator[Version]:
        """A commit that only edits files needs no new look at its tree."""
        root, name = self._revisions.repository.root, ""
        files: dict[Path, Entry] | None = None
        defining: list[Path] = []
        for number, commit in enumerate(self.commits):
            changes = {root / path: entries for path, entries in commit.changes.items()}
            is_edit = all(_is_plain(before) and _is_plain(after) for before, after in changes.values())
            if files is None or not is_edit or self._revisions.campaign in changes:
                files, defining = self._shipped(commit)
            elif edited := {path: after for path, (_, after) in changes.items() if path in files and after}:
                files |= edited
            else:
                continue
            now = _digest(
                {os.path.relpath(path, root): entry for path, entry in files.items()}
                if files is not None
                else commit.hash
            )
            if now != name:
                yield Version(
                    name := now,
                    number,
                    _digest([files.get(path) for path in defining]) if files is not None else now,
                )

    def _shipped(self, commit: Logged) -> tuple[dict[Path, Entry] | None, list[Path]]:
        """Its files, or None if its campaign cannot be read. Then the paths that define its space."""
        try:
            selection, settings = self._revisions.select(commit.hash, commit.hash[:10])
        except InputError:
            return None, []
        here, named = self._revisions.campaign, filter(None, [settings.space, settings.system.replay])
        return dict(selection.files), [here, *(Path(os.path.normpath(here.parent / name)) for name in named)]


def _is_plain(entry: Entry | None) -> bool:
    return entry is not None and entry.mode not in (LINK, SUBMODULE)


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:_NAME_DIGITS]
