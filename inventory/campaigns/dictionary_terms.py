"""Rewording a message about a campaign file for someone who has given a dictionary."""

import re

from perfcamp.inventory.errors import InputError

_TABLE = re.compile(r"(?<![\w\]])\[((?:options|system|metrics|baseline|measure|learn|stop)(?:\.[^\]\s]+)?)\]")
_ASSIGNMENT = re.compile(r"""(?<![\w"'])([A-Za-z_]\w*) = (?=[-\d"'\[{]|true|false)""")
_BOOLEAN = re.compile(r"""(?<![\w"'-])(true|false)(?![\w"'-])""")
_PHRASES = {
    "to the top of the file, before the first [table]": "to the top level of the dictionary",
    "relative to the campaign file": "relative to the current folder",
    "the campaign file": "the dictionary",
    "In a campaign file": "In a dictionary",
    "Write a table": "Write a dictionary",
}


def in_dictionary_terms(text: str) -> str:
    for phrase, reworded in _PHRASES.items():
        text = text.replace(phrase, reworded)
    text = _ASSIGNMENT.sub(r'"\1": ', _with_tables_named(text))
    return _BOOLEAN.sub(lambda found: found[0].capitalize(), text)


def reworded(error: InputError) -> InputError:
    """The cause quotes the user's own text, so only its tables are renamed."""
    return InputError(error.where, _with_tables_named(error.why), in_dictionary_terms(error.remedy))


def _with_tables_named(text: str) -> str:
    return _TABLE.sub(lambda found: "campaign" + "".join(f"[{key!r}]" for key in found[1].split(".")), text)
