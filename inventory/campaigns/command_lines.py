"""A configuration's commands, as a person would type them."""

import re
import shlex
from collections.abc import Mapping
from typing import NotRequired, TypedDict, cast

from perfcamp.inventory.campaigns.commands import Command
from perfcamp.inventory.campaigns.placeholders import fill, scan, words_of
from perfcamp.inventory.campaigns.program import build_variables
from perfcamp.inventory.campaigns.schema import SystemSection
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Configuration, Option

_PLACE = "the stored campaign"
_HOST_VARIABLE = re.compile(r"(?P<opens>(?<=[= ])')?\0(?P<name>\$\w+)\0(?P<closes>'(?= |$))?")
_HOST_WORDS = {
    "_python": "python3",
    "_data": "DATA",
    "_port": "PORT",
    "_service_host": "SERVER",
    "_hosts": "HOSTS",
    "_hostfile": "HOSTFILE",
    "_secret": "SECRET",
    "_slot": "0",
}


class Commands(TypedDict):
    """The keys of `[system]` from which a configuration's command lines are written out."""

    shell: bool | str
    build: list[str]
    build_env: dict[str, str]
    run: list[str]
    env: dict[str, str]
    stdin: str | None
    suite: NotRequired[str | None]


def commands_of(system: SystemSection) -> Commands | None:
    """None if there is no program."""
    return cast(Commands, system.model_dump(include=set(Commands.__annotations__))) if system.run else None


def command_lines(commands: Commands, options: Mapping[str, Option], values: Configuration) -> dict[str, str]:
    """`build`, if there is one, and `run`. Each starts with the variables that were set for it.

    An option that is not among the values, as a workload may not be, stays a placeholder.
    """
    if commands.get("suite"):  # one command runs all of its benchmarks
        options = {name: option for name, option in options.items() if name != BENCHMARK}
        values = {name: value for name, value in values.items() if name != BENCHMARK}
    words = {name: f"{{{name}}}" for name in options} | words_of(options, values) | _HOST_WORDS
    lines = {}
    env, build_env = (
        {name: scan(text, options, _PLACE) for name, text in variables.items()}
        for variables in (commands["env"], commands["build_env"])
    )
    for step, texts, variables in (
        ("build", commands["build"], build_variables(env, build_env)),
        ("run", commands["run"], env),
    ):
        filled = {name: fill(text, words) for name, text in variables.items()}
        setting = [f"{name}={shlex.quote(value)}" for name, value in filled.items() if value is not None]
        arguments = (Command(text, commands["shell"], options, _PLACE).arguments(words) for text in texts)
        if line := " && ".join(" ".join([*setting, _typed(command)]) for command in arguments if command):
            lines[step] = line
    if "run" in lines and (stdin := fill(scan(commands["stdin"] or "", options, _PLACE), words)):
        lines["run"] += f" < {shlex.quote(stdin)}"
    return {step: _HOST_VARIABLE.sub(_expanded, line) for step, line in lines.items()}


def _expanded(variable: re.Match[str]) -> str:
    """A host's variable in double quotes. The single quotes around it have to be closed first."""
    return ("" if variable["opens"] else "'") + f'"{variable["name"]}"' + ("" if variable["closes"] else "'")


def _typed(arguments: list[str]) -> str:
    """A script without quotes reads the same on one line."""
    is_script = arguments[0].endswith("sh") and arguments[1:2] == ["-c"] and len(arguments) > 2
    if is_script and not re.search("['\"]", arguments[2]):
        arguments = [*arguments[:2], re.sub(r" +", " ", arguments[2].replace("\\\n", "")), *arguments[3:]]
    return shlex.join(arguments)
