"""The environment in which the user started perfcamp, which is what a benchmark should see."""

import os

from perfcamp.agents.environment import as_the_user_set_it

# Taken on import, before any numerical library has added variables of its own.
USERS = as_the_user_set_it(os.environ)


def added_variables() -> list[str]:
    """Those that Python and its libraries have set in this process."""
    return sorted(os.environ.keys() - USERS.keys())


def current() -> dict[str, str]:
    """For a Python program, which may have set variables since. Without those that libraries have added."""
    return {
        name: value
        for name, value in as_the_user_set_it(os.environ).items()
        if name in USERS or not name.startswith(("KMP_", "DASK_"))
    }
