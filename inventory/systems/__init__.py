"""The built-in systems. Each is a folder with an ordinary campaign file and its workload."""

import re
from pathlib import Path

_HOME = Path(__file__).parent
_SHARED = re.compile(r'"\.\./([\w.]+)"')  # a file that several of them ship


def built_ins() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(_HOME.glob("*/campaign.toml"))}


def editable_copy(name: str | None) -> dict[str, bytes]:
    """The files of a built-in, for one folder, with the campaign first.

    With no name, a campaign to start from.
    """
    if not name:
        return {"campaign.toml": (_HOME / "starter.toml").read_bytes()}
    campaign = built_ins()[name]
    text = campaign.read_text(encoding="utf-8")
    workload = [*sorted(campaign.parent.iterdir()), *(_HOME / file for file in _SHARED.findall(text))]
    return {
        f"{name}.toml": _SHARED.sub(r'"\1"', text).encode(),
        **{path.name: path.read_bytes() for path in workload if path.is_file() and path != campaign},
    }
