"""A campaign file, read and checked as a whole."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from inventory.campaigns.options import read_options
from inventory.campaigns.program import Program
from inventory.campaigns.schema import CampaignSection, SystemSection
from inventory.campaigns.source import CampaignSource
from inventory.campaigns.system import read_program
from inventory.errors import InputError, listing, suggest
from inventory.feature_models import read_feature_model
from inventory.names import BUILT_IN_METRICS, check_name
from inventory.spaces.expressions import Condition, names
from inventory.spaces.options import Configuration, Option
from inventory.spaces.parser import parse
from inventory.spaces.requirements import Requirements
from inventory.spaces.space import Space
from inventory.systems import built_ins
from inventory.tables.lists import resolve_strategy
from inventory.tables.measurements import Measurements, read_measurements
from inventory.tables.settings import read_settings

_MOST_GOALS = 4
_REPLAY_KEYS = {"where": "selects rows", "columns": "describes a table", "failed": "describes a table"}


@dataclass(frozen=True)
class Definition:
    """Everything that a campaign file says, checked and ready to use."""

    name: str
    path: Path
    space: Space
    system: Program | Measurements | None  # None for those who measure in their own way
    metrics: list[str]  # all that are recorded
    learned: list[str]
    strategy: str | list[Configuration]  # for sampling: a name, or the user's own list
    sampling_places: tuple[str, str]  # where the strategy and the numeric design are named
    learner_place: str
    rule_place: str
    settings: CampaignSection
    notices: list[str]
    baseline: Configuration | None  # what the user runs today
    text: str  # of its file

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

    @property
    def reference(self) -> str:
        """What loads it again, from any folder."""
        return self.name if built_ins().get(self.name) == self.path else str(self.path.absolute())

    @property
    def versions(self) -> "list[Definition]":
        """What a runner must be able to run. Only a comparison has more than one."""
        return [self]

    def locate(self, configuration: Configuration) -> tuple[int, Configuration]:
        """The place in `versions` of the one that runs this configuration, and the values that it gets."""
        return 0, configuration

    def runnable(self) -> "Definition":
        if self.system is None:
            remedy = 'Add [system] with the command to time: run = "./app {option}".'
            raise InputError(self.path, "has no [system] run", remedy)
        return self

    def goal(self, metric: str) -> str:
        declared = self.settings.metrics.get(metric)
        if declared and "goal" in declared.model_fields_set:
            return declared.goal
        return "max" if isinstance(self.system, Measurements) and metric in self.system.maximized else "min"


def load_campaign(campaign: str | os.PathLike[str], old_reading: bool = False) -> Definition:
    """`campaign` is a file or a built-in's name. `old_reading` is that of `read_feature_model`."""
    name, path = _locate(os.fspath(campaign))
    source = CampaignSource(path)
    settings = source.settings
    _check_repeats(source)
    options, constraints = _read_space(source, old_reading)
    system: Program | Measurements | None = None
    notices = []
    if settings.system.replay is not None:
        system = _read_replay(source, options, constraints)
        space, metrics = system.space, system.metrics
        learned = metrics[: len(set(settings.learn.metric)) or 1]
        if not settings.learn.metric:
            notices = [f"Learning the column '{learned[0]}'. For another, set `metric` under [learn]."]
        notices += system.notes
    else:
        for key in (one for one in _REPLAY_KEYS if getattr(settings.system, one)):
            raise source.error(
                ("system", key), f"{_REPLAY_KEYS[key]}, but there is no `replay`", "Remove it."
            )
        if not options:
            remedy = (
                'List the options, such as level = [1, 5, 9], or name a feature model: space = "model.xml".'
            )
            raise source.error(("options",), "is missing or empty", remedy)
        space = Space(options, constraints)
        metrics = list(dict.fromkeys([*(settings.learn.metric or ["time"]), *settings.metrics]))
        if settings.system.model_fields_set:
            system = read_program(source, space.options)
            metrics = [*BUILT_IN_METRICS, *system.patterns]
            notices = [*_check_mentions(source, space, system), *_unexpanded(settings.system)]
        learned = _learned(source, metrics)
    _check_search(source, space, metrics, learned)
    folder, crossed = source.folder(("learn", "sampling")), settings.learn.numeric is not None
    strategy = resolve_strategy(settings.learn.sampling, folder, space, crossed)
    places = source.where(("learn", "sampling")), source.where(("learn", "numeric"))
    learner = source.where(("learn", "learner"))
    baseline = None
    if settings.baseline is not None:
        baseline = read_settings(settings.baseline, space, source.where(("baseline",)))
    details = (
        places,
        learner,
        source.where(("stop", "rule")),
        settings,
        notices,
        baseline,
        source.documents[0].text,
    )
    return Definition(name, path, space, system, metrics, learned, strategy, *details)


