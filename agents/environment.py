"""The environment that a Python process was given, as opposed to the one that it has."""

import os
from collections.abc import Mapping

_NAME = "LC_CTYPE"
_PYTHONS = ("C.UTF-8", "C.utf8", "UTF-8")
# Dask's nanny sets these for its workers. Nobody meant them for a benchmark.
DASK_VARIABLES = {
    "MALLOC_TRIM_THRESHOLD_": "65536",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",
}


def without_pythons_locale(env: Mapping[str, str], pid: int | None = None) -> dict[str, str]:
    """In the C locale, Python sets LC_CTYPE as it starts (PEP 538), which changes what `sort` or `wc` do.

    `pid` is the Python that was started first, if that is not this one.
    """
    if env.get(_NAME) not in _PYTHONS:
        return dict(env)
    try:
        with open(f"/proc/{pid or 'self'}/environ", "rb") as file:
            given = dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0"))
    except OSError:
        return dict(env)
    restored = {**env, _NAME: given.get(_NAME)}
    return {name: value for name, value in restored.items() if value is not None}
