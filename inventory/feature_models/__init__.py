"""Feature models, in the formats of SPL Conqueror, FeatureIDE, UVL and DIMACS."""

import re
from pathlib import Path

from inventory.errors import InputError
from inventory.feature_models import conqueror, conqueror_plm, dimacs, featureide, uvl
from inventory.markup import read_markup
from inventory.spaces.space import Space
from inventory.text import read_text

MAX_MEGABYTES = 64

_XML_READERS = {
    "vm": conqueror.read,
    "plm": conqueror_plm.read,
    "featureModel": featureide.read,
    "extendedFeatureModel": featureide.read,
}
_SUFFIXES = {".xml": "xml", ".uvl": "uvl", ".dimacs": "dimacs", ".cnf": "dimacs"}
_FORMATS = "perfcamp reads SPL Conqueror's and FeatureIDE's XML, UVL, and DIMACS."


def read_feature_model(path: Path) -> Space:
    if (space := try_feature_model(path)) is None:
        raise InputError(path, "is not a feature model", _FORMATS)
    return space


def try_feature_model(path: Path) -> Space | None:
    """None if the file is in none of the formats."""
    text = read_text(path, MAX_MEGABYTES)
    match _format(path, text):
        case "xml":
            root = read_markup(path, text)
            if root.tag not in _XML_READERS:
                raise InputError(root.where, f"<{root.tag}> does not start a feature model", _FORMATS)
            return _XML_READERS[root.tag](root).space(path)
        case "uvl":
            return uvl.read(path, text).space(path)
        case "dimacs":
            return dimacs.read(path, text).space(path)
    return None


def _format(path: Path, text: str) -> str | None:
    """By what the file holds, or failing that by its name."""
    if text.lstrip().startswith("<"):
        return "xml"
    if found := re.search(r"^[ \t]*(?:(p[ \t]+cnf\b)|features[ \t]*$)", text, re.MULTILINE):
        return "dimacs" if found[1] else "uvl"
    return _SUFFIXES.get(path.suffix.lower())
