"""The hosts that a campaign has and has had, their work, and those that fail what others pass."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from learners.timings.blame import is_faulty
from orchestrator.records import HostState, Result

_MOST_OPINIONS = 4


@dataclass
class _Work:
    runs: int = 0
    failed: int = 0
    lost: int = 0
    seconds: float = 0.0


@dataclass
class _Conduct:
    """Since the campaign was opened, so a host that has been mended gets a new chance."""

    runs: int = 0
    strikes: int = 0
    in_a_row: int = 0
    last_pass: int = 0  # the number of that run


class Roster:
    def __init__(self) -> None:
        self.states: Mapping[str, HostState] = {}
        self.set_aside: dict[str, str] = {}  # with the reason
        self._work: dict[str, _Work] = {}
        self._conduct: dict[str, _Conduct] = {}

    def usable(self, *states: str) -> list[str]:
        return [
            name for name, host in self.states.items() if host.state in states and name not in self.set_aside
        ]

    def count(self, result: Result) -> None:
        work = self._work.setdefault(result.host, _Work())
        work.runs += 1
        work.lost += result.status == "lost"
        work.failed += result.status not in ("ok", "lost")
        work.seconds += result.seconds or 0.0
        if result.host in self.states:
            conduct = self._conduct.setdefault(result.host, _Conduct())
            conduct.runs += 1
            if result.status == "ok":
                conduct.last_pass, conduct.in_a_row = conduct.runs, 0

    def settles(self, failed_on: Collection[str]) -> bool:
        """Whether these failures are the configuration's own. Two agree only if one of them can work."""
        if not set(self.usable("ready", "starting")) - set(failed_on) or len(failed_on) >= _MOST_OPINIONS:
            return True
        conducts = (self._conduct.get(name, _Conduct()) for name in failed_on)
        return len(failed_on) > 1 and any(one.last_pass and not one.in_a_row for one in conducts)

    def strike(self, failure: Result) -> None:
        """The configuration has worked on another host."""
        name, conduct = failure.host, self._conduct.setdefault(failure.host, _Conduct())
        conduct.strikes += 1
        conduct.in_a_row += conduct.last_pass < conduct.runs
        totals = (
            sum(one.strikes for one in self._conduct.values()),
            sum(one.runs for one in self._conduct.values()),
        )
        in_a_row = min(conduct.in_a_row, conduct.runs - conduct.last_pass)
        if is_faulty(in_a_row, conduct.strikes, conduct.runs, *totals) and set(self.usable("ready")) - {name}:
            said = failure.stderr.strip().rpartition("\n")[2][:200]
            reason = f"it failed {conduct.strikes} runs that work elsewhere. The last {failure.reason}"
            self.set_aside.setdefault(name, reason + f": {said}" * bool(said))

    def figures(self) -> dict[str, dict[str, Any]]:
        """For the status."""
        found = {}
        for name in filter(None, {**self.states, **self._work}):
            state = self.states.get(name, HostState("absent"))
            if name in self.set_aside:
                state = HostState("set-aside", 0, self.set_aside[name])
            found[name] = {**vars(state), **vars(self._work.get(name, _Work()))}
        return found
