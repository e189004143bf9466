"""A campaign file, read and checked as a whole."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns import baselines
from perfcamp.inventory.campaigns.dictionary_terms import in_dictionary_terms, reworded
from perfcamp.inventory.campaigns.document import DICTIONARY, Document
from perfcamp.inventory.campaigns.formulas import Formulas, NoValueError
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.metrics import check_metric_is_named, read_formulas, returned_metrics
from perfcamp.inventory.campaigns.objects import Objects
from perfcamp.inventory.campaigns.options import range_hints, read_options
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.campaigns.replay import REPLAY_KEYS, read_replay
from perfcamp.inventory.campaigns.schema import CampaignSection, SystemSection
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.campaigns.system import read_program
from perfcamp.inventory.errors import InputError, listing, shorten, suggest
from perfcamp.inventory.feature_models import read_feature_model, try_feature_model
from perfcamp.inventory.goals import assumption, implied_goal
from perfcamp.inventory.marks import is_always_positive, is_negative_mark
from perfcamp.inventory.metrics import BUILT_IN_METRICS, WALL_TIME, Metric, metric_named
from perfcamp.inventory.names import BENCHMARK, check_name
from perfcamp.inventory.spaces.expressions import Condition, names
from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.workloads import MOST_WORKLOADS, Workloads, case_text, check_workloads
from perfcamp.inventory.system_interface import System
from perfcamp.inventory.systems import built_ins
from perfcamp.inventory.tables.lists import resolve_strategy
from perfcamp.inventory.tables.measurements import Measurements
from perfcamp.inventory.tables.settings import read_settings
from perfcamp.inventory.tables.suites import benchmark_option

_MOST_GOALS = 4


@dataclass(frozen=True)
class Definition:
    """Everything that a campaign file says, checked and ready to use."""

    name: str
    path: Path
    space: Space
    system: System
    metrics: list[str]  # all that are recorded
    learned: list[str]
    strategy: str | list[Configuration]  # for sampling: a name, or the user's own list
    sampling_places: tuple[str, str]  # where the strategy and the numeric design are named
    learner_place: str
    rule_place: str
    settings: CampaignSection
    notices: list[str]
    written_baseline: Configuration | None
    text: str  # the campaign file, without its secrets
    formulas: Formulas
    objects: Objects  # what Python code gets in place of some values

    @property
    def program(self) -> Program | None:
        """The system if it is a program, which alone has steps to send to a host."""
        return self.system if isinstance(self.system, Program) else None

    @property
    def function(self) -> Function | None:
        return self.system if isinstance(self.system, Function) else None

    @property
    def table(self) -> Measurements | None:
        return self.system if isinstance(self.system, Measurements) else None

    @property
    def programs(self) -> list[Program]:
        """The program of each version."""
        return [version.program for version in self.versions if version.program]

    @property
    def rule(self) -> str:
        return "search" if self.settings.learn.mode == "search" else self.settings.stop.rule

    @cached_property
    def requirements(self) -> Requirements:
        return Requirements(self.settings.learn.require, self.space, self.metrics)

    @cached_property
    def needed(self) -> list[str]:
        """The metrics that every run must give."""
        return list(dict.fromkeys([*self.learned, *self.requirements.metrics]))

    @cached_property
    def workloads(self) -> Workloads | None:
        return Workloads.of(
            self.space, self.settings.learn.across, self.requirements.on_options, most=MOST_WORKLOADS
        )

    @cached_property
    def baseline(self) -> Configuration | None:
        """What the user runs today: `[baseline]`, or for a search the defaults, if every option has one."""
        if self.written_baseline or self.rule != "search":
            return self.written_baseline
        return baselines.valid(self.space, self.workloads, baselines.defaults(self.space, self.workloads))

    @cached_property
    def runnable_baseline(self) -> Configuration | None:
        """The baseline, unless a replayed table lacks it. Its numbers need not be among the values."""
        if self.baseline and self.space.rows is None and not self.space.holds(self.baseline):
            return self.space.configuration(self.space.key(self.baseline))
        return baselines.valid(self.space, self.workloads, self.baseline)

    @property
    def is_suite(self) -> bool:
        return bool(self.settings.system.suite)

    @property
    def benchmarks(self) -> Sequence[Value]:
        """Of a suite, once they are known."""
        return (
            self.space.options[BENCHMARK].values if self.is_suite and BENCHMARK in self.space.options else ()
        )

    def with_benchmarks(self, names: Sequence[str]) -> "Definition":
        """A suite whose benchmarks are its workloads. Its limit still counts the file's configurations."""
        stop, first = self.settings.stop, {BENCHMARK: names[0]}
        limit = stop.max_configurations and stop.max_configurations * len(names)
        return replace(
            self,
            space=Space([*self.space.options.values(), benchmark_option(names)], self.space.constraints),
            settings=self.settings.model_copy(
                update={"stop": stop.model_copy(update={"max_configurations": limit})}
            ),
            strategy=self.strategy
            if isinstance(self.strategy, str)
            else [row | first for row in self.strategy],
            written_baseline=self.written_baseline and self.written_baseline | first,
        )

    def has(self, values: Configuration) -> bool:
        """Whether its space allows values that may come from another version."""
        return self.space.holds(values) and self.space.fits_rows(self.space.key(values))

    def on_each_workload(self, configuration: Configuration) -> list[Configuration]:
        return self.workloads.on_each(configuration) if self.workloads else [configuration]

    def metric(self, name: str) -> Metric:
        known = metric_named(name)
        follows_speed = known.follows_speed
        if formula := self.formulas.by_name.get(name):
            inputs = set(names(formula.expression)) - set(self.space.options)
            follows_speed = not inputs or any(self.metric(other).follows_speed for other in inputs)
        return replace(
            known, unit=self.units.get(name, ""), goal=self.goal(name), follows_speed=follows_speed
        )

    @property
    def calibrates(self) -> bool:
        """A run on several nodes has no one host whose speed could be corrected for."""
        return self.settings.measure.calibrate and self.settings.system.nodes in (None, "1")

    @property
    def units(self) -> dict[str, str]:
        """The unit of each metric that has one."""
        stated = {name: metric.unit for name, metric in self.settings.metrics.items() if metric.unit}
        return self.system.own_units() | stated

    def with_formulas(self, configuration: Configuration, metrics: Mapping[str, float]) -> dict[str, float]:
        """The metrics of a run, and those that follow from them. Raises NoValueError."""
        version, values = self.locate(configuration)
        own = self.versions[version]
        own._refuse_marks(metrics)
        return own.formulas.applied(own.space.options, values, metrics)

    @cached_property
    def may_have_marks(self) -> list[str]:
        """The metrics in which a value such as -1 may mark a failure, unless the file names the marks."""
        used = [
            name for metric in self.needed for name in self.formulas.needs(metric) if name in self.metrics
        ]
        declared = {name for name, metric in self.settings.metrics.items() if metric.failed is not None}
        return [
            name
            for name in dict.fromkeys(used)
            if self.system.may_mark_failure(name) and name not in declared
        ]

    def _refuse_marks(self, metrics: Mapping[str, float]) -> None:
        """Refuses the marks that a single run shows. A function's `time` may be any kind of number."""
        for name, value in metrics.items():
            declared = self.settings.metrics.get(name)
            if declared and declared.failed and value in declared.failed:
                raise NoValueError(f"gave {value:.15g} for '{name}', which marks a failure")
            is_suspect = (
                is_negative_mark(value)
                and name in self.may_have_marks
                and not metric_named(name).is_wall_time
            )
            if is_suspect and is_always_positive(name, self.units.get(name, "")):
                raise NoValueError(
                    f"gave {value:.15g} for '{name}', which marks a failure. If that is a result, add "
                    f"failed = [] under [metrics.{name}]"
                )

    @property
    def names_its_folder(self) -> bool:
        """Whether its default folder is NAME.perfcamp, whatever the file says."""
        return bool(self.reference) and not self.function

    @property
    def reference(self) -> str | None:
        """What loads it again, from any folder. None if it was given as a dictionary."""
        if self.path == DICTIONARY:
            return None
        return self.name if built_ins().get(self.name) == self.path else str(self.path.absolute())

    @property
    def versions(self) -> "list[Definition]":
        """What a runner must be able to run. Only a comparison has more than one."""
        return [self]

    @property
    def first_versions(self) -> "list[Definition]":
        """Those of them that a host is prepared for at once. It gets any later one with its first job."""
        return self.versions

    def locate(self, configuration: Configuration) -> tuple[int, Configuration]:
        """The place in `versions` of the one that runs this configuration, and the values that it gets."""
        return 0, configuration

    def runnable(self) -> "Definition":
        if self.system.is_told:
            remedy = 'Add [system] with the command to time: run = "./app {option}".'
            remedy += " For a Python function, call perfcamp.run, compare or best with `measure`."
            raise InputError(self.path, "has no `run` under [system]", remedy)
        return self

    def goal(self, metric: str) -> str:
        return self._stated_goal(metric) or self.system.usual_goal(metric)

    @property
    def assumed(self) -> list[str]:
        """The learned metrics whose goal the file does not state, and that may well have the other."""
        return [
            name for name in self.learned if not self._stated_goal(name) and self.system.assumes_goal(name)
        ]

    def _stated_goal(self, metric: str) -> str | None:
        """By `goal`, or by a `unit` such as MB/s."""
        if not (declared := self.settings.metrics.get(metric)):
            return None
        if "goal" in declared.model_fields_set:
            return declared.goal
        return implied_goal(metric, declared.unit) if declared.unit else None


