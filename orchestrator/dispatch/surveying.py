"""Asking what a program's results depend on at a host."""

from collections.abc import Mapping

from perfcamp.agents import protocol
from perfcamp.agents.steps import HostEnvironment
from perfcamp.agents.workspace.dependencies import Dependencies, Survey
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.placeholders import words_of
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.campaigns.secrets import SECRET_RULE
from perfcamp.orchestrator.identity import of_versions

_MOST_CHOICES, _MOST_NUMBERS = 200, 12  # values of an option, in which to look for programs and files


def sample_steps(program: Program) -> list[protocol.Step]:
    """The steps, filled with each value of each option, since a value may name a program or a file."""
    values = {
        name: option.some_values(_MOST_NUMBERS if option.kind == "number" else _MOST_CHOICES)
        for name, option in program.options.items()
    }
    steps: dict[str, protocol.Step] = {}
    for turn in range(max(map(len, values.values()), default=1)):
        words = words_of(program.options, {name: own[turn % len(own)] for name, own in values.items()})
        for name, template in program.steps.items():
            commands, env, files, _ = template.filled(words)
            if name == "run" and (stdin := program.stdin_of(words)):
                commands.append(["<", stdin])
            texts = files if turn < _MOST_NUMBERS else {}
            step = protocol.Step(commands, env, texts, name=name, folder=program.folder)
            steps[repr(step)] = step
    return list(steps.values())


def local_dependencies(definition: Definition, env: Mapping[str, str]) -> Dependencies:
    """What an agent on this machine would find, without starting one."""
    each = []
    for program in definition.programs:
        host = HostEnvironment.of(env, program.settings.inherit_env, SECRET_RULE).with_variables(
            program.secrets
        )
        shipped = {name: file.path for name, file in program.files.items() if file.digest}
        each.append(Survey(host, shipped).of(sample_steps(program)))
    return of_versions(each) if each else {}
