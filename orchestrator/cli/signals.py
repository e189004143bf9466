"""Ending tidily on a signal."""

import os
import signal
from types import FrameType

INTERRUPTED = 130  # the exit code
_TIDYING_SECONDS = 8


def stop_on_signals() -> None:
    """Makes a polite kill or a closed terminal act like Ctrl-C, which may be pressed more than once."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)

    def leave(number: int, frame: FrameType | None) -> None:
        # Leaving at once is safe, since the store is always whole and the supervisors clean up.
        os._exit(INTERRUPTED)

    def interrupt(number: int, frame: FrameType | None) -> None:
        for caught in signals:
            signal.signal(caught, lambda *_: None)
        signal.signal(signal.SIGALRM, leave)
        signal.alarm(_TIDYING_SECONDS)
        raise KeyboardInterrupt

    for caught in signals:
        signal.signal(caught, interrupt)