def load_campaign(
    campaign: str | os.PathLike[str] | Mapping[str, Any],
    old_reading: bool = False,
    function: Function | None = None,
) -> Definition:
    """`campaign` is a file, a built-in's name, or a dictionary with a file's keys.

    `old_reading` is that of `read_feature_model`. `function` is measured in place of a program.
    """
    if isinstance(campaign, str | os.PathLike):
        name, path = _locate(os.fspath(campaign))
        document = Document.read(path)
        return _define(name, document, objects_of(document.data), old_reading, function)
    if not isinstance(campaign, Mapping):
        remedy = "Give a file's path, a built-in's name, or a dictionary."
        raise InputError("campaign", f"cannot be {shorten(repr(campaign), 60)}", remedy)
    name, objects = function.name if function else "campaign", objects_of(campaign)
    try:
        definition = _define(name, Document.of(objects.labelled(campaign)), objects, old_reading, function)
    except InputError as error:
        raise reworded(error) from None
    return replace(definition, notices=list(map(in_dictionary_terms, definition.notices)))


def load_space(source: str | os.PathLike[str]) -> Space:
    """The space of a campaign file, a built-in or a feature model."""
    path = Path(source)
    may_be_a_model = os.fspath(source) not in built_ins() and path.suffix != ".toml" and path.is_file()
    model = try_feature_model(path) if may_be_a_model else None
    return load_campaign(source).space if model is None else model


