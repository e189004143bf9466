"""Reference runs: when a host is due for one, and the scale that follows from them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from inventory.campaigns.definition import Definition
from learners.timings.scale import Scale
from learners.timings.speeds import HostSpeeds, Observation
from orchestrator.campaign.hosts.conditions import SHORTEST
from orchestrator.campaign.hosts.roster import Roster
from orchestrator.records import Result
from orchestrator.store.writer import Store

_REFERENCES = 4
_TO_KNOW = 2 * _REFERENCES  # runs that tell a host's speed
_EVERY = 10  # runs
_MOST_IN_A_ROW = 3 * _TO_KNOW
_BASE_IS_FIXED = 40  # reference runs, after which a first host that is late cannot set the scale


@dataclass
class _Turn:
    """A host's."""

    since: int = 0  # runs since its last reference run
    in_a_row: int = 0
    is_out: bool = False
    is_suspect: bool = False
    made: Counter[int] = field(default_factory=Counter)
    failed: Counter[int] = field(default_factory=Counter)
    last: dict[int, int] = field(default_factory=dict)


class Calibration:
    """References are the first configurations to work, and go by their numbers in the store."""

    def __init__(self, store: Store, definition: Definition, roster: Roster) -> None:
        self._store, self._roster, self._learned = store, roster, definition.learned
        self._is_on = definition.settings.measure.calibrate
        self._others_are_warm = definition.settings.measure.warmup > 0  # and so unlike a reference run
        saved = store.get("calibration") or {"references": [], "base": None, "breaks": {}, "scale": {}}
        self.references: list[int] = saved["references"]
        self.base: str | None = saved["base"]
        self._base_is_new = self.base is None
        self._speeds = {metric: HostSpeeds(saved["breaks"].get(metric, {})) for metric in definition.metrics}
        self.scale = Scale.from_data(saved["scale"] if self._is_on else {})
        if saved["scale"] and not self._is_on:
            store.set({"calibration": {**saved, "scale": {}}})
        self._turns: dict[str, _Turn] = {}
        self._count = 0

    @property
    def uncalibrated(self) -> list[str]:
        if not self._is_on or len(self._turns) < 2:
            return []
        return [name for name, turn in self._turns.items() if not turn.made]

    def due(self, closing: bool) -> tuple[str, int] | None:
        """A host, and the reference that it should run.

        When `closing`, every host that has run anything is due, so that no late change goes unseen.
        """
        for name in self._roster.usable("ready") if self._is_on else ():
            turn = self._turns.get(name, _Turn())
            if not turn.is_out and turn.in_a_row < _MOST_IN_A_ROW and self._wants(name, turn, closing):
                working = [one for one in self.references if turn.failed[one] < 2]
                if working:
                    return name, min(working, key=lambda one: turn.last.get(one, -1))
        return None

    def sent(self, host: str, is_out: bool = True) -> None:
        self._turns.setdefault(host, _Turn()).is_out = is_out

    def see(self, configuration: int, purpose: str, result: Result, is_new: bool = True) -> None:
        """Takes every run. One that is not new was stored, and has been judged."""
        if not self._is_on or (result.started is None and purpose != "reference"):
            return
        turn, worked = self._turns.setdefault(result.host, _Turn()), result.status == "ok"
        if purpose == "reference":
            turn.is_out, turn.since, turn.in_a_row = False, 0, turn.in_a_row + is_new
            turn.failed[configuration] += is_new and not worked
        elif worked and purpose != "warmup":
            turn.in_a_row = 0
            is_brief = result.metrics.get("time", SHORTEST) < SHORTEST
            turn.since += not (is_brief and {"time", "cpu"} >= set(self._learned))
            if is_new and len(self.references) < _REFERENCES and configuration not in self.references:
                self.references.append(configuration)
        is_alike = purpose == "reference" or not self._others_are_warm
        if worked and is_alike and configuration in self.references:
            self._observe(turn, configuration, result, is_new)

    def _wants(self, name: str, turn: _Turn, closing: bool) -> bool:
        several = len({*self._turns, *self._roster.usable("ready")}) > 1
        if len(self.references) < _REFERENCES and not closing:
            return False
        if not (several or turn.since >= _EVERY or turn.in_a_row or turn.made.total() > _TO_KNOW):
            return False  # a short campaign on one host needs none
        known = min(
            len(self._speeds[metric].current(name)) or _TO_KNOW * bool(turn.made) for metric in self._learned
        )
        unseen = several and any(not turn.made[one] and not turn.failed[one] for one in self.references)
        if closing and not (turn.since or turn.made):
            return False
        enough = 2 * len(self.references)
        return unseen or known < enough or turn.is_suspect or turn.since >= (1 if closing else _EVERY)

    def _observe(self, turn: _Turn, reference: int, result: Result, is_new: bool) -> None:
        self._count += 1
        turn.made[reference] += 1
        turn.last[reference], changed = self._count, False
        for metric, value in result.metrics.items():
            # Memory differs between hosts by a floor, and not by a factor.
            if value > 0 and metric in self._speeds and metric != "memory":
                observation = Observation(result.started or 0.0, reference, math.log(value))
                if is_new:
                    changed |= self._speeds[metric].add(result.host, observation)
                else:
                    self._speeds[metric].restore(result.host, observation)
        if is_new:
            turn.is_suspect = any(self._speeds[metric].is_suspect(result.host) for metric in self._learned)
        if changed:
            self._rescale()

    def _rescale(self) -> None:
        seen = [name for name, turn in self._turns.items() if turn.made]
        first = next(iter(self._roster.states), None)
        if self.base is None or (first in seen and self._base_is_new and self._count < _BASE_IS_FIXED):
            self.base = first if first in seen else seen[0]
        periods: dict[str, Any] = {}
        for metric, speeds in self._speeds.items():
            factors = speeds.factors(self.base) if self.base in speeds.hosts else {}
            if unlike := {host: own for host, own in factors.items() if len(own) > 1 or own[0].factor != 1}:
                periods[metric] = unlike
        if not self.scale.is_like(Scale(periods)):
            self.scale = Scale(periods)
        breaks = {metric: speeds.breaks for metric, speeds in self._speeds.items()}
        saved = {
            "references": self.references,
            "base": self.base,
            "breaks": breaks,
            "scale": self.scale.periods,
        }
        self._store.set({"calibration": saved})
