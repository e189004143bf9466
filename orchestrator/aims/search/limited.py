"""The values by which a measured configuration is held to a search's limits."""

from collections.abc import Mapping

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Value
from perfcamp.inventory.spaces.space import Key


def limited_values(
    definition: Definition, rows: Mapping[Key, Mapping[str, float]], key: Key
) -> dict[str, Value | None]:
    """Its options and metrics, and the baseline's metrics on the same workload if a limit asks for them."""
    space, requirements = definition.space, definition.requirements
    configuration = space.configuration(key)
    if not (requirements.relative and definition.baseline):
        return {**rows[key], **configuration}
    usual = definition.baseline | {name: configuration[name] for name in space.workload_names}
    return {**rows[key], **configuration, **requirements.of_baseline(rows.get(space.key(usual), {}))}
