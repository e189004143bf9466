"""The first-parent line of a range of commits, with the files that each commit has changed."""

from typing import NamedTuple

from perfcamp.inventory.git.repository import Entry, Repository

_FORMAT = "--format=%x01%H%x00%P%x00%s%x00%an%x00%cs"
_ABSENT = "000000"  # the mode of a file that a commit has not


class Logged(NamedTuple):
    """A commit. A merge has the changes that it has brought to its first parent."""

    hash: str
    parent: str  # empty for a first commit, and at the end of a shallow clone
    subject: str
    author: str
    date: str
    changes: dict[str, tuple[Entry | None, Entry | None]]  # by path, before and after


def first_parent_line(repository: Repository, old: str, new: str) -> list[Logged]:
    """The oldest first. It begins with the commit before the range, which is `old` if that is on the line."""
    line = _log(repository, f"{old}..{new}")[::-1]
    if line and line[0].parent:
        line.insert(0, _log(repository, "--max-count=1", line[0].parent)[0])
    return line


def _log(repository: Repository, *arguments: str) -> list[Logged]:
    flags = ("--first-parent", "-m", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
    settings = ("-c", "log.showSignature=false", "-c", "log.showRoot=false")
    fields = iter(repository.listed(*settings, "log", *flags, _FORMAT, *arguments, "--"))
    found = list[Logged]()
    for field in fields:
        if (field := field.lstrip("\n")).startswith("\x01"):
            parents, subject, author, date = (next(fields) for _ in range(4))
            found.append(Logged(field[1:], parents.partition(" ")[0], subject, author, date, {}))
        elif field:
            old_mode, new_mode, old, new, _ = field.lstrip(":").split()
            before, after = (
                None if mode == _ABSENT else Entry(mode, name)
                for mode, name in ((old_mode, old), (new_mode, new))
            )
            found[-1].changes[next(fields)] = before, after
    return found
