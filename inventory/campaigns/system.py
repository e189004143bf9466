"""Reading `[system]` and `[metrics]` into a program."""

import os
import re
from collections.abc import Mapping

from inventory.campaigns.commands import Command
from inventory.campaigns.document import Place
from inventory.campaigns.files import shipped_files
from inventory.campaigns.placeholders import constants, describe, scan
from inventory.campaigns.program import Program, StepTemplate, Text, build_variables
from inventory.campaigns.source import CampaignSource
from inventory.names import check_name
from inventory.spaces.options import Option
from inventory.text import read_text

_TEMPLATE_MEGABYTES = 4
_BUILD_VARIABLES = re.compile(r"CC|CXX|FC|(C|CXX|CPP|F|LD|RUST|GO|MAKE)FLAGS")

_AROUND = ("service", "ready", "before", "check", "after")  # the untimed steps around a run


def read_program(source: CampaignSource, options: Mapping[str, Option]) -> Program:
    system = source.settings.system
    if not system.run:
        raise source.error(
            ("system", "run"), "is missing", 'Add the command to time: run = "./app {option}".'
        )
    reader = _StepReader(source, options)
    env = reader.env("env", system.env)
    steps = {
        "setup": StepTemplate(reader.commands("setup", system.setup), constants(env), {}, None),
        "build": StepTemplate(
            reader.commands("build", system.build),
            build_variables(env, reader.env("build_env", system.build_env)),
            reader.templates("build_templates", system.build_templates),
            system.build_timeout,
        ),
        "run": StepTemplate(
            reader.commands("run", system.run),
            env,
            reader.templates("templates", system.templates),
            system.timeout,
        ),
    }
    for name in _AROUND:
        if getattr(system, name) or (name == "ready" and system.service):
            timeout = {"service": None, "ready": system.ready_timeout}.get(name, system.timeout)
            steps[name] = StepTemplate(reader.commands(name, getattr(system, name)), env, {}, timeout)
    stdin = tuple(scan(system.stdin or "", options, source.where(("system", "stdin"))))
    _check_steps(source, steps, stdin)
    if system.expect is not None:
        _compiled(source, ("system", "expect"), system.expect, "Put a backslash before ( [ + and the like.")
    files = shipped_files(source)
    for name in (*system.templates, *system.build_templates):
        if name in files and not files[name].digest:
            raise source.error(("system", "files"), f"the folder {name} has a template's name", "Rename one.")
    return Program(options, files, system.needs, steps, _patterns(source, options), stdin, system)


class _StepReader:
    """Parses the commands, variables and templates of the steps in `[system]`."""

    def __init__(self, source: CampaignSource, options: Mapping[str, Option]) -> None:
        self._source, self._options = source, options

    def commands(self, key: str, texts: list[str]) -> list[Command]:
        shell, where = self._source.settings.system.shell, self._source.where(("system", key))
        if len(texts) > 1 and any(text.startswith(("-", "{")) and " " not in text for text in texts[1:]):
            remedy = f'A list is several commands in turn. Write one command as one string: {key} = "...".'
            raise self._source.error(("system", key), "lists words, not commands", remedy)
        return [Command(text, shell, self._options, where) for text in texts]

    def env(self, key: str, variables: dict[str, str]) -> dict[str, Text]:
        texts = {}
        for name, value in variables.items():
            place = ("system", key, name)
            if not re.fullmatch(r"[^=\0]+", name):
                raise self._source.error(place, "is not a variable's name", "Use letters, digits and _.")
            texts[name] = tuple(scan(value, self._options, self._source.where(place)))
        return texts

    def templates(self, key: str, paths: dict[str, str]) -> dict[str, list[Text]]:
        templates = {}
        for name, written in paths.items():
            _check_inside(self._source, ("system", key), name)
            path = self._source.folder(("system", key, name)) / written
            lines = enumerate(re.findall(r".*\n|.+", read_text(path, _TEMPLATE_MEGABYTES)), 1)
            templates[name] = [tuple(scan(line, self._options, f"{path}, line {n}")) for n, line in lines]
        return templates


def _check_inside(source: CampaignSource, place: Place, name: str) -> None:
    if "\0" in name or os.path.isabs(name) or os.path.normpath(name).split(os.sep)[0] in (".", ".."):
        raise source.error(
            place, f"'{name}' is not a file in the scratch folder", "Give a relative path within it."
        )


def _check_steps(source: CampaignSource, steps: dict[str, StepTemplate], stdin: Text) -> None:
    """Catches options that would never reach the step that they were meant for."""
    build, run = steps["build"], steps["run"]
    if options := steps["setup"].mentions:
        why = f"mentions the option '{min(options)}', but it runs once for all configurations"
        raise source.error(("system", "setup"), why, "Move that command to `build`.")
    for name in ("setup", "build"):
        if "{_port}" in steps[name].command_text:
            raise source.error(
                ("system", name), "mentions {_port}, which each run has its own of", "Remove it."
            )
    if "ready" in steps and "service" not in steps:
        raise source.error(
            ("system", "ready"), "is set, but there is no `service`", "Add one, or remove this."
        )
    written = str([describe(stdin), *(step.described() for step in steps.values())])
    if not steps["setup"].commands and "{_data}" in written:
        raise source.error(("system",), "mentions {_data}, which nothing fills", "Add a `setup` command.")
    if not build.commands:
        for key in {"build_env", "build_templates"} & source.settings.system.model_fields_set:
            raise source.error(("system", key), "is set, but there is no `build`", "Add one, or remove this.")
        return
    commands = build.command_text
    for name in run.env.keys() - build.env.keys():
        if _BUILD_VARIABLES.fullmatch(name) or re.search(rf"\$\{{*{re.escape(name)}\b", commands):
            why = "mentions an option, so only `run` would see it"
            raise source.error(("system", "env", name), why, "Set it in [system.build_env].")
    for name in run.templates.keys() - build.templates.keys():
        if name in commands.split():
            why = f"`build` uses {name}, which is written only before `run`"
            raise source.error(("system", "templates"), why, "List it in `build_templates`.")


def _patterns(source: CampaignSource, options: Mapping[str, Option]) -> dict[str, tuple[str, str]]:
    patterns = {}
    for name, metric in source.settings.metrics.items():
        place = ("metrics", name)
        check_name(name, source.where(place))
        if name in options:
            raise source.error(place, f"'{name}' is also an option", "Rename one of them.")
        example = "Put the number in parentheses, as in pattern = 'wrote (\\d+) bytes'."
        if metric.pattern is None:
            raise source.error(place, "has no `pattern`", example)
        if not _compiled(source, (*place, "pattern"), metric.pattern, example).groups:
            raise source.error((*place, "pattern"), "has no group", example)
        _check_inside(source, (*place, "from"), metric.source)
        patterns[name] = (metric.pattern, metric.source)
    return patterns


def _compiled(source: CampaignSource, place: Place, pattern: str, remedy: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise source.error(place, f"is not a regular expression: {error}", remedy) from None
