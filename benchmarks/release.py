"""An earlier commit of perfcamp, unpacked so that it can be run beside the work tree."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent.absolute()
RELEASE = "989a63e"


def has_commit(commit: str) -> bool:
    return subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT, capture_output=True).returncode == 0


def unpack(commit: str, folder: Path) -> Path:
    packages = ["agents", "inventory", "learners", "orchestrator"]
    archive = subprocess.run(["git", "archive", commit, *packages], cwd=ROOT, capture_output=True, check=True)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder.absolute()


def environment(tree: Path) -> dict[str, str]:
    """The variables under which Python imports perfcamp from this tree, and not from the current folder."""
    return {**os.environ, "PYTHONPATH": str(tree), "PYTHONSAFEPATH": "1"}
