"""The copy of a campaign that its folder keeps, so that the folder can be handed on alone.

It is an ordinary campaign file beside its files. Only paths that led elsewhere are rewritten.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.files import is_outside, matches
from perfcamp.inventory.campaigns.schema import listed
from perfcamp.inventory.saving import readable_mode
from perfcamp.inventory.tables.lists import list_file
from perfcamp.inventory.tables.workbook import locate_sheet

MAX_MEGABYTES = 100

_FILES = "campaign-files"
_POINTER = ".campaign-file"  # names it, since the shipped files beside it may be TOML too
_INPUTS = "campaign-inputs"  # files from elsewhere that are read and not shipped, such as a feature model


def foreign_copies(folder: Path) -> list[str]:
    """The names that a copy would replace, if the folder has no copy of ours."""
    return [] if (folder / _POINTER).exists() else [_FILES, _INPUTS]


def copies_in(folder: Path) -> list[Path]:
    """The campaign file that the folder keeps, if it has one."""
    with suppress(OSError, ValueError):
        if (path := folder / _FILES / Path((folder / _POINTER).read_text("utf-8")).name).is_file():
            return [path]
    return []


def keep_copy(definition: Definition, folder: Path) -> str | None:
    """Brings the folder's copy up to date. If it cannot have one, returns why not."""
    target = folder / _FILES / f"{definition.name}.toml"
    if target.resolve() == definition.path.resolve():
        return None
    try:
        text, sources = _gathered(definition)
        size = sum(path.stat().st_size for path in sources.values() if path.is_file())
        is_itself = sources.pop(f"{_FILES}/{target.name}", definition.path) == definition.path
        if size > MAX_MEGABYTES << 20:
            why = f"they take {size >> 20:,} MB, and the limit is {MAX_MEGABYTES} MB"
        elif not is_itself:
            why = f"it ships another file that is called {target.name}"
        else:
            _synchronize(folder, sources)
            target.parent.mkdir(exist_ok=True)
            target.touch(mode=0o600)
            if definition.reference:
                target.chmod(readable_mode(definition.path, target) | 0o600)
            target.write_text(text, encoding="utf-8", errors="replace", newline="")
            (folder / _POINTER).write_text(target.name, encoding="utf-8", errors="replace")
            return None
    except OSError as error:
        why = error.strerror or str(error)
    for name in (_FILES, _INPUTS):
        shutil.rmtree(folder / name, ignore_errors=True)
    return why


def _gathered(definition: Definition) -> tuple[str, dict[str, Path]]:
    """The text of the copy, and the files that it needs by their place in the campaign's folder."""
    import tomlkit  # late, for commands that only read files

    document: Any = tomlkit.parse(definition.text)
    system, learn, home = document.get("system", {}), document.get("learn", {}), definition.path.parent
    shipped = definition.program.files if definition.program else {}
    sources = {f"{_FILES}/{name}": file.path for name, file in shipped.items()}

    def moved(written: str) -> str:
        path = home / os.path.expanduser(written)
        file = sheet[0] if not path.exists() and (sheet := locate_sheet(path)) else path
        if not is_outside(written):
            sources[os.path.normpath(Path(_FILES, written).with_name(file.name))] = file
            return written
        place = f"{_INPUTS}/{sum(taken.startswith(_INPUTS) for taken in sources)}"
        sources[f"{place}/{file.name}"] = file
        return f"../{place}/{path.name}"

    def move(table: Any, key: str, prefix: str = "") -> None:
        if key in table and (new := moved(written := str(table[key]).removeprefix(prefix))) != written:
            table[key] = prefix + new

    move(document, "space")
    move(system, "replay")
    if list_file(str(learn.get("sampling", ""))):
        move(learn, "sampling", "list:")
    for templates in (system.get(key, []) for key in ("templates", "build_templates")):
        for name in list(listed(templates)):
            move(templates, name) if isinstance(templates, dict) else moved(name)
    if any(map(is_outside, entries := list(map(str, listed(system.get("files", [])))))):
        system["files"] = [
            name
            for entry in entries
            for name in (
                [inner for inner, _ in matches(entry, home, "files")] if is_outside(entry) else [entry]
            )
        ]
    learn.pop("from", None)  # the store has those models
    return tomlkit.dumps(document), sources


def _synchronize(folder: Path, sources: dict[str, Path]) -> None:
    """Copies what differs in size or time, and removes what is not among the sources."""
    wanted = {folder / path for name in sources for path in (Path(name), *Path(name).parents)}
    for top in (folder / _FILES, folder / _INPUTS):
        for path in [top, *sorted(top.rglob("*"))]:
            if path.is_symlink() or (path.is_file() and path not in wanted):
                path.unlink()
            elif path.is_dir() and path not in wanted:
                shutil.rmtree(path)
    for name, source in sources.items():
        target = folder / name
        if source.is_dir():
            target.mkdir(parents=True, exist_ok=True)
            target.chmod(readable_mode(source, target) | 0o700)
        elif source.is_file():
            if not (target.exists() and _stamp(target) == _stamp(source)):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                target.touch(mode=0o600)
                shutil.copyfile(source, target)
                os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
            target.chmod(readable_mode(source, target))


def _stamp(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_size, found.st_mtime_ns
