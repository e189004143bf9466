"""The host keys that the user has accepted. paramiko's own reader knows neither patterns nor revoked keys."""

import base64
import hmac
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class KnownKey:
    """A host key in a known_hosts file, and where it stands there."""

    kind: str
    key: str  # in base 64
    marker: str  # "", "@revoked" or "@cert-authority"
    path: Path
    line: int


def known_keys(name: str, paths: Iterable[Path]) -> list[KnownKey]:
    """Like ssh, it passes over files and lines that it cannot read."""
    found = []
    for path in paths:
        with suppress(OSError):
            for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
                words = line.split()
                marker = words.pop(0) if words and words[0].startswith("@") else ""
                if len(words) >= 3 and not words[0].startswith("#") and _names(words[0], name):
                    found.append(KnownKey(words[1], words[2], marker, path, number))
    return found


def _names(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        with suppress(ValueError):
            salt, hashed = map(base64.b64decode, patterns.split("|")[2:])
            return hmac.digest(salt, name.encode(), "sha1") == hashed
        return False
    matching = [pattern for pattern in patterns.split(",") if _matches(pattern.removeprefix("!"), name)]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _matches(pattern: str, name: str) -> bool:
    return bool(
        re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name, re.IGNORECASE)
    )
