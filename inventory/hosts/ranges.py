"""Lists of hosts as batch systems write them, such as node[01-16,20]."""

import re
from collections.abc import Iterator

_RANGE = re.compile(r"\[(\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*)\]")
_MOST_RANGES = 8  # in one name


def split_list(text: str) -> list[str]:
    """At commas and spaces, but for those between square brackets."""
    return re.findall(r"(?:\[[^\[\]\s]*\]|[^,\s])+", text)


def expanded(name: str, depth: int = 0) -> Iterator[str]:
    """The names that it stands for. A leading zero gives all numbers of a range the same width."""
    if depth == _MOST_RANGES or not (found := _RANGE.search(name)):
        yield name
        return
    for first, _, last in (span.partition("-") for span in found[1].split(",")):
        if int(first) > int(last or first):
            yield name  # which is no host
        for number in range(int(first), int(last or first) + 1):
            yield from expanded(
                f"{name[: found.start()]}{number:0{len(first)}}{name[found.end() :]}", depth + 1
            )