def _check_search(source: CampaignSource, space: Space, metrics: list[str], learned: list[str]) -> None:
    learn = source.settings.learn
    if learn.mode == "search" and len(learned) > _MOST_GOALS:
        why = f"a search has at most {_MOST_GOALS} metrics, since with more nearly nothing is beaten in all"
        raise source.error(("learn", "metric"), why, "Hold the others with `require`.")
    if learn.require and learn.mode != "search":
        remedy = 'Add mode = "search". For a model, give the limit later: perfcamp best --where.'
        raise source.error(("learn", "require"), "steers a search, and this is none", remedy)
    for place, text in enumerate(learn.require):
        Requirements([text], space, metrics, source.where(("learn", "require", place)))


def _check_repeats(source: CampaignSource) -> None:
    measure = source.settings.measure
    if {
        "min_repeats",
        "max_repeats",
    } <= measure.model_fields_set and measure.min_repeats > measure.max_repeats:
        raise source.error(("measure", "min_repeats"), "is above `max_repeats`", "Lower it.")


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
            option = replace(
                replaced,
                values=option.values,
                when=when,
                default=option.default,
                on=option.on,
                off=option.off,
            )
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
        known = [*built_ins(), *(str(one) for one in path.parent.glob("*.toml"))]
        raise InputError(campaign, "is neither a file nor a built-in", suggest(campaign, known))
    return path.stem, path


def _read_replay(source: CampaignSource, options: list[Option], constraints: list[Condition]) -> Measurements:
    settings = source.settings
    for key in sorted(settings.system.model_fields_set - {"replay", *_REPLAY_KEYS}):
        raise source.error(("system", key), "cannot stand beside `replay`", "Remove one of them.")
    path = source.folder(("system", "replay")) / os.path.expanduser(str(settings.system.replay))
    _check_metric_is_named(source)
    metrics = [*settings.learn.metric, *settings.metrics]
    system = settings.system
    as_options, ignored = (
        [name for name, one in system.columns.items() if one == role] for role in ("option", "ignore")
    )
    read = partial(read_measurements, path, options=options, constraints=constraints, where=system.where)
    read = partial(read, as_options=as_options, ignored=ignored, failed=system.failed)
    table = read(metrics)
    places = enumerate(settings.learn.require)
    conditions = (parse(text, source.where(("learn", "require", place))) for place, text in places)
    limited = [name for one in conditions for name in names(one.expression) if name in table.neither]
    return read([*table.metrics, *dict.fromkeys(limited)]) if limited else table


def _check_metric_is_named(source: CampaignSource) -> None:
    if source.settings.metrics and not source.settings.learn.metric:
        remedy = f'Say which to learn: under [learn], metric = "{next(iter(source.settings.metrics))}".'
        raise source.error(("learn", "metric"), "is required once [metrics] declares any", remedy)


def _learned(source: CampaignSource, metrics: list[str]) -> list[str]:
    _check_metric_is_named(source)
    learned = list(dict.fromkeys(source.settings.learn.metric)) or ["time"]
    for name in learned:
        if name not in metrics:
            raise source.error(("learn", "metric"), f"there is no metric '{name}'", suggest(name, metrics))
    return learned


def _check_mentions(source: CampaignSource, space: Space, program: Program) -> list[str]:
    passed = program.mentions
    if not passed and source.settings.space is not None:
        remedy = "Write {*} for every option of the feature model, or name some: {name}."
        raise source.error(("system", "run"), "mentions no option", remedy)
    constrained = {name for condition in space.conditions for name in names(condition.expression)}
    for name in source.settings.options:
        if name not in passed and name not in constrained:
            remedy = f"Put {{{name}}} in a command, a variable or a template, or remove the option."
            raise source.error(("options", name), f"nothing mentions the option '{name}'", remedy)
    silent = [name for name in source.settings.options if name not in passed]
    return [f"Only conditions mention {listing(silent)}, so the program is not given it."] if silent else []


def _unexpanded(system: SystemSection) -> Iterator[str]:
    """Variables that mention themselves, or the home folder, as one would in a shell."""
    for name, value in (*system.env.items(), *system.build_env.items()):
        if found := re.search(rf"(?<!\{{)\$(?:\{{\{{)?({re.escape(name)}|HOME)\b", value):
            yield (
                f"warning: No shell reads the value of {name}, so ${found[1]} stays as it is written. "
                f"For the host's own, write {{${found[1]}}}."
            )
