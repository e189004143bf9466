"""Two versions of a campaign, as one definition that a comparison measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.names import BENCHMARK, SIDES, VERSION
from perfcamp.inventory.quantities import Quantity, unit_of
from perfcamp.inventory.spaces.options import Configuration, Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.translation import Translation
from perfcamp.inventory.tables.suites import benchmark_option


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
    unshipped: str | None = None  # of git revisions, a digest of the other files in which they differ
    are_the_same: bool = False  # they are known to be one program, so nothing needs to be measured
    where: Sequence[str] = ()  # conditions on the part of the space that is compared

    @classmethod
    def of(cls, old: Definition, new: Definition, labels: tuple[str, str]) -> "Versions":
        old, new = _without_benchmarks(old), _without_benchmarks(new)
        check_alike(old, new, labels)
        to_old = Translation(new.space, old.space, old.baseline)
        held = {"old": to_old.held, "new": Translation(old.space, new.space, new.baseline).held}
        learned = [name for name in new.learned if name in old.metrics]
        options = [*new.space.options.values(), Option(VERSION, "choice", SIDES)]
        if new.is_suite:  # its values are whatever the runs report
            options.append(benchmark_option(()))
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


def _without_benchmarks(definition: Definition) -> Definition:
    if not definition.benchmarks:
        return definition
    options = (option for name, option in definition.space.options.items() if name != BENCHMARK)
    return replace(definition, space=Space(options, definition.space.constraints))


def _is_convertible(old: str, new: str) -> bool:
    before, now = unit_of(old), unit_of(new)
    return old == new or bool(before and now and before.base == now.base)


def check_alike(old: Definition, new: Definition, labels: tuple[str, str]) -> None:
    before, now = labels
    if type(old.runnable().system) is not type(new.runnable().system):
        remedy = "Compare two programs, or two replayed tables."
        raise InputError(now, f"cannot be compared with {before}: only one of them is a replay", remedy)
    if old.is_suite != new.is_suite:
        raise InputError(
            now, f"cannot be compared with {before}: only one of them has `suite`", "Give both the key."
        )
    if old.space.options and new.space.options and not old.space.options.keys() & new.space.options.keys():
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
