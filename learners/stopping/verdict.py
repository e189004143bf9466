"""Whether a campaign ends, and in which state."""

from dataclasses import dataclass

# With fewer rows, an error is too often low by luck.
MIN_ROWS = 10

# A campaign gives up when this many configurations have failed and none has worked.
FIRST_FAILURES = 10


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


def worth_refitting(fitted_rows: int, rows: int, rule: str) -> bool:
    """An audit needs a fresh model for each round. Validation waits until the sample has grown by a tenth.

    So the time spent learning stays in proportion to the sample. Where no decision hangs on the
    model, it is enough when the sample has grown fourfold.
    """
    return rows > fitted_rows and rows >= fitted_rows * {"confident": 1, "validation": 1.1}.get(rule, 4)
