"""Text with `{option}` placeholders, as in commands, variables and templates."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from inventory.errors import InputError, shorten, suggest
from inventory.spaces.options import Configuration, Option

# Only a host knows these values. They travel between NUL characters, which no other text can hold.
HOST_VALUES = {"_python": "\0python\0", "_data": "\0data\0", "_port": "\0port\0"}

_BRACES = re.compile(r"\{\{|\}\}|\{([^{}\n]*)\}|[{}]")
_LITERAL_BRACES = "Write {{ and }} for braces that the program should see."


@dataclass(frozen=True)
class Placeholder:
    """A `{name}` in a text, which stands for the value of one option or of several."""

    names: tuple[str, ...]
    many: bool = False  # written as a pattern, such as {f_*}
    is_variable: bool = False  # of the host, such as {$PATH}

    def __str__(self) -> str:
        return "{" + ",".join(self.names) + "}"

    def texts(self, words: Mapping[str, str | None]) -> list[str]:
        """What it writes: nothing for an inactive option, and for a pattern nothing that is empty."""
        if self.is_variable:
            return [f"\0{self.names[0]}\0"]
        found = (words[name] for name in self.names)
        return [text for text in found if text or (text is not None and not self.many)]


Part = str | Placeholder


def words_of(options: Mapping[str, Option], configuration: Configuration) -> dict[str, str | None]:
    """What each placeholder's name stands for. None for an inactive option."""
    written = {name: None if one is None else options[name].word(one) for name, one in configuration.items()}
    return {**written, **HOST_VALUES}


def scan(text: str, options: Mapping[str, Option], where: str) -> Iterator[Part]:
    if "\0" in text:
        raise InputError(where, "holds a NUL character", "Remove it.")
    position = 0
    for match in _BRACES.finditer(text):
        yield text[position : match.start()]
        position = match.end()
        if match[0] in ("{{", "}}"):
            yield match[0][0]
        elif match[1] is None:
            raise InputError(where, f"a lone '{match[0]}' in \"{shorten(text.strip())}\"", _LITERAL_BRACES)
        else:
            yield _placeholder(match[1], options, where)
    yield text[position:]


def _placeholder(name: str, options: Mapping[str, Option], where: str) -> Placeholder:
    if name in options or name in HOST_VALUES:
        return Placeholder((name,))
    if re.fullmatch(r"\$[A-Za-z_]\w*", name, re.ASCII):
        return Placeholder((name,), is_variable=True)
    if "*" in name and (matching := tuple(one for one in options if fnmatchcase(one, name))):
        return Placeholder(matching, many=True)
    remedy = suggest(name, HOST_VALUES if name.startswith("_") else options)
    raise InputError(where, f"{{{shorten(name, 60)}}} names no option", f"{remedy} {_LITERAL_BRACES}")


def describe(parts: tuple[Part, ...]) -> str:
    return "".join(
        str(one) if isinstance(one, Placeholder) else re.sub("[{}]", r"\g<0>\g<0>", one) for one in parts
    )


def mentioned(parts: tuple[Part, ...]) -> set[str]:
    placeholders = (part for part in parts if isinstance(part, Placeholder) and not part.is_variable)
    return {name for part in placeholders for name in part.names} - set(HOST_VALUES)


def constants(variables: Mapping[str, tuple[Part, ...]]) -> dict[str, tuple[Part, ...]]:
    """Those that mention no option. Of `env`, a set-up and a build see only these."""
    return {name: text for name, text in variables.items() if not mentioned(text)}


def fill(parts: tuple[Part, ...], words: Mapping[str, str | None]) -> str | None:
    """A variable's value or a template's line. None if it mentions an inactive option."""
    pieces = []
    for part in parts:
        texts = [part] if isinstance(part, str) else part.texts(words)
        if not texts and isinstance(part, Placeholder) and not part.many:
            return None
        pieces.append(" ".join(texts))
    return "".join(pieces)
