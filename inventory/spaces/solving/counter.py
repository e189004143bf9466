"""Counting a formula's solutions with Ganak, in a process of its own so that it can be stopped."""

import json
import math
import signal
import subprocess
import sys
from importlib.util import find_spec

from perfcamp.inventory.spaces.solving.circuit import Circuit


def has_counter() -> bool:
    """Whether Ganak is installed. It is in the extra `count`, since only some platforms have wheels."""
    return find_spec("pyganak") is not None


def count_solutions(circuit: Circuit, seconds: float) -> int | None:
    """The exact count, or None if it takes longer than `seconds` or there is no counter."""
    if not has_counter():
        return None
    request = json.dumps([circuit.variables, circuit.clauses, seconds])
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=request,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return None
    return int(done.stdout.split()[-1], 16) if done.returncode == 0 else None


def _answer() -> None:
    from pyganak import Counter

    variables, clauses, seconds = json.load(sys.stdin)
    signal.alarm(math.ceil(seconds))  # ends this process even if the one that asked is killed
    counter = Counter()
    counter.new_vars(variables)
    counter.add_clauses(clauses)
    print(f"\n{counter.count():x}")


if __name__ == "__main__":
    _answer()
