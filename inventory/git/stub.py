"""A small `.git` folder that knows one commit's history and tags, so that a build can ask for its version.

It holds no file's content, and needs nothing else, so it works on any host.
"""

import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from perfcamp.inventory.git.repository import Repository

_MOST_COMMITS = 20_000
_SHA1_DIGITS = 40


@lru_cache(maxsize=4)
def git_stub(root: Path, commit: str) -> dict[str, bytes]:
    """Its files by name."""
    repository = Repository(root)
    lines = repository.git("rev-list", "--parents", f"--max-count={_MOST_COMMITS}", commit).splitlines()
    parents = {name: own for name, *own in map(str.split, lines)}
    ends = {name for name, own in parents.items() if not parents.keys() >= set(own)}
    with suppress(FileNotFoundError):
        shallow = root / repository.git("rev-parse", "--git-path", "shallow").rstrip("\n")
        ends |= parents.keys() & shallow.read_text().split()
    listed = repository.git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/tags")
    tags = {
        name: objects[0] for name, *objects in map(str.split, listed.splitlines()) if objects[-1] in parents
    }
    trees = [
        line.split()[2] for line in repository.listed("ls-tree", "-rdz", commit) if line.split()[1] == "tree"
    ]
    objects = [*parents, *tags.values(), repository.git("rev-parse", f"{commit}^{{tree}}").strip(), *trees]
    is_sha1 = len(commit) == _SHA1_DIGITS
    texts = {
        "HEAD": f"{commit}\n",
        "config": "[core]\nrepositoryformatversion = "
        + ("0\n" if is_sha1 else "1\n[extensions]\nobjectformat = sha256\n"),
        "refs/.keep": "",
        "packed-refs": "".join(f"{target} {name}\n" for name, target in tags.items()),
        **({"shallow": "".join(f"{name}\n" for name in sorted(ends))} if ends else {}),
    }
    files = {name: text.encode(errors="surrogateescape") for name, text in texts.items()}
    with tempfile.TemporaryDirectory(prefix="perfcamp-") as folder:
        # Every file is marked as left out on purpose, so that the version is not called dirty.
        env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_DIR": repository.git_folder, "GIT_WORK_TREE": folder}
        repository.git("read-tree", commit, env=env)
        paths = repository.git("ls-files", "-z", env=env)
        repository.git("update-index", "-z", "--skip-worktree", "--stdin", given=[paths], env=env)
        names = (f"{name}\n" for name in dict.fromkeys(objects))
        repository.git("pack-objects", "--quiet", f"{folder}/pack", given=names)
        for path in Path(folder).iterdir():
            files[path.name if path.name == "index" else f"objects/pack/{path.name}"] = path.read_bytes()
    return {f".git/{name}": data for name, data in files.items()}