def objects_of(campaign: object) -> Objects:
    """The Python objects that a campaign's dictionary lists. A program or a table gets only text."""
    if not isinstance(campaign, Mapping):
        return Objects()
    return Objects(None if campaign.get("system") else campaign.get("options"))


def _define(
    name: str, document: Document, objects: Objects, old_reading: bool, function: Function | None
) -> Definition:
    source = CampaignSource(document)
    settings = source.settings
    _check_repeats(source)
    options, constraints = _read_space(source, old_reading)
    system: System = function or System()
    if function and settings.system.model_fields_set:
        raise source.error(
            ("system",), "cannot be used with `measure`", "Remove [system], or leave out `measure`."
        )
    notices, formulas = [], read_formulas(source)
    if settings.system.replay is not None:
        system = read_replay(source, options, constraints, formulas)
        space, metrics = system.space, system.metrics
        learned = metrics[: len(set(settings.learn.metric)) or 1]
        if not settings.learn.metric:
            notices = [f"Learning the column '{learned[0]}'. For another column, set `metric` under [learn]."]
        notices += system.notes
    else:
        for key, purpose in REPLAY_KEYS.items():
            if getattr(settings.system, key):
                raise source.error(
                    ("system", key), f"{purpose}, but there is no `replay`", f"Remove `{key}`."
                )
        if not (options or function or settings.system.model_fields_set):
            remedy = (
                'List the options, such as level = [1, 5, 9], or name a feature model: space = "model.xml".'
            )
            raise source.error(("options",), "is missing or empty", remedy)
        space = Space(options, constraints)
        told = (name for name in formulas.inputs if name in BUILT_IN_METRICS)
        metrics = list(
            dict.fromkeys([*(settings.learn.metric or [WALL_TIME.name]), *settings.metrics, *told])
        )
        if function:
            function.check_takes(space.options)
            metrics = list(dict.fromkeys([*metrics, *returned_metrics(source, space.options, formulas)]))
        elif settings.system.model_fields_set:
            system = read_program(source, space.options)
            metrics = list(
                dict.fromkeys(
                    [*BUILT_IN_METRICS, *system.service_metrics, *system.counted_metrics, *settings.metrics]
                )
            )
            metrics = [WALL_TIME.name] if settings.system.suite else metrics
            notices = [*_check_mentions(source, space, system), *_unexpanded(settings.system)]
            notices += _dangling_flags(system)
        formulas.check(space.options, metrics)
        learned = _learned(source, metrics)
    notices += range_hints(source)
    check_workloads(space)
    if "across" in settings.learn.model_fields_set and not (space.workload_names or settings.system.suite):
        remedy = "Add workload = true to an option that you cannot choose, such as the input."
        raise source.error(("learn", "across"), "is for workloads, and no option is a workload", remedy)
    _check_search(source, space, metrics, learned)
    folder, crossed = source.folder(("learn", "sampling")), settings.learn.numeric is not None
    strategy = resolve_strategy(settings.learn.sampling, folder, space, crossed)
    definition = Definition(
        name=name,
        path=source.path,
        space=space,
        system=system,
        metrics=metrics,
        learned=learned,
        strategy=strategy,
        sampling_places=(source.where(("learn", "sampling")), source.where(("learn", "numeric"))),
        learner_place=source.where(("learn", "learner")),
        rule_place=source.where(("stop", "rule")),
        settings=settings,
        notices=notices,
        written_baseline=None,
        text=source.documents[0].text,
        formulas=formulas,
        objects=objects,
    )
    if (workloads := definition.workloads) and definition.rule == "search":
        notices += _on_budget(settings.stop.max_configurations, len(workloads.cases))
    if definition.rule == "search":
        notices += (assumption(name, definition.goal(name), is_campaign=True) for name in definition.assumed)
    if settings.baseline is not None:
        written = _baseline(definition, settings.baseline, source.where(("baseline",)))
        definition = replace(definition, written_baseline=written)
    if definition.requirements.relative and not definition.runnable_baseline:
        why = "is relative to the baseline, and there is none that can be measured"
        raise source.error(("learn", "require"), why, "Add [baseline]. In a replay, it must be a row.")
    return definition


