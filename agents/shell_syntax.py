"""Finding the pipelines in a shell script, and whether the script tests their exit codes."""

import re
from collections.abc import Collection
from typing import NamedTuple

_BLANKS = re.compile(r"(?:[ \t]|\\\n|#.*)*")
_OPERATOR = re.compile(r"&&|\|\||\|&|;;&?|;&|[|;()\n]|&(?!>)")
_REDIRECTION = re.compile(r"\d*(?:<<<|<<-|<<|<&|>&|>\||>>|<>|[<>](?!\())|&>>?")
_CLOSERS = {"{": "}", "(": ")", "if": "fi", "while": "done", "until": "done", "for": "done", "select": "done"}
_ENDS_OF_A_CASE = (";;", ";&", ";;&", "esac")
_END = ""  # the token after the last

Span = tuple[int, int]


class ShellSyntaxError(Exception):
    """The script is not valid, or is nested too deeply."""


class Pipeline(NamedTuple):
    """Two or more commands with pipes between them."""

    stages: list[Span]
    is_tested: bool  # by `if`, `while`, `until`, `!`, `||` or `$?`


class _Token(NamedTuple):
    """A word or an operator, as it is written."""

    text: str
    start: int
    is_word: bool


def pipelines_in(script: str, has_time_keyword: bool = False) -> list[Pipeline]:
    """Also those in compound commands and substitutions, but not those in here-documents."""
    parser = _Parser(script, has_time_keyword)
    try:
        parser.commands([_END])
    except RecursionError:
        raise ShellSyntaxError from None
    return [
        Pipeline(stages, is_tested or any(start <= stages[0][0] < end for start, end in parser.conditions))
        for stages, is_tested in parser.pipelines
    ]


