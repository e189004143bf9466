"""The code that is sent to hosts: the agent alone, or with Dask and all that it needs."""

import hashlib
import io
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from perfcamp import agents

SENT_PACKAGE = "perfcamp_agent"  # what `agents` is called on a host, where that name may be taken

_OLDEST = {"python_version": "3.10", "python_full_version": "3.10.0", "extra": "", "sys_platform": "linux"}
_UNNEEDED = {"tests", "__pycache__", "static", "dataframe", "array", "bag"}


@dataclass(frozen=True)
class CodeArchive:
    """Python files to send to a host, named by their content."""

    files: dict[str, bytes]

    @cached_property
    def name(self) -> str:
        digest = hashlib.sha256()
        for name, data in self.files.items():
            digest.update(f"{name}\0{len(data)}\0".encode() + data)
        return digest.hexdigest()[:16]

    @cached_property
    def archive(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            for name, data in self.files.items():
                archive.writestr(name, data)
        return buffer.getvalue()


@cache
def agent_alone() -> CodeArchive:
    folder = Path(agents.__file__).parent
    return _read((f"{SENT_PACKAGE}/{path.relative_to(folder)}", path) for path in folder.rglob("*.py"))


@cache
def agent_with_dask() -> CodeArchive:
    """Without compiled code, which suits only one Python. psutil's suits all, and has a stand-in."""
    paths = (
        (str(file), Path(str(file.locate())))
        for package in _needed("distributed", set())
        for file in package.files or ()
        if file.parts[0] != ".." and not _UNNEEDED & set(file.parts[1:-1]) and file.suffix != ".pyc"
        if file.suffix != ".so" or file.name.endswith(".abi3.so")
    )
    return CodeArchive({**_read(paths).files, **agent_alone().files})


@cache
def oldest_python() -> tuple[int, str]:
    """The minor version from which all that is sent runs, and any package that needs more than 3.10."""
    needs = [
        (next((minor for minor in range(10, 30) if f"3.{minor}.99" in versions), 10), package.name)
        for package in _needed("distributed", set())
        for versions in map(SpecifierSet, package.metadata.get_all("Requires-Python") or ())
    ]
    return max((need for need in needs if need[0] > 10), default=(10, ""))


def _needed(name: str, seen: set[str]) -> Iterator[metadata.Distribution]:
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:  # only an older Python needs it, and will say so
        return
    if package.name not in seen:
        seen.add(package.name)
        yield package
        for required in map(Requirement, package.requires or ()):
            if not required.marker or required.marker.evaluate(_OLDEST):
                yield from _needed(required.name, seen)


def _read(paths: Iterable[tuple[str, Path]]) -> CodeArchive:
    return CodeArchive({name: path.read_bytes() for name, path in sorted(paths) if path.is_file()})
