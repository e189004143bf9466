"""How far a campaign runs ahead of its slots."""

import math

from orchestrator.dispatch.runner import Runner

_FIRST_PAUSE = 2.0  # seconds that learning is expected to take, before it has
_MOST_AHEAD = 8  # jobs for each slot


class Pace:
    """How many jobs to have out, so that the slots have work for as long as learning takes."""

    def __init__(self, warms_up: bool) -> None:
        self._warms_up = warms_up  # then no queued job may come between a warm-up and its run
        self._pause, self._run = _FIRST_PAUSE, math.inf

    def paused(self, seconds: float) -> None:
        self._pause = max(self._pause, seconds)

    def ran(self, seconds: float | None) -> None:
        if seconds:
            self._run = seconds if self._run == math.inf else 0.95 * self._run + 0.05 * seconds

    def capacity(self, runner: Runner) -> int:
        slots = max(runner.slots, 1)
        if slots == 1 or runner.shares_cores or self._warms_up:
            return slots
        return slots + math.ceil(slots * min(max(2.5 * self._pause / self._run, 0.25), _MOST_AHEAD))
