"""What exists: options, constraints and spaces; file formats; target systems; hosts."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inventory.spaces.space import Space

__all__ = ["load_space"]


def load_space(source: str | os.PathLike[str]) -> "Space":
    """The space of a campaign file, a built-in or a feature model."""
    # Late, so that `perfcamp status` does not wait for the readers.
    from inventory.campaigns.definition import load_campaign
    from inventory.feature_models import is_feature_model, read_feature_model
    from inventory.systems import built_ins

    if os.fspath(source) not in built_ins() and is_feature_model(Path(source)):
        return read_feature_model(Path(source))
    return load_campaign(source).space
