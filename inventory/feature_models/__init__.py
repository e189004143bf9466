"""Feature models, in the formats of SPL Conqueror, FeatureIDE, UVL and DIMACS."""

import re
from pathlib import Path

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.feature_models import conqueror, conqueror_plm, dimacs, featureide, uvl
from perfcamp.inventory.markup import read_markup
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.text import read_text

MAX_MEGABYTES = 64

_CONQUEROR_READERS = {"vm": conqueror.read, "plm": conqueror_plm.read}
_FEATUREIDE_ROOTS = ("featureModel", "extendedFeatureModel")
_SUFFIXES = {".xml": "xml", ".uvl": "uvl", ".dimacs": "dimacs", ".cnf": "dimacs"}
_FORMATS = "perfcamp reads SPL Conqueror's and FeatureIDE's XML, UVL, and DIMACS."


def read_feature_model(path: Path, old_reading: bool = False) -> Space:
    """`old_reading` is for campaigns that were begun with store format 3 or earlier.

    The only child of a FeatureIDE group is then optional, and any DIMACS comment `c N TEXT` is a name.
    """
    if (space := try_feature_model(path, old_reading)) is None:
        raise InputError(path, "is not a feature model", _FORMATS)
    return space


def try_feature_model(path: Path, old_reading: bool = False) -> Space | None:
    """None if the file is in none of the formats."""
    text = read_text(path, MAX_MEGABYTES)
    match _format(path, text):
        case "xml":
            root = read_markup(path, text)
            if root.tag in _FEATUREIDE_ROOTS:
                return featureide.read(root, old_reading).space(path)
            if root.tag not in _CONQUEROR_READERS:
                raise InputError(root.where, f"<{root.tag}> does not start a feature model", _FORMATS)
            return _CONQUEROR_READERS[root.tag](root).space(path)
        case "uvl":
            return uvl.read(path, text).space(path)
        case "dimacs":
            return dimacs.read(path, text, old_reading).space(path)
    return None


def _format(path: Path, text: str) -> str | None:
    """Tells the format by what the file holds, or failing that by its name."""
    if text.lstrip().startswith("<"):
        return "xml"
    if found := re.search(r"^[ \t]*(?:(p[ \t]+cnf\b)|features[ \t]*$)", text, re.MULTILINE):
        return "dimacs" if found[1] else "uvl"
    return _SUFFIXES.get(path.suffix.lower())