def _baseline(definition: Definition, given: Mapping[str, str], where: str) -> Configuration:
    """The baseline on the first workload. It is compared on every workload, so it must be valid on each."""
    space, workloads = definition.space, definition.workloads
    if not workloads:
        return read_settings(given, space, where)
    checked = []
    for case in workloads.cases:
        values = {name: value for name, value in {**given, **case}.items() if value is not None}
        checked.append(read_settings(values, space, f"{where}, on {case_text(case)}"))
    return checked[0]


def _check_search(source: CampaignSource, space: Space, metrics: list[str], learned: list[str]) -> None:
    learn = source.settings.learn
    if learn.mode == "search" and len(learned) > _MOST_GOALS:
        why = (
            f"a search has at most {_MOST_GOALS} metrics, since with more of them almost any configuration "
            "is Pareto-optimal"
        )
        raise source.error(("learn", "metric"), why, "Limit the other metrics with `require`.")
    if learn.mode == "search" and not space.options:
        raise source.error(("learn", "mode"), "has no options to search", "Add [options], or remove `mode`.")
    if learn.require and learn.mode != "search":
        remedy = 'Add mode = "search". For a model, give the limit later: perfcamp best --where.'
        raise source.error(("learn", "require"), "applies only to a search", remedy)
    for place, text in enumerate(learn.require):
        Requirements([text], space, metrics, source.where(("learn", "require", place)))


def _on_budget(limit: int | None, workloads: int) -> list[str]:
    if not limit or limit >= 4 * workloads:
        return []
    return [
        f"warning: A winner must be run on all {workloads} workloads, and each counts towards "
        f"`max_configurations`. Below about {4 * workloads}, the search can hardly try anything."
    ]


