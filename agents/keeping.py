"""Leaving the folder of a trial, with a script that repeats it."""

import os
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .ports import unused_port
from .protocol import LoadSoftware, RunSpec, Step
from .script import ORIGINALS, SCRIPT, repeating_script
from .steps import HostEnvironment
from .workspace import folders


def why_not_keepable(path: str) -> str | None:
    """Why no folder can be left there. Nothing of the user's is ever replaced."""
    target = _target(path)
    try:
        if os.path.lexists(target) and any(target.iterdir()):
            return "is not empty"
        with tempfile.TemporaryFile(dir=next(place for place in (target, *target.parents) if place.exists())):
            return None
    except OSError as error:
        return f"cannot be written: {error.strerror}"


def keep(
    folder: Path,
    built: Path,
    spec: RunSpec,
    setup: Step,
    host: HostEnvironment,
    inherit: Sequence[str] | None,
    software: LoadSoftware | None,
) -> str:
    """`built` is a copy of the folder from before the run. Returns the path of the script."""
    target = _target(spec.keep)
    host = host.with_values(port=str(unused_port()), secret=secrets.token_hex(16))
    masking = host.with_values(**{name: host.secrets.masked(value) for name, value in host.values.items()})
    with_secrets = {name: text for name, text in spec.build.files.items() if host.secret_variables(text)}
    for place in (folder, built):
        masking.write_files(Step(files={**with_secrets, **spec.run.files}), place)
    before, after = _contents(built), _contents(folder)
    templates = {Path(name).parts[0] for name in (*with_secrets, *spec.run.files)}
    made = sorted(set(os.listdir(folder)) - set(os.listdir(built)))
    changed = sorted({name for name in before if before[name] != after.get(name)} - templates)
    folder.chmod(0o700)  # as the copy will be, since the originals of its files may be in private folders
    folders.copy(folder, target)
    if changed:
        folders.copy(built, target / ORIGINALS)
        for name in set(before) - set(changed):
            folders.remove(target / ORIGINALS / name)
    script = target / (SCRIPT if SCRIPT not in after else f"perfcamp-{SCRIPT}")
    text = repeating_script(spec, setup, host, inherit, software, made, changed)
    script.write_text(text, encoding="utf-8", errors="surrogateescape")
    script.chmod(0o755)
    return str(script)


def _target(path: str) -> Path:
    return Path.home() / os.path.expanduser(path)


def _contents(folder: Path) -> dict[str, dict[str, list[int]]]:
    """By the name of what is directly in the folder, the files that it is or holds."""
    found: dict[str, dict[str, list[int]]] = {name: {} for name in os.listdir(folder)}
    for path, stamp in folders.contents(folder).items():
        inner = Path(path).relative_to(folder)
        found[inner.parts[0]][str(inner)] = stamp
    return found
