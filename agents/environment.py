"""The environment that a Python process was given, as opposed to the one that it has."""

import os
from collections.abc import Mapping
from contextlib import suppress

_LOCALE = "LC_CTYPE"
_PYTHONS_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")
# Dask's nanny adds these to its own process and to its workers, in this order, unless they are set already.
_DASKS = {
    "MALLOC_TRIM_THRESHOLD_": "65536",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",
}


def as_the_user_set_it(env: Mapping[str, str], pid: int | None = None) -> dict[str, str]:
    """Without what Python and Dask have added. `pid` is the Python started first, if not this one."""
    at_start = _at_start(pid)
    added = _added_by_dask(env, at_start or {})
    users = {name: value for name, value in env.items() if name not in added}
    # In the C locale, Python sets LC_CTYPE as it starts (PEP 538), which changes what `sort` or `wc` do.
    if at_start is not None and users.get(_LOCALE) in _PYTHONS_LOCALES:
        del users[_LOCALE]
        if _LOCALE in at_start:
            users[_LOCALE] = at_start[_LOCALE]
    return users


def _added_by_dask(env: Mapping[str, str], at_start: Mapping[str, str]) -> set[str]:
    """An environment keeps the order in which its variables were first set.

    So one that stands before the nanny's first variable is the user's, even if Python code has set it.
    """
    names, first = list(env), next(iter(_DASKS))
    if first not in env:
        return set()
    return {name for name in names[names.index(first) :] if _DASKS.get(name) == env[name]} - at_start.keys()


def _at_start(pid: int | None) -> dict[str, str] | None:
    with suppress(OSError), open(f"/proc/{pid or 'self'}/environ", "rb") as file:
        return dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0"))
    return None
