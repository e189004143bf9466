"""Two versions of a campaign, as one definition that a comparison measures."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import islice
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.quantities import Quantity, unit_of
from perfcamp.inventory.spaces.expressions import names
from perfcamp.inventory.spaces.options import Configuration, Option
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.translation import Translation, holding_fixed

VERSION, SIDES = "_version", ("old", "new")  # the option that says which version runs, and its values
POOL = 4000  # uniform draws that stand for the space

_MOST_DRAWS = 100_000


@dataclass(frozen=True)
class Versions(Definition):
    """The new version's definition, with one more option that says whether it or the old version runs."""

    old: Definition
    new: Definition
    labels: tuple[str, str]  # what the user calls them
    to_old: Translation
    held: dict[str, Configuration]  # by side, the options that only it has
    new_campaign: str = ""  # as the user has named it, for `perfcamp try`
    commits: tuple[str, ...] = ()  # of both, if they are git revisions

    @classmethod
    def of(cls, old: Definition, new: Definition, labels: tuple[str, str]) -> "Versions":
        _check_alike(old, new, labels)
        to_old = Translation(new.space, old.space, old.baseline)
        held = {"old": to_old.held, "new": Translation(old.space, new.space, new.baseline).held}
        learned = [name for name in new.learned if name in old.metrics]
        options = [*new.space.options.values(), Option(VERSION, "choice", SIDES)]
        own: dict[str, Any] = {
            "name": " against ".join(reversed(labels)),
            "space": Space(options),
            "metrics": list(dict.fromkeys([*new.metrics, *old.metrics])),
            "learned": learned,
            "notices": list(dict.fromkeys([*old.notices, *new.notices])),
        }
        return cls(
            **{field.name: getattr(new, field.name) for field in fields(new)} | own,
            old=old,
            new=new,
            labels=labels,
            to_old=to_old,
            held=held,
        )

    @property
    def versions(self) -> list[Definition]:
        return [self.old, self.new]

    def locate(self, configuration: Configuration) -> tuple[int, Configuration]:
        if configuration[VERSION] == "old":
            return 0, self.to_old(configuration)
        return 1, {name: configuration[name] for name in self.new.space.options}

    @property
    def names_its_folder(self) -> bool:
        return False

    @property
    def units(self) -> dict[str, str]:
        return self.old.units | self.new.units

    @cached_property
    def conversions(self) -> dict[str, tuple[str, str]]:
        """The old and the new unit of each metric whose old values are converted."""
        pairs = {name: (unit, self.units[name]) for name, unit in self.old.units.items()}
        return {name: pair for name, pair in pairs.items() if _is_convertible(*pair) and pair[0] != pair[1]}

    def with_formulas(self, configuration: Configuration, metrics: Mapping[str, float]) -> dict[str, float]:
        """Also converts the old version's metrics to the new version's units."""
        values = super().with_formulas(configuration, metrics)
        for name, (old, new) in self.conversions.items() if configuration[VERSION] == "old" else ():
            if name in values:
                values[name] = Quantity(values[name], old).to(new)
        return values


class CommonSpace:
    """The configurations that both versions have. `pool` holds uniform draws, or all in random order."""

    def __init__(self, versions: Versions, seed: int) -> None:
        self._versions = versions
        self.space = holding_fixed(versions.new.space, versions.held["new"])
        self._population, self._drawn = Population(self.space), 0
        self.pool = list(islice(self._common(seed), POOL))
        self.is_whole = self._drawn == self._population.size
        self.kept = len(self.pool) / max(self._drawn, 1)  # the share of the new version's space
        if not self.pool:
            remedy = (
                "Give the shared options some values in common, and the other options a `default` that is "
                "valid."
            )
            raise InputError(
                versions.labels[1], f"has no configuration that {versions.labels[0]} has", remedy
            )

    def exact_share(self, where: str) -> float | None:
        """The share of the configurations that meet the condition, if they can be counted."""
        space, condition = self.space, parse(where, "a region")
        is_conditional = any(space.options[name].conditional for name in names(condition.expression))
        if is_conditional or self.kept < 1 or space.rows is not None or not self._population.size:
            return None
        size = Population(Space(space.options.values(), [*space.constraints, condition])).size
        return None if size is None else size / self._population.size

    def _common(self, seed: int) -> Iterator[Configuration]:
        old = self._versions.old.space
        for configuration in islice(self._population.fresh(random.Random(seed)), _MOST_DRAWS):
            self._drawn += 1
            values = self._versions.to_old(configuration)
            if old.holds(values) and old.fits_rows(old.key(values)):
                yield configuration


def _is_convertible(old: str, new: str) -> bool:
    before, now = unit_of(old), unit_of(new)
    return old == new or bool(before and now and before.base == now.base)


def _check_alike(old: Definition, new: Definition, labels: tuple[str, str]) -> None:
    before, now = labels
    if type(old.runnable().system) is not type(new.runnable().system):
        remedy = "Compare two programs, or two replayed tables."
        raise InputError(now, f"cannot be compared with {before}: only one of them is a replay", remedy)
    if not old.space.options.keys() & new.space.options.keys():
        remedy = f"Options are matched by name. {before} has {listing(old.space.options)}."
        raise InputError(now, f"shares no option with {before}", remedy)
    if not set(new.learned) & set(old.metrics):
        remedy = f"Metrics are matched by name. {before} records {listing(old.metrics)}."
        raise InputError(now, f"learns {listing(new.learned)}, which {before} does not record", remedy)
    for name in (name for name in new.learned if name in old.units and name in new.units):
        if not _is_convertible(old.units[name], new.units[name]):
            why = f"has '{name}' in {new.units[name]}, and {before} has it in {old.units[name]}"
            raise InputError(now, why, "Give both the same `unit`, or two units of time or of size.")
    if old.settings.system.inherit_env != new.settings.system.inherit_env:
        remedy = "Give both the same `inherit_env`, and set the variables that differ in [system.env]."
        raise InputError(now, f"has another `inherit_env` than {before}", remedy)
