"""Loads this package on someone else's Dask worker. It is sent as text, with `name` and `archive` given.

The name is that of the archive's content, so it clashes with no package or other version that is there.
"""

import atexit
import importlib
import importlib.util
import io
import os
import shutil
import sys
import tempfile
import zipfile


def load(name: str, archive: bytes) -> None:
    loaded = sys.modules.get(name)
    # The supervisor is started from its file, which may have been cleared away since.
    folder = os.path.dirname(loaded.__path__[0]) if loaded else tempfile.mkdtemp(prefix="perfcamp_agent-")
    if not os.path.exists(os.path.join(folder, "perfcamp_agent", "process", "supervisor.py")):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if os.stat(folder).st_uid != os.getuid():
            raise PermissionError(f"{folder} belongs to someone else")
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    if not loaded:
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        spec = importlib.util.spec_from_file_location(
            name, os.path.join(folder, "perfcamp_agent", "__init__.py")
        )
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{name}.tasks")
