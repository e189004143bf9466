"""A command, split into words before values are filled in, so that a value is always one argument."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from perfcamp.inventory.campaigns.placeholders import Part, Placeholder, describe, mentioned, scan
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.spaces.options import Option

_OPERATORS = "|&;<>()"
_NEEDS_SHELL = re.compile(r"\|\|?|&&?|;|<.*|\d?>.*|&>.*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_HARMLESS = re.compile(r"[\w@%+=:,./-]*", re.ASCII)
_BASH_SYNTAX = {
    "&>": (r"(?<!&)&>", '[ -z "$(echo x &>/dev/null)" ]'),
    "|&": (r"\|&", "true |& true"),
    "<<<": (r"<<<", "true <<< x"),
    "<(...)": (r"(?<!\S)[<>]\(", "true <(true)"),
    "[[ ... ]]": (r"(?<![^\s;&|(])\[\[\s.*\s\]\]", "[[ x ]]"),
    "{1..9}": (r"(?<!\$)\{-?\w+\.\.-?\w+(\.\.\d+)?\}", '[ "$(echo {1..2})" = "1 2" ]'),
}


@dataclass
class _Word:
    """One word of a command, with its placeholders still unfilled."""

    parts: list[Part] = field(default_factory=list)
    quotes: list[str] = field(default_factory=list)  # the quote that is open at each placeholder
    quoted: bool = False

    @property
    def is_placeholder(self) -> bool:
        """Whether it is just one, without quotes. Only then are a flag and its value two words."""
        return len(self.parts) == 1 == len(self.quotes) and not self.quoted

    @property
    def has_flag(self) -> bool:
        return any(isinstance(part, Placeholder) and any(part.flags) for part in self.parts)

    def fillings(self, words: Mapping[str, str | None]) -> Iterator[list[str]]:
        """The placeholders' texts, once for each word that this one becomes."""
        placeholders = [part for part in self.parts if isinstance(part, Placeholder)]
        if self.is_placeholder:
            groups = placeholders[0].groups(words)
            yield from ([text] for group in groups for text in group)
            return
        texts = [part.texts(words) for part in placeholders]
        if all(texts):
            for turn in range(max(map(len, texts), default=1)):
                yield [
                    found[turn if part.many else 0] for part, found in zip(placeholders, texts, strict=True)
                ]

    def join(self, texts: Iterable[str]) -> str:
        values = iter(texts)
        return "".join(part if isinstance(part, str) else next(values) for part in self.parts)