def _check_repeats(source: CampaignSource) -> None:
    measure = source.settings.measure
    has_both = {"min_repeats", "max_repeats"} <= measure.model_fields_set
    if has_both and measure.min_repeats > measure.max_repeats:
        raise source.error(("measure", "min_repeats"), "is above `max_repeats`", "Lower `min_repeats`.")


def _read_space(source: CampaignSource, old_reading: bool) -> tuple[list[Option], list[Condition]]:
    """`[options]` and `constraints` add to a feature model. An option of the model may be redefined."""
    settings = source.settings
    options: dict[str, Option] = {}
    constraints: list[Condition] = []
    if settings.space is not None:
        path = source.folder(("space",)) / os.path.expanduser(settings.space)
        model = read_feature_model(path, old_reading)
        for name in model.options:
            check_name(name, f"{path}, the option '{name}'")
        options, constraints = model.options, list(model.constraints)
    for option in read_options(source):
        if replaced := options.get(option.name):
            if option.kind != replaced.kind:
                why = f"is a {option.kind} here and a {replaced.kind} in the feature model"
                raise source.error(("options", option.name), why, f"Make it a {replaced.kind}, or rename it.")
            when = option.when or replaced.when
            kept = {name: getattr(replaced, name) for name in ("suffix", "silent", "gaps", "parent", "role")}
            option = replace(option, when=when, prefix=option.prefix or replaced.prefix, **kept)
        options[option.name] = option
    constraints += [
        parse(text, source.where(("constraints", n))) for n, text in enumerate(settings.constraints)
    ]
    return list(options.values()), constraints


def _locate(campaign: str) -> tuple[str, Path]:
    path = Path(campaign)
    # A program often has the name of the built-in that measures it, so only ./NAME means the file.
    if campaign in built_ins():
        return campaign, built_ins()[campaign]
    if not os.path.exists(path):
        known = [*built_ins(), *(str(file) for file in path.parent.glob("*.toml"))]
        raise InputError(campaign, "is neither a file nor a built-in", suggest(campaign, known))
    return path.stem, path


def _learned(source: CampaignSource, metrics: list[str]) -> list[str]:
    check_metric_is_named(source)
    learned = list(dict.fromkeys(source.settings.learn.metric)) or [WALL_TIME.name]
    for name in learned:
        if name not in metrics:
            raise source.error(("learn", "metric"), f"there is no metric '{name}'", suggest(name, metrics))
    return learned


def _check_mentions(source: CampaignSource, space: Space, program: Program) -> Iterator[str]:
    passed = program.mentions
    if not passed and source.settings.space is not None:
        remedy = "Write {*} for every option of the feature model, or name some: {name}."
        raise source.error(("system", "run"), "mentions no option", remedy)
    constrained = {name for condition in space.conditions for name in names(condition.expression)}
    for name in source.settings.options:
        if name not in passed and name not in constrained:
            remedy = f"Put {{{name}}} in a command, a variable or a template, or remove the option."
            raise source.error(("options", name), f"nothing mentions the option '{name}'", remedy)
    if silent := [name for name in source.settings.options if name not in passed]:
        yield f"Only conditions mention {listing(silent)}, so the program does not receive that value."


def _dangling_flags(program: Program) -> Iterator[str]:
    commands = (command for step in program.steps.values() for command in step.commands)
    for flag, name in dict.fromkeys(
        pair for command in commands for pair in command.dangling_flags(program.options)
    ):
        yield (
            f"warning: While {name} is inactive, {flag} stays in the command without its value. "
            f'Take {flag} out of the command, and give the option flag = "{flag}".'
        )


def _unexpanded(system: SystemSection) -> Iterator[str]:
    """Variables that mention themselves, or the home folder, as one would in a shell."""
    for name, value in (*system.env.items(), *system.build_env.items()):
        if found := re.search(rf"(?<!\{{)\$(?:\{{\{{)?({re.escape(name)}|HOME)\b", value):
            yield (
                f"warning: No shell reads the value of {name}, so ${found[1]} stays as it is written. "
                f"For the host's value, write {{${found[1]}}}."
            )
