"""All versions of a line of commits, as one definition that a history measures."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.line import Line
from perfcamp.inventory.names import BENCHMARK, VERSION
from perfcamp.inventory.spaces.options import Configuration, Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.translation import Translation
from perfcamp.inventory.tables.suites import benchmark_option


@dataclass(frozen=True)
class Lineage(Definition):
    """The newest version's definition, with the options of all versions and one that names the version."""

    line: Line
    _translations: dict[tuple[str, ...], Translation] = field(default_factory=dict)

    @classmethod
    def of(cls, line: Line) -> "Lineage":
        newest, every = line.loaded[0], line.loaded[::-1]
        options = {
            name: replace(option, when=None) for own in every for name, option in own.space.options.items()
        }
        further = [Option(VERSION, "choice", ()), *([benchmark_option(())] if newest.is_suite else [])]
        own: dict[str, Any] = {
            "space": Space([*options.values(), *further]),
            "metrics": list(dict.fromkeys(name for version in line.loaded for name in version.metrics)),
        }
        return cls(
            **{column.name: getattr(newest, column.name) for column in fields(newest)} | own, line=line
        )

    @property
    def versions(self) -> list[Definition]:
        return self.line.loaded

    @property
    def first_versions(self) -> list[Definition]:
        return self.line.loaded[:1]

    def locate(self, configuration: Configuration) -> tuple[int, Configuration]:
        place = self.line.place(str(configuration[VERSION]))
        return place, {name: configuration[name] for name in self.line.loaded[place].space.options}

    def on_version(self, configuration: Configuration, name: str) -> Configuration:
        """A configuration of any version, as a job of this one has it."""
        blank: Configuration = dict.fromkeys(self.space.options)
        return blank | self._translated(configuration, name) | {VERSION: name}

    def allows(self, configuration: Configuration, name: str) -> bool:
        return self.line.loaded[self.line.place(name)].has(self._translated(configuration, name))

    def _translated(self, configuration: Configuration, name: str) -> Configuration:
        if (key := (name, *configuration)) not in self._translations:
            version = self.line.loaded[self.line.place(name)]
            source = Space(
                self.space.options[option]
                for option in configuration
                if option != BENCHMARK or not self.is_suite
            )
            self._translations[key] = Translation(source, version.space, version.baseline)
        return self._translations[key](configuration)
