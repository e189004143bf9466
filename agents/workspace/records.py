"""The records that say a build or a set-up is whole, and the digests that name them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]


def read_record(path: Path) -> dict[str, Any] | None:
    """None if it is not there, or was not written to its end."""
    with suppress(OSError, ValueError):
        return dict(json.loads(path.read_text()))
    return None
