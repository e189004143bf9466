"""Text with `{option}` placeholders, as in commands, variables and templates."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import zip_longest

from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.spaces.options import Configuration, Option, Value

# Only a host knows these values. They travel between NUL characters, which no other text can hold.
HOST_VALUES = {
    f"_{name}": f"\0{name}\0"
    for name in ("python", "data", "port", "service_host", "hosts", "hostfile", "secret", "slot")
}

_BRACES = re.compile(r"\{\{|\}\}|\{([^{}\n]*)\}|[{}]")
_LITERAL_BRACES = "Write {{ and }} for braces that the program should see."


@dataclass(frozen=True)
class Placeholder:
    """A `{name}` in a text, which stands for the value of one option or of several."""

    names: tuple[str, ...]
    many: bool = False  # written as a pattern, such as {f_*}
    is_variable: bool = False  # of the host, such as {$PATH}
    flags: tuple[str, ...] = ()  # of each option

    def __str__(self) -> str:
        return "{" + ",".join(self.names) + "}"

    def texts(self, words: Mapping[str, str | None]) -> list[str]:
        """What each option writes, with a space after its flag."""
        return [" ".join(group) for group in self.groups(words)]

    def groups(self, words: Mapping[str, str | None]) -> list[tuple[str, ...]]:
        """Each option's flag and value. Nothing if it is inactive, and for a pattern nothing empty."""
        if self.is_variable:
            return [(f"\0{self.names[0]}\0",)]
        found = zip_longest(self.flags, map(words.__getitem__, self.names))
        return [
            (flag, text) if flag else (text,)
            for flag, text in found
            if text or (text is not None and (flag or not self.many))
        ]


Part = str | Placeholder
Text = tuple[Part, ...]


def words_of(options: Mapping[str, Option], configuration: Configuration) -> dict[str, str | None]:
    """What each placeholder's name stands for. None for an inactive option."""
    return {name: _word(options[name], value) for name, value in configuration.items()} | HOST_VALUES


def _word(option: Option, value: Value | None) -> str | None:
    """A switch that writes nothing does not write its flag either."""
    word = None if value is None else option.word(value)
    return None if option.flag and option.kind == "switch" and not word else word


def scan(text: str, options: Mapping[str, Option], where: str) -> Text:
    if "\0" in text:
        raise InputError(where, "holds a NUL character", "Remove it.")
    parts: list[Part] = []
    position = 0
    for match in _BRACES.finditer(text):
        parts.append(text[position : match.start()])
        position = match.end()
        if match[0] in ("{{", "}}"):
            parts.append(match[0][0])
        elif match[1] is None:
            raise InputError(where, f"a lone '{match[0]}' in \"{shorten(text.strip())}\"", _LITERAL_BRACES)
        else:
            parts.append(_placeholder(match[1], options, where))
    return (*parts, text[position:])


def _placeholder(name: str, options: Mapping[str, Option], where: str) -> Placeholder:
    if name in HOST_VALUES:
        return Placeholder((name,))
    if name in options:
        return Placeholder((name,), flags=(options[name].flag,))
    if re.fullmatch(r"\$[A-Za-z_]\w*", name, re.ASCII):
        return Placeholder((name,), is_variable=True)
    if "*" in name and (matching := tuple(option for option in options if fnmatchcase(option, name))):
        return Placeholder(matching, many=True, flags=tuple(options[option].flag for option in matching))
    remedy = suggest(name, HOST_VALUES if name.startswith("_") else options)
    raise InputError(where, f"{{{shorten(name, 60)}}} names no option", f"{remedy} {_LITERAL_BRACES}")


def describe(parts: Iterable[Part]) -> str:
    return "".join(
        str(part) if isinstance(part, Placeholder) else re.sub("[{}]", r"\g<0>\g<0>", part) for part in parts
    )


def mentioned(parts: Iterable[Part]) -> set[str]:
    placeholders = (part for part in parts if isinstance(part, Placeholder) and not part.is_variable)
    return {name for part in placeholders for name in part.names} - set(HOST_VALUES)


def constants(variables: Mapping[str, Text]) -> dict[str, Text]:
    """The variables that mention no option. A set-up and a build see no others from `env`."""
    return {name: text for name, text in variables.items() if not mentioned(text)}


def fill(parts: Text, words: Mapping[str, str | None]) -> str | None:
    """A variable's value or a template's line. None if it mentions an inactive option."""
    pieces = []
    for part in parts:
        texts = [part] if isinstance(part, str) else part.texts(words)
        if not texts and isinstance(part, Placeholder) and not part.many:
            return None
        pieces.append(" ".join(texts))
    return "".join(pieces)
