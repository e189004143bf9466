"""The part of an experiment's identity that only its hosts show, and refusing a host where it changed."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from perfcamp.agents.workspace.dependencies import WRITTEN, Dependencies, changed
from perfcamp.inventory.errors import InputError

_MOST_SHOWN = 10


@dataclass
class Identity:
    """A campaign's id, what its results depend on at each host, and the units that its program prints.

    A runner adds to `hosts` and `units` before it hands a result over, and the campaign stores both.
    """

    folder: Path = Path()
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    hosts: dict[str, Dependencies] = field(default_factory=dict)  # those on which a run has worked
    units: dict[str, str] = field(default_factory=dict)  # by metric
    ignored: Sequence[str] = ()  # patterns of what may change
    counter: str | None = None  # of instructions. Two kinds count differently, so all hosts use one.

    def __post_init__(self) -> None:
        self._earlier = list(self.hosts)
        self._first_node: Dependencies | None = None

    def changes(self, host: str, now: Dependencies, is_node: bool = False) -> list[str]:
        """A host must be as it was. One that is new since a resume must be like one of those before.

        Nobody has chosen a node of a batch job, so that must always have the programs of those before.
        """
        if host in self.hosts:
            return self._counted(changed(self.hosts[host], now))
        others = [self.hosts[name] for name in self._earlier]
        if is_node and not others:
            programs = {name: stamp for name, stamp in now.items() if name.startswith("program ")}
            others = [self._first_node or programs]
            self._first_node = others[0]
        unlike = (self._counted(changed(other, now, is_same_host=False)) for other in others)
        return min(unlike, key=len, default=[])

    def refuse_if_changed(self, host: str, now: Dependencies, is_node: bool = False) -> None:
        if not (names := self.changes(host, now, is_node)):
            return
        lines = [f"the {name} {'has changed' if host in self.hosts else 'differs'}" for name in names]
        if len(lines) > _MOST_SHOWN:
            lines[_MOST_SHOWN:] = [f"and {len(lines) - _MOST_SHOWN} more"]
        listed = json.dumps(list(dict.fromkeys(map(_short, names[:_MOST_SHOWN]))))
        what = "is not as it was when" if host in self.hosts else "is unlike the hosts on which"
        raise InputError(
            host,
            f"{what} {self.folder} was measured, so old and new results would not agree:"
            + "".join(f"\n  {line}" for line in lines),
            "Undo the change to go on, or start a new campaign with --dir. If it cannot affect the "
            f"results, add ignore_changes = {listed} under [measure].",
        )

    def choose_counter(self, host: str, usable: Sequence[str]) -> None:
        """The first host decides."""
        if not usable:
            remedy = "Install valgrind. On Debian: apt install valgrind"
            raise InputError(
                host, "has no hardware counters and no valgrind to count instructions with", remedy
            )
        self.counter = self.counter or usable[0]
        if self.counter not in usable:
            remedy = "Install valgrind." if self.counter == "valgrind" else "Start a new campaign with --dir."
            why = f"cannot count instructions with {self.counter}, as the other runs did"
            raise InputError(host, why, remedy)

    def remember(self, host: str, now: Mapping[str, str]) -> None:
        """A file that has once been seen to be an output stays one."""
        before = self.hosts.get(host, {})
        merged = {**now, **{name: stamp for name, stamp in before.items() if stamp == WRITTEN}}
        if merged != before or host not in self.hosts:
            self.hosts = self.hosts | {host: merged}

    def _counted(self, names: list[str]) -> list[str]:
        return [name for name in names if not any(_matches(name, pattern) for pattern in self.ignored)]


def of_versions(each: Sequence[Mapping[str, str]]) -> Dependencies:
    """Those of a comparison's old and new version as one."""
    *others, new = each
    own = {f"{name} (old)": stamp for old in others for name, stamp in old.items() if new.get(name) != stamp}
    return {**new, **own}


def _matches(name: str, pattern: str) -> bool:
    return _short(name) == pattern or fnmatchcase(_short(name), pattern)


def _short(name: str) -> str:
    """Without its kind and its version."""
    return name.partition(" ")[2].removesuffix(" (old)")
