"""A configuration's commands, as a person would type them."""

import re
import shlex
from collections.abc import Mapping

from inventory.campaigns.commands import Command
from inventory.campaigns.placeholders import fill, scan, words_of
from inventory.campaigns.program import build_variables
from inventory.spaces.options import Configuration, Option
from orchestrator.store.schema import Commands

_PLACE = "the stored campaign"
_HOST_WORDS = {"_python": "python3", "_data": "DATA", "_port": "PORT"}


def command_lines(commands: Commands, options: Mapping[str, Option], values: Configuration) -> dict[str, str]:
    """`build`, if there is one, and `run`. Each starts with the variables that were set for it."""
    words = words_of(options, values) | _HOST_WORDS
    lines = {}
    env, build_env = (
        {name: tuple(scan(text, options, _PLACE)) for name, text in variables.items()}
        for variables in (commands["env"], commands["build_env"])
    )
    for step, texts, variables in (
        ("build", commands["build"], build_variables(env, build_env)),
        ("run", commands["run"], env),
    ):
        filled = {name: fill(text, words) for name, text in variables.items()}
        setting = [f"{name}={shlex.quote(value)}" for name, value in filled.items() if value is not None]
        arguments = (Command(text, commands["shell"], options, _PLACE).arguments(words) for text in texts)
        if line := " && ".join(" ".join([*setting, _typed(one)]) for one in arguments if one):
            lines[step] = line
    if "run" in lines and (stdin := fill(tuple(scan(commands["stdin"] or "", options, _PLACE)), words)):
        lines["run"] += f" < {shlex.quote(stdin)}"
    return lines


def _typed(arguments: list[str]) -> str:
    """A script without quotes reads the same on one line."""
    if arguments[:2] == ["sh", "-c"] and len(arguments) > 2 and not re.search("['\"]", arguments[2]):
        arguments = ["sh", "-c", re.sub(r" +", " ", arguments[2].replace("\\\n", "")), *arguments[3:]]
    return shlex.join(arguments)