class Command:
    """One command line of a campaign file, which gives its arguments for any configuration."""

    def __init__(self, text: str, shell: bool | str, options: Mapping[str, Option], where: str) -> None:
        self.where = where
        self.shell = ["sh"] if shell is True else (shell or "").split()  # the program and its flags
        lexer = _Lexer(bool(shell))
        for part in scan(text, options, where):
            lexer.read(part)
        self._words = [word for word in lexer.words if word.parts or word.quoted]
        if lexer.quote:
            raise InputError(
                where, f'a quote is not closed in "{shorten(text)}"', f"Add the closing {lexer.quote}."
            )
        if not (text.strip() and str(self).strip()):
            raise InputError(where, "is empty", "Write a command, or remove it.")
        for position, word in enumerate(self._words):
            self._check(word, first=position == 0)

    def __str__(self) -> str:
        """A text that is equal for two commands that mean the same."""
        texts = [describe(word.parts) for word in self._words]
        if self.shell:
            return " ".join([*self.shell, "-c", "".join(texts)])
        return " ".join(
            shlex.quote(text) if not text or re.search(r"[\s'\"]", text) else text for text in texts
        )

    @property
    def mentions(self) -> set[str]:
        return mentioned(part for word in self._words for part in word.parts)

    @property
    def bash_syntax(self) -> dict[str, str]:
        """What it uses that not every shell has, each with a script that succeeds only where that works."""
        bare = "".join("_" if word.quoted else word.join(["_"] * len(word.quotes)) for word in self._words)
        if not self.shell or re.search("(?<!<)<<(?!<)", bare):  # a here-document may be for another shell
            return {}
        return {name: script for name, (pattern, script) in _BASH_SYNTAX.items() if re.search(pattern, bare)}

    def arguments(self, words: Mapping[str, str | None]) -> list[str]:
        if self.shell:
            return self._script(words)
        filled = ((word, texts, word.join(texts)) for word in self._words for texts in word.fillings(words))
        return [argument for word, texts, argument in filled if argument or not texts or word.has_flag]

    def dangling_flags(self, options: Mapping[str, Option]) -> Iterator[tuple[str, str]]:
        """Each flag that stands before an option that can be inactive, with that option's name."""
        words = [word for word in self._words if describe(word.parts).strip()]
        for before, word in pairwise(words):
            flag, part = describe(before.parts), word.parts[0]
            if word.is_placeholder and isinstance(part, Placeholder) and re.fullmatch(r"--?\w[\w-]*", flag):
                option = None if part.many else options.get(part.names[0])
                if option and option.when and option.kind != "switch" and not (option.flag or option.silent):
                    first = option.word(option.values[0])
                    if not first.startswith("-"):
                        yield flag, option.name

    def programs(self, options: Mapping[str, Option], fixed: Mapping[str, str | None]) -> list[str]:
        """The programs that it may start with, as far as that can be told without running it."""
        first = next(word for word in self._words if describe(word.parts).strip())
        used = [options[name] for name in mentioned(first.parts)]
        if len(used) > 1 or any(option.kind != "choice" for option in used):
            return []
        choices = [{**fixed, option.name: option.word(value)} for option in used for value in option.values]
        found = [first.join(texts) for words in choices or [dict(fixed)] for texts in first.fillings(words)]
        unclear = re.compile(r"[^\w./+-]" if self.shell else r"\0")
        return [program for program in found if program and not unclear.search(program)]

    def _script(self, words: Mapping[str, str | None]) -> list[str]:
        """Values that the shell could misread go in as arguments, and the script refers to them."""
        values: list[str] = []

        def refer(text: str, quote: str, keeps_empty: bool) -> str:
            if _HARMLESS.fullmatch(text) and (text or not keeps_empty):
                return text
            values.append(text)
            variable = f"${{_{len(values)}}}"
            return variable if quote == '"' else f'{quote}"{variable}"{quote}'

        pieces = []
        for word in self._words:
            write = partial(refer, keeps_empty=word.has_flag)
            pieces.append(
                " ".join(word.join(map(write, texts, word.quotes)) for texts in word.fillings(words))
            )
        naming = "".join(f"_{number}=${{{number}}}; " for number in range(1, len(values) + 1))
        return [*self.shell, "-c", naming + "".join(pieces), *(["sh", *values] if values else [])]

    def _check(self, word: _Word, first: bool) -> None:
        text = describe(word.parts)
        if sum(isinstance(part, Placeholder) and part.many for part in word.parts) > 1:
            raise InputError(self.where, "a word has two patterns such as {f_*}", "Put a space between them.")
        if self.shell:
            return
        if not word.quoted and _NEEDS_SHELL.fullmatch(text):
            remedy = "Add shell = true to [system], write several commands as a list, or quote the word."
            raise InputError(self.where, f"'{text}' needs a shell", remedy)
        if first and _ASSIGNMENT.match(text):
            raise InputError(self.where, f"'{text}' is not a program", "Set variables in [system.env].")


class _Lexer:
    """Cuts words as a POSIX shell does. For a shell it keeps every character, and spaces as words."""

    def __init__(self, shell: bool) -> None:
        self.words = [_Word()]
        self.quote = ""
        self._shell = shell
        self._outer_quotes: list[str] = []  # those around each open $( )
        self._escaped = self._comment = False
        self._previous = ""

    def read(self, part: Part) -> None:
        if isinstance(part, str):
            for character in part:
                self._character(character)
                self._previous = character
        elif not self._comment:
            if self._escaped and not self._shell:
                self._keep("\\")
            self._escaped, self._previous = False, ""
            self.words[-1].parts.append(part)
            self.words[-1].quotes.append(self.quote)

    def _character(self, character: str) -> None:
        if self._comment and character != "\n":
            return
        self._comment = False
        if self._escaped:
            self._escape(character)
        elif self.quote == "'" and character != "'":
            self._keep(character)
        elif character == "\\":
            self._escaped = True
            self._syntax(character)
        elif character in "'\"" and self.quote in ("", character):
            self.quote = "" if self.quote else character
            self._syntax(character)
        elif self._shell and character == "(" and (self._previous == "$" or not self.quote):
            self._outer_quotes.append(self.quote)
            self.quote = ""
            self._separate(character)
        elif self.quote:
            self._keep(character)
        elif character in " \t\n" or (self._shell and character in _OPERATORS):
            if character == ")" and self._outer_quotes:
                self.quote = self._outer_quotes.pop()
            self._separate(character)
        elif self._shell and character == "#" and not self.words[-1].parts:
            self._comment = True
        else:
            self._keep(character)

    def _escape(self, character: str) -> None:
        self._escaped = False
        if self._shell:
            self._keep(character)
        elif character != "\n":
            self._keep("\\" + character if self.quote and character not in '"\\$`' else character)
        elif not self.words[-1].parts:
            self.words[-1].quoted = False

    def _syntax(self, character: str) -> None:
        self.words[-1].quoted = True
        if self._shell:
            self._keep(character)

    def _keep(self, text: str) -> None:
        parts = self.words[-1].parts
        if parts and isinstance(parts[-1], str):
            parts[-1] += text
        else:
            parts.append(text)

    def _separate(self, character: str) -> None:
        if self._shell:
            self.words.append(_Word([character]))
        self.words.append(_Word())
