"""Makes ./source a program's source tree: the one that the user names, or else the distribution's.

Arguments: Debian's source package, the variable that may name a folder or an archive, and a file in the tree.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path


class NoSourceError(Exception):
    """A program's source code could not be fetched."""


def from_distribution(package: str, work: Path) -> Path:
    """Runs `apt-get source` on a private copy of the package lists, which needs no root."""
    if not shutil.which("apt-get"):
        raise NoSourceError(f"There is no apt-get to fetch the source of {package} with.")
    for folder in ("sources", "lists/partial", "cache/archives/partial"):
        (work / folder).mkdir(parents=True)
    for path in [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("*")]:
        sources = re.sub(r"(?m)^(Types:).*$", r"\1 deb-src", path.read_text(errors="replace"))
        sources = re.sub(r"(?m)^deb ", "deb-src ", re.sub(r"(?m)^deb-src .*$", "", sources))
        (work / "sources" / path.name).write_text(sources)
    places = {
        "Etc::SourceList": os.devnull,
        "Etc::SourceParts": "sources",
        "State::Lists": "lists",
        "Cache": "cache",
    }
    apt = ["apt-get", "-q", *(f"-oDir::{key}={work / place}" for key, place in places.items())]
    subprocess.run([*apt, "update"], check=False)  # a repository that has no sources fails, harmlessly
    subprocess.run([*apt, "source", "--download-only", package], cwd=work, check=False)
    for archive in work.glob(f"{package}_*.orig.tar.*"):
        return archive
    raise NoSourceError(f"apt-get could not fetch the source of {package}.")


def tree_in(source: Path, landmark: str, work: Path) -> Path:
    if not source.exists():
        raise NoSourceError(f"There is no {source}.")
    if source.is_file():
        shutil.unpack_archive(source, work / "unpacked")
        source = work / "unpacked"
    for tree in (source, *source.iterdir()):
        if (tree / landmark).exists():
            return tree
    raise NoSourceError(f"The source has no {landmark}.")


def main() -> None:
    package, variable, landmark = sys.argv[1:]
    named, work = os.environ.get(variable), Path.cwd() / "fetched"
    work.mkdir()
    try:
        source = Path(named).expanduser().absolute() if named else from_distribution(package, work)
        Path("source").symlink_to(tree_in(source, landmark, work))
    except (NoSourceError, shutil.ReadError) as error:
        sys.exit(
            f"{error}\nDownload the full source, and name it in a campaign file that uses this built-in:\n"
            f'  [system.env]\n  {variable} = "/path/to/folder-or-archive"'
        )


if __name__ == "__main__":
    main()
