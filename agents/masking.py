"""Keeping the values of secret variables out of the text that leaves a host."""

import re
from collections.abc import Callable, Mapping

_SHORTEST_LINE = 16  # of a value with several lines, such as a key, that is also masked by itself
# As `env` and `set -x` print a variable, or as a configuration file has a password. A number is a result.
_ASSIGNMENT = re.compile(
    r"""\b(?:([A-Z][A-Z0-9_]*)=|(?i:(\w*(?:password|passwd|secret|api_?key|_token)))["']? ?[=:] ?)["']?"""
    r"""(?![\d.]+(?!\w))([^\s"'$,]+)"""
)


class Secrets:
    """Replaces each secret value with `$NAME`.

    `rule` is a regular expression that the text NAME=VALUE of a secret variable matches.
    """

    def __init__(self, rule: str = "(?!)", names: Mapping[str, str] | None = None) -> None:
        self._rule, self._names = re.compile(rule), dict(names or {})  # by value
        values = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, values)) or "(?!)")

    def plus(self, variables: Mapping[str, str]) -> "Secrets":
        """With the secret ones among these."""
        names: dict[str, str] = {}
        for name, value in variables.items():
            if (found := self._rule.match(f"{name}={value}")) and value.strip():
                names |= {password: name for password in found.groups() if password}
                lines = (line.strip() for line in value.splitlines())
                names |= {line: name for line in lines if len(line) >= _SHORTEST_LINE} | {value.strip(): name}
        return Secrets(self._rule.pattern, names | self._names) if names.keys() - self._names.keys() else self

    def are_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def masked(self, text: str) -> str:
        """Also where the text sets a secret variable whose value is not known here."""

        def assignment(found: re.Match[str]) -> str:
            name, value = found[1] or found[2], found[3]
            return (
                found[0].removesuffix(value) + f"${name}" if self._rule.match(f"{name}={value}") else found[0]
            )

        text = self._pattern.sub(lambda found: f"${self._names[found[0]]}", text)
        return _ASSIGNMENT.sub(assignment, text)

    def masked_tail(self, text: str) -> str:
        """For a text whose beginning has been cut off, perhaps in the middle of a secret."""
        text = text.lstrip("\ufffd")
        cut = max(
            (
                size
                for value in self._names
                for size in range(1, len(value))
                if text.startswith(value[-size:])
            ),
            default=0,
        )
        return self.masked(text[cut:])

    def stream(self) -> Callable[[str, bool], str]:
        """Masks a text that comes in pieces. It holds back what may begin a secret, until the last piece."""
        held = ""

        def mask(piece: str, is_last: bool) -> str:
            nonlocal held
            text = held + piece
            whole = list(self._pattern.finditer(text))
            begun = (
                size for value in self._names for size in range(1, len(value)) if text.endswith(value[:size])
            )
            cut = len(text) if is_last else len(text) - max(begun, default=0)
            cut = min([cut, *(found.start() for found in whole if found.start() < cut < found.end())])
            held = text[cut:]
            return self.masked(text[:cut])

        return mask
