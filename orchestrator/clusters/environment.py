"""The environment in which the user started perfcamp, which is what a benchmark should see."""

import os

from agents.environment import without_pythons_locale

# Taken on import, before any numerical library has added variables of its own.
USERS = without_pythons_locale(os.environ)


def added_variables() -> list[str]:
    """Those that Python and its libraries have set in this process."""
    return sorted(os.environ.keys() - USERS.keys())
