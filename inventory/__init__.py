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
    from inventory.feature_models import try_feature_model
    from inventory.systems import built_ins

    path = Path(source)
    may_be_one = os.fspath(source) not in built_ins() and path.suffix != ".toml" and path.is_file()
    model = try_feature_model(path) if may_be_one else None
    return load_campaign(source).space if model is None else model
