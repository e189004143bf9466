"""What the orchestrator calls on a Dask worker. Only plain data travels."""

import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from .agent import Agent
from .workspace import scratch
from .workspace.work_folder import clean, work_folder

_agents: dict[str, Agent] = {}
_renewed: dict[str, float] = {}


def handle(request: tuple[Any, ...]) -> tuple[bool, Any]:
    """Whether the host could do it, and then the answer or else why not."""
    function, *arguments = request
    try:
        return True, _FUNCTIONS[function](*arguments)
    except Exception as error:  # as text, since the other side may have another Python
        return False, str(error) if isinstance(error, OSError) else repr(error)


def _start(name: str, settings: dict[str, Any], lease: float | None) -> None:
    """With a `lease`, the agent closes when it has not been renewed for so many seconds."""
    _agents[name] = Agent(**settings)
    if lease:
        _renewed[name] = time.monotonic()
        threading.Thread(target=_expire, args=(name, lease), daemon=True).start()


def _agent(name: str) -> Agent:
    if name not in _agents:
        raise OSError("its agent closed, having heard nothing from the campaign")
    return _agents[name]


def _call(name: str, method: str, *arguments: Any) -> Any:
    return getattr(_agent(name), method)(*arguments)


def _renew(name: str) -> None:
    _agent(name)
    _renewed[name] = time.monotonic()


def _expire(name: str, lease: float) -> None:
    while name in _agents and time.monotonic() - _renewed[name] < lease:
        time.sleep(1)
    _stop(name)
    del _renewed[name]


def _stop(name: str) -> None:
    if agent := _agents.pop(name, None):
        agent.close()


def _clean(workdir: str | None) -> tuple[str, int | None]:
    scratch.sweep(Path(tempfile.gettempdir()))
    return clean(work_folder(workdir, os.environ))


_FUNCTIONS: dict[str, Any] = {
    "start": _start,
    "call": _call,
    "renew": _renew,
    "stop": _stop,
    "clean": _clean,
}
