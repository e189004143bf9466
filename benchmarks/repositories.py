"""Making git repositories for benchmarks and tests."""

import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

_SETTINGS = ("user.name=perfcamp", "user.email=", "commit.gpgsign=false", "protocol.file.allow=always")


def git(folder: Path, *arguments: str) -> str:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    done = subprocess.run(["git", *settings, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"git {' '.join(arguments)}: {done.stderr}")
    return done.stdout.strip()


def commit(folder: Path, files: Mapping[str, str], subject: str = "A change", tag: str = "") -> str:
    """Writes the files, and commits all that is in the folder. Returns the hash."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        git(folder, "init", "-b", "main")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        if text.startswith("#!"):
            (folder / name).chmod(0o755)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", subject)
    if tag:
        git(folder, "tag", tag)
    return git(folder, "rev-parse", "HEAD")


def commit_many(folder: Path, changes: Iterable[Mapping[str, str]]) -> list[str]:
    """Quickly makes a new repository with a commit for each change. Returns the hashes, the oldest first."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-b", "main")
    stream = []
    for number, files in enumerate(changes):
        stream += ["commit refs/heads/main", f"committer perfcamp <> {1_700_000_000 + 3600 * number} +0000"]
        stream += ["data <<END", f"Change {number}", "END"]
        for name, text in files.items():
            stream += [f"M 644 inline {name}", f"data {len(text.encode())}", text]
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=folder, input="\n".join([*stream, ""]).encode(), check=True
    )
    git(folder, "checkout", "--force", "main")
    return git(folder, "rev-list", "--reverse", "main").split()
