"""The error for bad input, and help with wording it."""

import difflib
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """Something that the user gave cannot be used. Says where, why, and what to do."""

    def __init__(self, where: object, why: str, remedy: str) -> None:
        super().__init__(str(where), why, remedy)
        self.where, self.why, self.remedy = str(where), why, remedy

    def __str__(self) -> str:
        return f"{self.where}: {self.why}\n{self.remedy}"


def suggest(word: str, words: Iterable[str]) -> str:
    """A remedy for an unknown word, which names the nearest known one."""
    names = {name.lower(): name for name in words}
    if not names:
        return "Remove it."
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{names[close[0]]}'?"
    nearest = difflib.get_close_matches(word.lower(), names, n=len(names), cutoff=0)
    return f"Use one of these, nearest first: {listing([names[name] for name in nearest])}."


def known(word: str, words: Collection[str], where: str) -> str:
    """The word, if it is one of these."""
    if word not in words:
        raise InputError(where, f"cannot be '{word}'", suggest(str(word), words))
    return word


def too_new(path: object, kind: str, version: int, newest: int) -> InputError:
    why = f"has {kind} format {version}, and this perfcamp reads up to {newest}"
    return InputError(path, why, "Upgrade perfcamp.")


def listing(items: Iterable[object], most: int = 12) -> str:
    """The items with commas between, cut short if there are many."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def shorten(text: str, most: int = 120) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
