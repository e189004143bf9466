"""Which variables are secret, and taking their values out of a campaign file before anything is stored."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

_SECRET_NAME = (
    r"(?!\w*_(?:FILE|PATH|DIR|NAME|SIZE|LENGTH|COUNT|LIMIT|BUDGET|TYPE|MODE|SOCK)=)"
    r"(?!\w*(?:_PER_\w+|BYPASS|COMPASS)=)"
    r"(?!(?:\w+_)?(?:SORT|CACHE|PRIMARY|PARTITION|SHARD|JOIN|PUBLIC)_KEY=)"
    r"(?:\w*(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|CREDENTIAL|APIKEY|(?:API|ACCESS|PRIVATE)_KEY)\w*"
    r"|\w*TOKEN(?:_\w+)?|\w*PASS|(?:\w+_)?(?:AUTH|AUTHORIZATION|PAT|KEY|COOKIE|DSN)|\w+_(?:PW|PWD))"
)
# The text NAME=VALUE of a secret variable matches this: by its name, or as an address with a `password`.
# Masking a value such as 1 or true would spoil all output, and protect nothing.
SECRET_RULE = (
    r"(?is)\w+=(?:[\w+:]+://[^/@\s:]*:(?=[^/@\s]+@)|.*?\b(?:password|pwd|AccountKey)=)"
    r"(?P<password>[^/@\s;&]{4,})(?=[@\s;&]|$)"
    rf"|{_SECRET_NAME}=(?!(?:true|false|none|null)$).{{4}}"
)

VARIABLE_KEYS = ("env", "build_env")
COMMAND_KEYS = ("prepare", "inside", "setup", "build", "service", "ready", "before", "run", "check", "after")

_ASSIGNMENT = re.compile(
    r"""(?<![\w$-])([A-Z_][A-Z\d_]*)=(?:"([^"$`\\{}]+)"|'([^'{}]+)'|([^\s"'$`\\{};&|()<>]+)(?![^\s;&|()<>]))"""
)
_DISTINCT = re.compile(r"(?![A-Za-z]+$|[\d.]+$).{8,}", re.DOTALL)  # a value that stands nowhere by chance


def is_secret(name: str, value: str) -> bool:
    return bool(re.match(SECRET_RULE, f"{name}={value}"))


@dataclass(frozen=True)
class WrittenSecrets:
    """The secrets that a campaign file spells out. Each becomes `{$NAME}`, and hosts get its value apart."""

    values: dict[str, str]  # by name. A second value of a variable gets the name NAME_2.

    @classmethod
    def find(cls, variables: Iterable[tuple[str, str]], commands: Iterable[str]) -> "WrittenSecrets":
        """Looks in the variables of `env`, and in assignments such as `TOKEN=abc ./app`."""
        written = [(name, _literal(text)) for name, text in variables]
        for command in commands:
            written += [(name, "".join(value)) for name, *value in _ASSIGNMENT.findall(command)]
        values: dict[str, str] = {}
        for name, value in written:
            if value and is_secret(name, value) and (name, value) not in values.items():
                free = (f"{name}_{number}" for number in range(2, len(written) + 2))
                values[next(candidate for candidate in (name, *free) if candidate not in values)] = value
        return cls(values)

    @classmethod
    def in_system(cls, system: Mapping[str, Any]) -> "WrittenSecrets":
        """The table need not be valid."""
        tables = [table for key in VARIABLE_KEYS if isinstance(table := system.get(key), Mapping)]
        commands = (system.get(key, []) for key in COMMAND_KEYS)
        return cls.find(
            [
                (name, str(text))
                for table in tables
                for name, text in table.items()
                if isinstance(text, str | int)
            ],
            [str(line) for lines in commands for line in (lines if isinstance(lines, list) else [lines])],
        )

    def hidden(self, text: str, variable: str = "") -> str:
        """A command, or the value of this variable, with placeholders for the secrets."""
        if name := self._name_of(variable, _literal(text)):
            return f"{{${name}}}"

        def assignment(found: re.Match[str]) -> str:
            name = self._name_of(found[1], "".join(found.groups("")[1:]))
            return f"{found[1]}={{${name}}}" if name else found[0]

        text = _ASSIGNMENT.sub(assignment, text)
        for name, value in self.values.items():
            if _DISTINCT.fullmatch(value):
                text = text.replace(value, f"{{${name}}}")
        return text

    def hide_in(self, system: Any) -> None:
        """Changes the table `[system]`, which may be tomlkit's, in place."""
        for key in (key for key in (*VARIABLE_KEYS, *COMMAND_KEYS) if key in system):
            entry = system[key]
            places = (
                entry if isinstance(entry, Mapping) else range(len(entry)) if isinstance(entry, list) else ()
            )
            for table, place in [(entry, place) for place in places] or [(system, key)]:
                old = table[place]
                if isinstance(old, str | int) and (new := self.hidden(str(old), str(place))) != str(old):
                    table[place] = new

    def _name_of(self, variable: str, value: str | None) -> str | None:
        names = (name for name, own in self.values.items() if own == value)
        return next((name for name in names if re.fullmatch(rf"{re.escape(variable)}(_\d+)?", name)), None)


def _literal(text: str) -> str | None:
    """The text with its doubled braces undone, or None if it has a placeholder."""
    if re.search("[{}]", re.sub(r"\{\{|\}\}", "", text)):
        return None
    return text.replace("{{", "{").replace("}}", "}")
