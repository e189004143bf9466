"""Reading `[system]` and `[metrics]` into a program."""

import re
from collections.abc import Mapping

from perfcamp.inventory.campaigns.commands import Command
from perfcamp.inventory.campaigns.files import shipped_files
from perfcamp.inventory.campaigns.metrics import (
    check_inside,
    compiled,
    counted_metrics,
    printed_metrics,
    service_metrics,
)
from perfcamp.inventory.campaigns.placeholders import Text, constants, describe, scan
from perfcamp.inventory.campaigns.program import Program, StepTemplate, build_variables
from perfcamp.inventory.campaigns.software import check_prepare, read_inside
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.text import read_text

_TEMPLATE_MEGABYTES = 4
_BUILD_VARIABLES = re.compile(r"CC|CXX|FC|(C|CXX|CPP|F|LD|RUST|GO|MAKE)FLAGS")

_OF_A_RUN = ("{_port}", "{_service_host}", "{_hosts}", "{_hostfile}", "{_secret}", "{_slot}")
_AROUND = ("service", "ready", "before", "check", "after")  # the untimed steps around a run


def read_program(source: CampaignSource, options: Mapping[str, Option]) -> Program:
    system = source.settings.system
    if not system.run:
        raise source.error(
            ("system", "run"), "is missing", 'Add the command to time: run = "./app {option}".'
        )
    reader = _StepReader(source, options)
    env = reader.env("env")
    steps = {
        "setup": StepTemplate(reader.commands("setup"), constants(env), {}, None),
        "build": StepTemplate(
            reader.commands("build"),
            build_variables(env, reader.env("build_env")),
            reader.templates("build_templates"),
            system.build_timeout,
        ),
        "run": StepTemplate(reader.commands("run"), env, reader.templates("templates"), system.timeout),
    }
    for name in _AROUND:
        if getattr(system, name) or (name == "ready" and system.service):
            timeout = {"service": None, "ready": system.ready_timeout}.get(name, system.timeout)
            steps[name] = StepTemplate(reader.commands(name), env, {}, timeout)
    stdin = scan(system.stdin or "", options, source.where(("system", "stdin")))
    _check_steps(source, steps, stdin)
    check_prepare(source, options)
    if system.expect is not None:
        compiled(source, ("system", "expect"), system.expect, "Put a backslash before ( [ + and the like.")
    if system.suite:
        _check_suite(source, options)
    files = shipped_files(source)
    for name in (*system.templates, *system.build_templates):
        if name in files and not files[name].digest:
            raise source.error(
                ("system", "files"),
                f"the folder {name} has a template's name",
                "Rename the folder or the template.",
            )
    patterns, documents = printed_metrics(source, options)
    hosts = service_metrics(source), _nodes(source, options)
    given = system, source.settings.metrics, source.secrets
    return Program(
        options,
        files,
        system.needs,
        steps,
        patterns,
        stdin,
        *given,
        documents,
        *hosts,
        counted_metrics(source),
        source.path.parent,
        read_inside(source, options, files),
    )


class _StepReader:
    """Parses the commands, variables and templates of the steps in `[system]`."""

    def __init__(self, source: CampaignSource, options: Mapping[str, Option]) -> None:
        self._source, self._system, self._options = source, source.settings.system, options

    def commands(self, key: str) -> list[Command]:
        texts, where = getattr(self._system, key), self._source.where(("system", key))
        if len(texts) > 1 and any(text.startswith(("-", "{")) and " " not in text for text in texts[1:]):
            remedy = f'A list is several commands in turn. Write one command as one string: {key} = "...".'
            raise self._source.error(("system", key), "lists words, not commands", remedy)
        return [Command(text, self._system.shell, self._options, where) for text in texts]

    def env(self, key: str) -> dict[str, Text]:
        texts = {}
        for name, value in getattr(self._system, key).items():
            place = ("system", key, name)
            if not re.fullmatch(r"[^=\0]+", name):
                raise self._source.error(place, "is not a variable's name", "Use letters, digits and _.")
            texts[name] = scan(value, self._options, self._source.where(place))
        return texts

    def templates(self, key: str) -> dict[str, list[Text]]:
        templates = {}
        for name, written in getattr(self._system, key).items():
            check_inside(self._source, ("system", key), name)
            path = self._source.folder(("system", key, name)) / written
            lines = enumerate(re.findall(r".*\n|.+", read_text(path, _TEMPLATE_MEGABYTES)), 1)
            templates[name] = [scan(line, self._options, f"{path}, line {n}") for n, line in lines]
        return templates


