"""The programs that must be there before anything is measured."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from inventory.campaigns.placeholders import HOST_VALUES
from inventory.campaigns.program import Program, StepTemplate
from inventory.errors import InputError


class Need(NamedTuple):
    program: str
    env: dict[str, Any]  # in which it is sought
    shell: bool
    error: InputError  # if it is missing


def needs(program: Program) -> Iterator[Need]:
    """Each tool in `needs`, and the first word of each command."""
    run = program.steps["run"]
    for tool, package in program.needs.items():
        why = f"the {'file' if os.path.isabs(tool) else 'program'} '{tool}' was not found"
        remedy = f"Install it. On Debian: apt install {package}"
        yield Need(tool, run.constant_env(), False, InputError(run.commands[0].where, why, remedy))
    earlier = any(
        name in program.steps and program.steps[name].commands for name in ("build", "service", "before")
    )
    for name, step in program.steps.items():
        made = earlier if name == "run" else name not in ("setup", "build")
        for position, command in enumerate(step.commands):
            for word in command.programs(program.options, HOST_VALUES):
                if _can_tell(word, step, made_by_then=made or position > 0):
                    error = InputError(command.where, *_missing(word, program))
                    yield Need(word, step.constant_env(), program.settings.shell, error)


def _can_tell(word: str, step: StepTemplate, made_by_then: bool) -> bool:
    if os.path.isabs(word):
        return True
    if os.path.normpath(word) in step.templates:
        return False
    # A PATH of the campaign's own may depend on options, or hold what the build makes.
    return not made_by_then if os.sep in word else "PATH" not in step.env


def _missing(word: str, program: Program) -> tuple[str, str]:
    shipped = os.path.normpath(word) in program.files
    if shipped and os.sep in word:
        return f"'{word}' is not executable", f"Run chmod +x on it, or name its interpreter first: sh {word}"
    why = f"the program '{word}' was not found"
    if shipped:
        return why, f"Write ./{word} for a shipped file."
    if os.sep in word and not os.path.isabs(word):
        return why, f'Commands run in a scratch folder. Ship it with files = ["{os.path.normpath(word)}"].'
    return why, "Check its spelling, install it, or add its folder to PATH."
