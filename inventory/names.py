"""The names that perfcamp keeps for itself."""

import re
from typing import Literal, get_args

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.metrics import BUILT_IN_METRICS

# The purposes of runs, in an export, that are no part of a configuration's value.
UNCOUNTED = ("warmup", "reference", "confirm", "profile")

# The first three columns from `status` on, in an export of configurations or of runs.
EXPORT_ENDINGS = (["status"], ["status", "_corrected"], ["status", "host", "purpose"])

# How the losses on several workloads are combined into one figure.
Aggregation = Literal["mean", "worst"]
AGGREGATIONS: tuple[str, ...] = get_args(Aggregation)

BENCHMARK = "benchmark"  # the option that names a suite's benchmarks
VERSION, SIDES = "_version", ("old", "new")  # the option that says which version runs, and its values

# The files that mark a campaign's folder.
STORE_NAME, LOCK_NAME = "store.sqlite", "lock"


def is_reserved(name: str) -> bool:
    return name in ("status", "host", "purpose") or name.startswith(("predicted", "_"))


def check_name(name: str, where: str) -> None:
    if is_reserved(name) or name in BUILT_IN_METRICS:
        raise InputError(
            where,
            f"the name '{name}' is reserved",
            "Choose another name. Reserved are time, cpu, memory, status, host, purpose, predicted... and "
            "_...",
        )
    if not name or name != name.strip() or re.search(r"[{}\x00-\x1f]", name):
        remedy = "Choose a name without braces, control characters, or spaces at its ends."
        raise InputError(where, f"{name!r} cannot be a name", remedy)