class _Parser:
    """Reads as much of the grammar of POSIX shells and bash as shows where commands start and end."""

    def __init__(self, script: str, has_time_keyword: bool) -> None:
        self.pipelines: list[Pipeline] = []
        self.conditions: list[Span] = []  # a failure anywhere in them is the script's to handle
        self._script, self._position, self._limit = script, 0, len(script)
        self._prefixes = ("!", "time", "-p") if has_time_keyword else ("!",)
        self._next: _Token | None = None
        self._end_of_last = 0  # of the token that was taken last
        self._here_documents: list[str] = []  # the delimiters of those that start on the next line

    def commands(self, closers: Collection[str], condition: int | None = None) -> None:
        """Up to one of the closers, which is left. `condition` is where an open condition starts."""
        while (token := self._peek()).text not in closers:
            if token.text in ("then", "do", "elif", "else", ";", "&", "\n"):
                self._take()
                if token.text in ("then", "do") and condition is not None:
                    self.conditions.append((condition, token.start))
                    condition = None
                elif token.text == "elif":
                    condition = token.start
            else:
                self._and_or_list()

    def _and_or_list(self) -> None:
        start = self._peek().start
        self._pipeline()
        while self._peek().text in ("&&", "||"):
            if self._take().text == "||":
                self.conditions.append((start, self._end_of_last))
            self._skip_newlines()
            self._pipeline()

    def _pipeline(self) -> None:
        is_negated = False
        while self._peek().text in self._prefixes:
            is_negated |= self._take().text == "!"
        stages = [self._command()]
        while self._peek().text in ("|", "|&"):
            self._take()
            self._skip_newlines()
            stages.append(self._command())
        if len(stages) > 1:
            is_read = re.match(r"\s*;?[^;\n]*\$\?", self._script[self._end_of_last : self._limit])
            self.pipelines.append(Pipeline(stages, is_negated or bool(is_read)))

    def _command(self) -> Span:
        first = self._take()
        if first.text == "case":
            self._case()
        elif first.text == "[[":
            self._skip_past("]]")
        elif first.text in _CLOSERS:
            if first.text in ("for", "select"):
                self._skip_past("do")
            self.commands(
                [_CLOSERS[first.text]], first.start if first.text in ("if", "while", "until") else None
            )
            self._take()
        elif not first.is_word:
            raise ShellSyntaxError
        elif first.text == "function" or self._peek().text == "(":
            self._function(has_keyword=first.text == "function")
        is_compound = first.text in (*_CLOSERS, "case", "[[")
        while self._peek().is_word and (not is_compound or _REDIRECTION.match(self._peek().text)):
            self._take()
        return first.start, self._end_of_last

    def _function(self, has_keyword: bool) -> None:
        if has_keyword:
            self._take()
        if self._peek().text == "(":
            self._skip_past(")")
        self._skip_newlines()
        self._command()

    def _case(self) -> None:
        self._take()
        self._skip_past("in")
        self._skip_newlines()
        while self._peek().text != "esac":
            self._skip_past(")")
            self.commands(_ENDS_OF_A_CASE)
            if self._peek().text != "esac":
                self._take()
            self._skip_newlines()
        self._take()

    # Tokens

    def _skip_past(self, text: str) -> None:
        while self._take().text != text:
            pass

    def _skip_newlines(self) -> None:
        while self._peek().text == "\n":
            self._take()

    def _take(self) -> _Token:
        if (token := self._peek()).text == _END:
            raise ShellSyntaxError
        self._next, self._end_of_last = None, token.start + len(token.text)
        return token

    def _peek(self) -> _Token:
        if self._next is None:
            self._next = self._read_token()
        return self._next

    def _read_token(self) -> _Token:
        """A redirection with its target is one word, and so is arithmetic in double parentheses."""
        self._read(_BLANKS)
        start = self._position
        if self._at("(("):
            self._position += 1
            self._read_past(")")
        elif operator := self._read(_OPERATOR):
            if operator == "\n":
                self._skip_here_documents()
            return _Token(operator, start, is_word=False)
        else:
            redirection = self._read(_REDIRECTION).lstrip("0123456789")
            self._read(_BLANKS)
            target = self._position
            self._read_word()
            if redirection in ("<<", "<<-"):
                self._here_documents.append(re.sub(r"""['"\\]""", "", self._script[target : self._position]))
        return _Token(self._script[start : self._position], start, is_word=self._position > start)

    def _skip_here_documents(self) -> None:
        for delimiter in self._here_documents:
            last_line = re.compile(rf"^\t*{re.escape(delimiter)}$", re.MULTILINE)
            found = last_line.search(self._script, self._position, self._limit)
            self._position = found.end() if found else self._limit
        self._here_documents = []

    # Characters

    def _at(self, *texts: str) -> bool:
        return self._script.startswith(texts, self._position, self._limit)

    def _read(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._script, self._position, self._limit)
        self._position = found.end() if found else self._position
        return found[0] if found else ""

    def _read_word(self) -> None:
        while self._position < self._limit:
            if self._at("<(", ">("):
                self._read_substitution()
            elif self._at("=(", "@(", "!(", "+(", "*(", "?("):  # an array or an extended pattern
                self._position += 2
                self._read_past(")")
            elif self._at(*" \t\n|&;<>()"):
                return
            else:
                self._read_piece(is_quoted=False)

    def _read_past(self, closer: str) -> None:
        """Within quotes or brackets, where operators are plain text."""
        while not self._at(closer):
            if self._position >= self._limit:
                raise ShellSyntaxError
            if closer == ")" and self._at("("):
                self._position += 1
                self._read_past(")")
            else:
                self._read_piece(is_quoted=closer == '"')
        self._position += 1

    def _read_piece(self, is_quoted: bool) -> None:
        """One character, or all of the quotation or substitution that it opens."""
        if self._at("$((", "${"):
            closer = "}" if self._at("${") else ")"
            self._position += 2
            self._read_past(closer)
        elif self._at("$("):
            self._read_substitution()
        elif self._at("`"):
            self._read_backquotes()
        elif self._at('"'):
            self._position += 1
            self._read_past('"')
        elif self._at("'") and not is_quoted:
            if not self._read(re.compile(r"(?<=\$)'(?:\\.|[^'\\])*'|'[^']*'")):
                raise ShellSyntaxError
        else:
            self._position = min(self._position + (2 if self._at("\\") else 1), self._limit)

    def _read_substitution(self) -> None:
        end_of_last, self._position = self._end_of_last, self._position + 2
        self.commands([")"])
        self._take()
        self._end_of_last = end_of_last

    def _read_backquotes(self) -> None:
        start, limit, end_of_last = self._position, self._limit, self._end_of_last
        if not (quoted := self._read(re.compile(r"`(?:\\.|[^`\\])*`", re.DOTALL))):
            raise ShellSyntaxError
        if not re.search(r"""\\[`$"\\]""", quoted):  # which the shell unescapes before it reads the commands
            self._position, self._limit = start + 1, start + len(quoted) - 1
            self.commands([_END])
            self._next = None
        self._position, self._limit, self._end_of_last = start + len(quoted), limit, end_of_last
