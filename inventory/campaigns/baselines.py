"""The configuration that results are compared with, and the one that the options' defaults give."""

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.workloads import Workloads


def defaults(
    space: Space, workloads: Workloads | None, usual: Configuration | None = None
) -> Configuration | None:
    """A switch is off by default, except in a table.

    With `usual`, if some option states a default, one that has none takes its value there, or else its first.
    """
    options = space.options
    stated = {name: option.default for name, option in options.items() if option.default is not None}
    if not stated and space.rows is not None:
        return None
    values: Configuration = dict.fromkeys(options)
    for name, option in options.items():
        if option.kind == "switch" or len(option.values) == 1:
            values[name] = option.values[0]
        elif stated and usual is not None:
            values[name] = option.values[0] if usual.get(name) is None else usual[name]
    first = workloads.cases[0] if workloads else {}
    return space.deactivate(values | stated | first)


def valid(
    space: Space, workloads: Workloads | None, configuration: Configuration | None
) -> Configuration | None:
    """The configuration with the options' own values, or None unless it is valid on every workload."""
    if not configuration:
        return None
    each = workloads.on_each(configuration) if workloads else [configuration]
    if not all(map(space.holds, each)):
        return None
    keys = list(map(space.canonical, each))
    return space.configuration(keys[0]) if all(map(space.fits_rows, keys)) else None
