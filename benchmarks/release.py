"""An earlier commit of perfcamp, unpacked so that it can be run beside the work tree."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent.absolute()
RELEASE = "188c022"

_PACKAGES = ("agents", "inventory", "learners", "orchestrator")


def has_commit(commit: str) -> bool:
    return subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT, capture_output=True).returncode == 0


def unpack(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder.absolute()


def unpack_to_import(commit: str, folder: Path) -> Path:
    """So that its packages are `perfcamp.agents` and so on, also if it had them at the top level."""
    tree, names = unpack(commit, folder), "|".join(_PACKAGES)
    if not (tree / "perfcamp" / _PACKAGES[0]).exists():
        for path in (path for package in (*_PACKAGES, "perfcamp") for path in (tree / package).rglob("*.py")):
            text = re.sub(
                rf'(from |import (?=\w+\.)|"(?=\w+\.goals\.))({names})\b', r"\1perfcamp.\2", path.read_text()
            )
            path.write_text(text.replace("\nimport agents\n", "\nfrom perfcamp import agents\n"))
        (tree / "orchestrator/campaign/__init__.py").write_text("from .campaign import Campaign")
        for package in _PACKAGES:
            (tree / package).rename(tree / "perfcamp" / package)
    return tree


def environment(tree: Path) -> dict[str, str]:
    """The variables under which Python imports perfcamp from this tree, and not from the current folder."""
    return {**os.environ, "PYTHONPATH": str(tree), "PYTHONSAFEPATH": "1"}