def _check_steps(source: CampaignSource, steps: dict[str, StepTemplate], stdin: Text) -> None:
    """Catches options that would never reach the step that they were meant for."""
    build, run = steps["build"], steps["run"]
    if options := steps["setup"].mentions:
        why = f"mentions the option '{min(options)}', but it runs once for all configurations"
        raise source.error(("system", "setup"), why, "Move that command to `build`.")
    for name in ("setup", "build"):
        for placeholder in _OF_A_RUN:
            if placeholder in steps[name].command_text:
                why = f"mentions {placeholder}, which exists only during a run"
                raise source.error(("system", name), why, f"Remove {placeholder} from `{name}`.")
    if "ready" in steps and "service" not in steps:
        raise _needs_step(source, "ready", "service")
    written = str([describe(stdin), *(step.described() for step in steps.values())])
    _check_hosts(source, written)
    if not steps["setup"].commands and "{_data}" in written:
        raise source.error(("system",), "mentions {_data}, which nothing fills", "Add a `setup` command.")
    if not build.commands:
        for key in {"build_env", "build_templates"} & source.settings.system.model_fields_set:
            raise _needs_step(source, key, "build")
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


def _check_suite(source: CampaignSource, options: Mapping[str, Option]) -> None:
    settings, time = source.settings, WALL_TIME.name
    check_inside(source, ("system", "suite"), str(settings.system.suite))
    if BENCHMARK in options:
        remedy = "Remove it. To run only some benchmarks, use the suite's own filter in `run`."
        raise source.error(("options", BENCHMARK), "is the option that `suite` fills by itself", remedy)
    for name in (*settings.metrics, *settings.learn.metric):
        if name != time:
            place = ("metrics", name) if name in settings.metrics else ("learn", "metric")
            raise source.error(place, f"a suite's only metric is `{time}`", f"Remove '{name}', or `suite`.")


def _needs_step(source: CampaignSource, key: str, step: str) -> InputError:
    remedy = f"Add a `{step}` command, or remove `{key}`."
    return source.error(("system", key), f"is set, but there is no `{step}`", remedy)


def _check_hosts(source: CampaignSource, written: str) -> None:
    system = source.settings.system
    if system.service_apart and not system.service:
        raise _needs_step(source, "service_apart", "service")
    if system.service_apart and system.nodes is not None:
        remedy = "Remove `service_apart`, and let `service` start the server on one of {_hosts} with ssh."
        raise source.error(("system", "service_apart"), "cannot be used with `nodes`", remedy)
    if system.service_apart and "{_service_host}" not in written:
        remedy = "Write {_service_host} where the service binds and where the client connects."
        raise source.error(("system", "service_apart"), "nothing says where the service is", remedy)
    for name in ("{_hosts}", "{_hostfile}"):
        if system.nodes is None and name in written:
            raise source.error(
                ("system",),
                f"mentions {name}, but has no `nodes`",
                "Add nodes = 2, or as many as a run needs.",
            )


def _nodes(source: CampaignSource, options: Mapping[str, Option]) -> int | str | None:
    """A count, or the name of the option that gives it."""
    if (text := source.settings.system.nodes) is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,5}", text := text.strip(), re.ASCII):
        return int(text)
    option = options.get(text[1:-1]) if text[:1] + text[-1:] == "{}" else None
    checked = [*option.values[:1000], option.values[-1]] if option else [None]
    if not option or not all(type(value) is int and value > 0 for value in checked):
        remedy = 'Write a whole number from 1, or an option whose values are such numbers: "{ranks}".'
        raise source.error(("system", "nodes"), f"cannot be {shorten(text, 60)}", remedy)
    return option.name
