"""The runs that one configuration gets, and what they add up to."""

import statistics
from dataclasses import dataclass, field

from inventory.spaces.options import Configuration
from orchestrator.records import Result

MAX_LOSSES = 3


@dataclass
class Measuring:
    """A configuration whose runs have not all ended. They are made one after another."""

    id: int
    configuration: Configuration
    warmups_left: int
    repeats: int
    results: list[dict[str, float]] = field(default_factory=list)
    losses: int = 0
    failure: str | None = None
    purpose: str = "measure"  # or "confirm"
    has_worked: bool = False

    @property
    def next_purpose(self) -> str:
        return "warmup" if self.warmups_left else self.purpose

    def add(self, result: Result) -> None:
        """Only a lost run is made again: every other failure is the configuration's own."""
        self.has_worked |= result.status == "ok"
        if result.status == "lost":
            self.losses += 1
            self.failure = "lost" if self.losses >= MAX_LOSSES else None
        elif result.status != "ok":
            self.failure = result.status
        elif self.warmups_left:
            self.warmups_left -= 1
        else:
            self.results.append(result.metrics)

    @property
    def status(self) -> str | None:
        """None while more runs are needed."""
        return self.failure or ("ok" if len(self.results) >= self.repeats else None)

    @property
    def metrics(self) -> dict[str, float]:
        if self.status != "ok":
            return {}
        return {
            name: statistics.median(one[name] for one in self.results if name in one)
            for name in self.results[0]
        }
