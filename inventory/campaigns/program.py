"""The program that a campaign measures: how it is set up, built and run, and what is read from it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.campaigns.commands import Command
from perfcamp.inventory.campaigns.documents import DocumentMetric
from perfcamp.inventory.campaigns.files import ShippedFile
from perfcamp.inventory.campaigns.placeholders import (
    HOST_VALUES,
    Text,
    constants,
    describe,
    fill,
    mentioned,
    words_of,
)
from perfcamp.inventory.campaigns.schema import MetricSection, SystemSection
from perfcamp.inventory.git.checkout import Checkout
from perfcamp.inventory.metrics import BUILT_IN_METRICS, UNITS
from perfcamp.inventory.spaces.options import Configuration, Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.system_interface import DIGEST, Fingerprint, System, digest


def build_variables(env: Mapping[str, Text], build_env: Mapping[str, Text]) -> dict[str, Text]:
    """A build is shared by many configurations, so of `env` it sees only what mentions no option."""
    return {**constants(env), **build_env}


class FilledStep(NamedTuple):
    """A step with the values of one configuration in it."""

    commands: list[list[str]]
    env: dict[str, str | None]  # None unsets a variable
    files: dict[str, str]
    timeout: float | None


@dataclass(frozen=True)
class StepTemplate:
    """One step, such as build or run, before a configuration's values are filled in."""

    commands: list[Command]
    env: dict[str, Text]
    templates: dict[str, list[Text]]  # the lines of each
    timeout: float | None

    @property
    def mentions(self) -> set[str]:
        texts = [*self.env.values(), *(line for lines in self.templates.values() for line in lines)]
        return set().union(*map(mentioned, texts), *(command.mentions for command in self.commands))

    def filled(self, words: Mapping[str, str | None]) -> FilledStep:
        return FilledStep(
            [arguments for command in self.commands if (arguments := command.arguments(words))],
            {name: fill(text, words) for name, text in self.env.items()},
            {
                name: "".join(fill(line, words) or "" for line in lines)
                for name, lines in self.templates.items()
            },
            self.timeout,
        )

    def constant_env(self) -> dict[str, str | None]:
        """The variables that mention no option."""
        return {name: fill(text, HOST_VALUES) for name, text in constants(self.env).items()}

    @property
    def command_text(self) -> str:
        return "; ".join(map(str, self.commands))

    def described(self) -> dict[tuple[str, str], str]:
        """What decides its results, by kind and name, to tell later whether that has changed."""
        return {
            ("command", ""): self.command_text,
            **{("variable", name): describe(text) for name, text in self.env.items()},
            **{("template", name): "".join(map(describe, lines)) for name, lines in self.templates.items()},
        }


@dataclass(frozen=True)
class Program(System):
    """The program that a campaign measures: its steps, its files and the metrics that it prints."""

    is_told, is_in_file = False, True

    options: Mapping[str, Option]
    files: dict[str, ShippedFile]
    needs: dict[str, str]  # a tool, and the package that has it
    steps: dict[str, StepTemplate]  # setup, build, run, and those around it that are used
    patterns: dict[str, tuple[str, str]]  # a metric's pattern, and where it is sought
    stdin: Text
    settings: SystemSection
    metrics: Mapping[str, MetricSection]
    secrets: Mapping[str, str] = field(repr=False)  # the value of each secret `{$NAME}` in the file
    documents: Sequence[DocumentMetric] = ()  # the metrics that are in JSON or CSV
    service_metrics: Sequence[str] = ()
    nodes: int | str | None = None  # the hosts of one run, or the option that says how many
    counted_metrics: Sequence[str] = ()
    home: Path = Path()  # the folder of its campaign file
    inside: Sequence[str] = ()  # the words that every command runs under
    folder: str = ""  # where its commands run, if not in a scratch folder
    checkout: Checkout | None = None  # the git revision that it is, if it is one

    @property
    def mentions(self) -> set[str]:
        counting = [self.nodes] if isinstance(self.nodes, str) else []
        return mentioned(self.stdin).union(counting, *(step.mentions for step in self.steps.values()))

    def own_units(self) -> dict[str, str]:
        return {name: UNITS[name] for name in (*BUILT_IN_METRICS, *self.service_metrics)}

    def printed_metrics(self) -> list[str]:
        return [*self.patterns, *(metric.name for metric in self.documents)]

    def may_mark_failure(self, metric: str) -> bool:
        return metric in self.printed_metrics()

    def build_options(self) -> set[str]:
        build = self.steps.get("build")
        return build.mentions if build and build.commands else set()

    def described(self, space: Space) -> Fingerprint:
        parts = {}
        for step_name, step in self.steps.items():
            for (kind, name), text in step.described().items() if step.commands else ():
                parts[kind, step_name, name] = digest(text) if kind == "template" else text
        if self.settings.stdin:
            parts["stdin", "", ""] = self.settings.stdin
        for key in (
            "exit_codes",
            "expect",
            "inherit_env",
            "service_apart",
            "nodes",
            "suite",
            "prepare",
            "inside",
        ):
            if (value := getattr(self.settings, key)) != SystemSection.model_fields[key].default:
                parts["setting", "", key] = json.dumps(value)
        if self.folder:
            parts["setting", "", "folder"] = self.folder
        parts |= {("file", "", name): DIGEST + file.digest for name, file in self.files.items()}
        parts |= {("metric", "", name): " from ".join(sought) for name, sought in self.patterns.items()}
        parts |= {("metric", "", metric.name): str(metric) for metric in self.documents}
        decimals = {name: metric.decimal for name, metric in self.metrics.items() if metric.decimal}
        return parts | {("decimal", "", name): mark for name, mark in decimals.items()}

    def nodes_of(self, configuration: Configuration) -> int | None:
        """The number of hosts that a run reserves, if it reserves any. An inactive option stands for 1."""
        return int(configuration[self.nodes] or 1) if isinstance(self.nodes, str) else self.nodes

    @property
    def loads_software(self) -> bool:
        """Whether its commands find other programs and variables than its host has by itself."""
        return bool(self.settings.prepare or self.inside)

    @cached_property
    def uses_port(self) -> bool:
        return any("{_port}" in str(step.described()) for step in self.steps.values())

    def filled(self, configuration: Configuration) -> tuple[dict[str, FilledStep], str]:
        """The steps of one run by name, and the file for its standard input, if it has one."""
        words = words_of(self.options, {name: configuration[name] for name in self.options})
        steps = {name: step.filled(words) for name, step in self.steps.items() if name != "setup"}
        return steps, self.stdin_of(words)

    def stdin_of(self, words: Mapping[str, str | None]) -> str:
        return fill(self.stdin, words) or ""
