"""The words, variables and paths that commands and scripts mention, which show what they use on a host."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..pipelines import script_position
from ..protocol import Step

BUILD_TOOLS = frozenset(("make", "cmake", "ninja", "meson", "cargo"))
COMPILERS = (
    "cc",
    "c++",
    "gcc",
    "g++",
    "clang",
    "clang++",
    "gfortran",
    "rustc",
    "go",
    "javac",
    "nvcc",
    "mpicc",
)
# The programs that are known to answer --version without doing anything else.
HAS_VERSION = re.compile(
    "|".join([*map(re.escape, [*COMPILERS, *BUILD_TOOLS]), r"python[\d.]*|java|node|ruby|perl|julia|Rscript"])
)

_SCRIPT_NAME = re.compile(r"(GNU)?[Mm]akefile.*|CMakeLists\.txt|.*\.(mk|sh|bash|py|cmake|ninja)")
_OTHER_LANGUAGE = re.compile(r".*\.(?!(mk|sh|bash|cmake|ninja)$)\w+|#!.*(python|perl|ruby|node).*", re.DOTALL)
_SCRIPT_BYTES, _MOST_SCRIPTS = 1 << 20, 2000
_COMMENT = re.compile(r"(?<!\S)#(?!!).*")
_WORD = re.compile(r"(?<![\w./+$-])[A-Za-z_/][\w./+-]*")
_QUOTED_WORD = re.compile(r"""(?<=["'])[A-Za-z_/][\w./+-]*(?=[ "'])""")
_VARIABLE = re.compile(
    r"(?:\$[{(]?|(?:getenv|environ|\benv|\bENV)\W{1,3}(?:(?:get|var)\W{1,3})?)(\w+)", re.IGNORECASE
)
_ROOTED = re.compile(r"""(?:(?<![\w/])~(?=/)|\$[{(]?(\w+)[})]?"?)((?:/[^\s:,;'"|&<>()$*]+)?)""")
_ABSOLUTE = re.compile(r"(?:^|[\s=:,'\"<@]|-[IL])(/[^\s:,;'\"|&<>()$*]+)")


@dataclass(frozen=True)
class Mentions:
    """What a text may refer to. Most words are no program, and most variables are not the host's."""

    words: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    placeholders: frozenset[str] = frozenset()  # the variables that are written as {$NAME}
    paths: frozenset[str] = frozenset()  # absolute ones
    rooted: frozenset[tuple[str, str]] = frozenset()  # a variable and what follows it, as in $HOME/in.txt

    def expanded_paths(self, env: Mapping[str, str]) -> list[str]:
        """Of the files that a variable leads to. A folder may be where a script puts its output."""
        paths = (env.get(name, "") + rest for name, rest in self.rooted if name in env)
        return [path for path in paths if os.path.isabs(path) and os.path.isfile(path)]

    def __or__(self, other: "Mentions") -> "Mentions":
        return Mentions(
            *(own | others for own, others in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def in_step(step: Step, fill: Callable[[str], str], shipped: Mapping[str, Path]) -> Mentions:
    """In its commands, variables and templates, and in the shipped files that its commands name."""
    arguments = [word for command in step.commands for word in command]
    values = [value for name, value in step.env.items() if value and name != "PATH"]
    texts = [*arguments, *values, *step.files.values()]
    filled = list(map(fill, [*arguments, *values]))
    found = Mentions(
        words=frozenset(map(fill, arguments)),
        placeholders=frozenset(
            name[1:] for text in texts for name in text.split("\0")[1::2] if name[0] == "$"
        ),
        paths=frozenset(path for text in map(fill, texts) for path in _ABSOLUTE.findall(text))
        | frozenset(filter(os.path.isabs, filled)),
    )
    if step.folder:  # there, a relative path is a file of the host's too
        paths = (os.path.normpath(os.path.join(step.folder, word)) for word in _words_of(filled))
        found |= Mentions(paths=frozenset(filter(os.path.isfile, paths)))
    for command in step.commands:
        if (place := script_position(command)) is not None:
            found |= _in_text(fill(command[place]), is_shell=True)
    for name, text in step.files.items():
        if text.startswith("#!") or _SCRIPT_NAME.fullmatch(os.path.basename(name)):
            found |= _in_text(fill(text), _is_shell(name, text))
    for name in set(map(os.path.normpath, _words_of(filled))) & shipped.keys():
        found |= Mentions(variables=_in_text(_text_of(shipped[name]), is_shell=False).variables)
    return found


def in_shipped_scripts(shipped: Mapping[str, Path]) -> Mentions:
    """Makefiles and scripts hide programs and variables from the commands that run them."""
    scripts = [
        path
        for name, path in sorted(shipped.items())
        if _SCRIPT_NAME.fullmatch(os.path.basename(name)) or os.access(path, os.X_OK)
    ]
    found = Mentions()
    for path in scripts[:_MOST_SCRIPTS]:
        text = _text_of(path)
        found |= _in_text(text, _is_shell(path.name, text))
    return found


def in_script(program: Path) -> Mentions:
    """Nothing unless the host's program is a script. Its variables are left out, since most are its own."""
    if HAS_VERSION.fullmatch(program.name) or not (text := _text_of(program)).startswith("#!"):
        return Mentions()
    return Mentions(words=_in_text(text, _is_shell(program.name, text)).words)


def toolchain(programs: Collection[str], env: Mapping[str, str]) -> list[str]:
    """The programs that these build tools and compilers may call."""
    found = [word for name in ("CC", "CXX", "FC") for word in env.get(name, "").split()]
    if BUILD_TOOLS.intersection(programs):
        found += ["cc", "c++", "rustc"] if "cargo" in programs else ["cc", "c++"]
    return [*found, "as", "ld"] if found or set(COMPILERS).intersection(programs) else []


def _words_of(texts: list[str]) -> set[str]:
    return {word for text in texts for word in re.split(r"[\s;|&<>()'\"]+", text)}


def _in_text(text: str, is_shell: bool) -> Mentions:
    text = _COMMENT.sub("", text)
    return Mentions(
        words=frozenset((_WORD if is_shell else _QUOTED_WORD).findall(text)),
        variables=frozenset(_VARIABLE.findall(text)),
        paths=frozenset(filter(os.path.isfile, _ABSOLUTE.findall(text))),
        rooted=frozenset((name or "HOME", rest) for name, rest in _ROOTED.findall(text)),
    )


def _is_shell(name: str, text: str) -> bool:
    """Whether any word may be a command. In other languages, a program's name stands in quotes."""
    return not any(map(_OTHER_LANGUAGE.fullmatch, [os.path.basename(name), text.partition("\n")[0][:200]]))


def _text_of(path: Path) -> str:
    """Empty for a binary file."""
    with suppress(OSError), path.open("rb") as file:
        if b"\0" not in (start := file.read(4096)):
            return (start + file.read(_SCRIPT_BYTES)).decode(errors="replace").replace("\0", "")
    return ""
