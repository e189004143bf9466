"""The `perfcamp` command."""

import gc
import io
import os
import sys

from perfcamp.orchestrator.cli.signals import INTERRUPTED

# New objects between two collections. With Python's 700, the collector takes a quarter of a short command.
COLLECT_AFTER = 20_000


def main() -> None:
    gc.set_threshold(COLLECT_AFTER)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # whatever the locale
    try:
        from perfcamp.orchestrator.cli.app import run_app

        code = run_app()
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = INTERRUPTED
    except OSError as error:
        code = 0 if isinstance(error, BrokenPipeError) else 1  # `perfcamp export DIR | head` is no error
        if code:
            print(f"error: {error}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or the collector spends half a second on the libraries' objects at exit
    sys.exit(code)
