"""Whether a campaign ends, and in which state."""

from dataclasses import dataclass

# With fewer rows, an error is too often low by luck.
MIN_ROWS = 10

# A campaign gives up when this many configurations have failed and none has worked.
FIRST_FAILURES = 10

_STALE_SECONDS = 30


@dataclass(frozen=True)
class Standing:
    """Where a campaign stands between rounds. Errors are of the worst metric."""

    measured: int
    error: float | None  # what the rule goes by: the bound, or the validation error
    too_noisy: bool
    nothing_left: bool
    at_limit: bool
    gave_up: bool


def verdict(standing: Standing, rule: str, target: float) -> str | None:
    """The state to end in, or None to go on."""
    if standing.gave_up:
        return "failed"
    if standing.nothing_left:
        return "exhausted"
    if rule in ("confident", "validation") and standing.measured >= MIN_ROWS:
        if standing.error is not None and standing.error <= target:
            return "met"
        if standing.too_noisy:
            return "noisy"
    return "budget" if standing.at_limit else None


def worth_refitting(fitted_rows: int, rows: int, rule: str, seconds: float = 0.0) -> bool:
    """Validation waits until the sample has grown by a tenth, so that learning stays in proportion to it.

    Where no decision hangs on the model, it is only kept fresh for whoever looks: when the sample has grown
    by a quarter and the last fit is some `seconds` old, or when it has grown tenfold.
    """
    growth = 1.1 if rule in ("confident", "validation") else 1.25 if seconds >= _STALE_SECONDS else 10
    return rows > fitted_rows and rows >= fitted_rows * growth
