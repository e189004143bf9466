"""How a run can end. Apart from the protocol, so that reading a store does not load that."""

from enum import Enum
from typing import Any


class TextEnum(str, Enum):
    """An enum whose members equal and print as their text, on Python 3.10 too."""

    def __str__(self) -> str:
        return str(self.value)

    def __reduce_ex__(self, _: Any) -> tuple[type, tuple[str]]:
        return type(self), (self.value,)


class RunStatus(TextEnum):
    """How a run ended. Only `OK` has metrics. Tables and `Campaign.tell` may name further failures."""

    OK = "ok"
    FAILED = "failed"
    BUILD_FAILED = "build-failed"
    TIMEOUT = "timeout"
    CUT_SHORT = "cut-short"  # by a search, since it had already lost. That is no failure.
    OUT_OF_MEMORY = "out-of-memory"
    WRONG_OUTPUT = "wrong-output"
    MARKED = "marked-failed"  # a configuration that has given a value such as -1 in place of a result
    LOST = "lost"  # through no fault of its configuration, so it is worth making again
