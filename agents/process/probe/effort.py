"""How much of a core the probe may take: little on a host that has been quiet."""

import math

_CLOSE, _QUIET = 0.05, 0.007  # shares of a core
_FIRST_LOOK = 1  # seconds of runs that are sampled closely in any case
_SHORT = 0.003  # seconds. On a noisy host, every longer run is watched.
_MEMORY = 30  # seconds of runs
_QUIET_DEVIATION = 0.04  # of a run's speed and waiting together


class Effort:
    """Follows how much the host's runs have been disturbed of late."""

    def __init__(self) -> None:
        self._seconds = self._usual = self._variance = 0.0  # the last two are of the probe's logarithm
        self._debt = 0.0  # CPU seconds that the probe has taken beyond its share

    @property
    def share(self) -> float:
        is_quiet = self._seconds >= _FIRST_LOOK and self._variance < _QUIET_DEVIATION**2
        return _QUIET if is_quiet else _CLOSE

    @property
    def can_afford_a_run(self) -> bool:
        """Watching has a cost even without samples, so most short runs of a quiet host go unwatched."""
        return self._debt <= 0

    def spend(self, seconds: float, cost: float) -> None:
        """For a run of so many seconds, the probe has taken `cost`. Call this before `observe`."""
        self._debt = max(self._debt + cost - self.share * seconds, 0)
        if self.share == _CLOSE and seconds >= _SHORT:
            self._debt = 0

    def observe(self, seconds: float, probe: float, taken: float) -> None:
        """`taken` is the share of the run that others took, besides the probe itself."""
        self._seconds += seconds
        weight = min(seconds / min(self._seconds, _MEMORY), 1 if self._seconds == seconds else 0.5)
        change = math.log(probe) - self._usual if self._seconds > seconds else 0.0
        self._usual += weight * (math.log(probe) - self._usual)
        self._variance += weight * (change**2 + taken**2 - self._variance)
