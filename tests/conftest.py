import gc
import signal
import threading
import uuid
from contextlib import suppress

import psutil
import pytest
from hypothesis import HealthCheck, settings

from perfcamp.orchestrator.cli import COLLECT_AFTER
from tests.support import MARK, eventually, marked_processes

gc.set_threshold(COLLECT_AFTER)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Under nohup or in the background these are ignored, and the processes that tests signal would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks the libraries' objects and all the tests


def _is_left(thread):
    """Dask keeps one thread for the whole process, however many clusters come and go."""
    return not thread.daemon and not thread.name.startswith("Dask-Offload")


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    """Gives each test its own folder, and fails it if it leaves a process, thread or scratch folder."""
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv(MARK, uuid.uuid4().hex)
    threads = set(threading.enumerate())
    yield
    eventually(lambda: not marked_processes(), seconds=5)
    left = marked_processes()
    for process in left:
        with suppress(psutil.Error):
            process.kill()
    assert not left
    assert not [thread for thread in set(threading.enumerate()) - threads if _is_left(thread)]
    assert not list(scratch.glob("perfcamp-*"))
