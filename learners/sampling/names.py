"""The names of strategies and numeric designs, as users write them."""

import re
from dataclasses import dataclass

from perfcamp.inventory.errors import InputError, suggest

# Each name, with an example of the numbers that it takes.
STRATEGIES = {
    "random": "",
    "all": "",
    "feature-wise": "",
    "feature-frequency": "",
    "option-wise": "",
    "negative-option-wise": "",
    "pair-wise": "",
    "t-wise": "2",
    "distance-based": "",
}
DESIGNS = {
    "central-composite": "",
    "plackett-burman": "49,7",
    "d-optimal": "50",
    "random": "50",
    "box-behnken": "",
    "full-factorial": "",
    "latin-hypercube": "50",
    "one-at-a-time": "",
}

# The runs and levels of each Plackett-Burman design, with the weights of the linear recurrence that gives its
# seed. Modulo the levels, each recurrence passes through every state but zero.
PLACKETT_BURMAN = {(9, 3): (2, 1), (49, 7): (6, 4), (125, 5): (4, 4, 2)}


class SamplingWarning(UserWarning):
    """The sample is valid, but may not be what was meant."""


@dataclass(frozen=True)
class StrategyName:
    """The parsed name of a strategy or design, such as `t-wise:3`, and where it was written."""

    name: str
    numbers: tuple[int, ...]
    where: str

    @classmethod
    def parse(cls, text: str, known: dict[str, str], where: str) -> "StrategyName":
        name, _, rest = text.strip().partition(":")
        if name not in known:
            raise InputError(where, f"unknown name '{name}'", suggest(name, known))
        words = [word.strip() for word in rest.split(",")] if rest else []
        example = known[name]
        wanted = len(example.split(",")) if example else 0
        if len(words) != wanted or not all(re.fullmatch(r"[1-9]\d{0,17}", word, re.ASCII) for word in words):
            remedy = (
                f"Write it like {name}:{example}, with numbers from 1." if example else f"Write just {name}."
            )
            raise InputError(where, f"cannot be '{text}'", remedy)
        named = cls(name, tuple(map(int, words)), where)
        if name == "plackett-burman" and named.numbers not in PLACKETT_BURMAN:
            seeds = (f"{name}:{runs},{levels}" for runs, levels in PLACKETT_BURMAN)
            raise named.error(f"there is no design {named}", f"Choose {' or '.join(seeds)}.")
        return named

    def __str__(self) -> str:
        return f"{self.name}:{','.join(map(str, self.numbers))}".rstrip(":")

    def error(self, why: str, remedy: str) -> InputError:
        return InputError(self.where, why, remedy)
