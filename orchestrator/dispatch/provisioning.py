"""Making a host ready to run a program: its agent, the shipped files, the needed programs, and `setup`."""

import hashlib
import io
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from perfcamp.agents import protocol
from perfcamp.agents.steps import NOEXEC_REMEDY
from perfcamp.inventory.campaigns.files import ShippedFile
from perfcamp.inventory.campaigns.git_files import git_files
from perfcamp.inventory.campaigns.placeholders import HOST_VALUES
from perfcamp.inventory.campaigns.program import FilledStep, Program, StepTemplate
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.git.repository import HOOK_VARIABLES
from perfcamp.inventory.metrics import CPU_TIME, MEMORY
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.clusters.cluster import HostDownError
from perfcamp.orchestrator.clusters.threads import in_thread
from perfcamp.orchestrator.dispatch.agent_client import AgentClient, result_of
from perfcamp.orchestrator.dispatch.surveying import sample_steps
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.events import HostPrepared, Listener, Notice
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.records import RunStatus
from perfcamp.orchestrator.wording import counted

_MESSAGE_BYTES = 2 << 20  # of shipped files in one request


async def provision(
    agent: AgentClient, programs: Sequence[Program], emit: Listener
) -> protocol.HostDescription:
    """Starts the agent, ships the files of each version, and refuses a host that lacks a program."""
    await agent.start(programs[0].settings.inherit_env)
    emit(HostPrepared(agent.host.name, "agent started"))
    started = [
        name for version, program in enumerate(programs) for name in await ship(agent, program, version, emit)
    ]
    tools = dict.fromkeys(tool for program in programs for tool in program.needs)
    return await agent.call(protocol.Describe(list(tools), list(dict.fromkeys(started))))


async def ship(agent: AgentClient, program: Program, version: int, emit: Listener) -> list[str]:
    """Sends one version's files, and checks its commands. Returns the programs that those start."""
    async with agent.shipping:
        sent = await _send_files(agent, program, version)
    emit(HostPrepared(agent.host.name, f"{counted(sent, 'file')} sent"))
    await _load_software(agent, program, version)
    needed = list(_needed_programs(program))
    lookups = [lookup for lookup, _ in needed]
    if missing := await agent.call(protocol.FindMissingProgram(lookups, version)):
        if os.path.normpath(missing) in program.files and (folder := await agent.call(protocol.FindNoexec())):
            why = f"'{missing}' cannot start, since {folder} is mounted noexec"
            raise InputError(agent.host.name, why, f"{NOEXEC_REMEDY}.")
        raise next(error for lookup, error in needed if lookup.program == missing)
    await _check_syntax(agent, program, version)
    return [lookup.program for lookup in lookups]


async def choose_counter(agent: AgentClient, program: Program, identity: Identity) -> None:
    if program.counted_metrics:
        identity.choose_counter(agent.host.name, await agent.call(protocol.FindCounters()))


async def set_up(
    agent: AgentClient,
    program: Program,
    cpus: list[int],
    emit: Listener,
    campaign: str = "",
    version: int = 0,
) -> protocol.SetUpOutcome:
    """Runs `setup`. Without the id of a `campaign`, builds last only until the agent stops."""
    step, settings = _step(program, "setup", program.steps["setup"].filled(HOST_VALUES)), program.settings
    if step.commands:
        emit(Notice("Setting up, unless the data is there already."))
    cache_bytes = settings.build_cache if campaign or settings.share_builds else 0
    steps = await in_thread(partial(sample_steps, program))
    outside = program.checkout and program.checkout.outside
    work_tree = protocol.WorkTree(**vars(outside)) if outside else None
    answer = await agent.call(
        protocol.SetUp(step, cache_bytes, cpus, version, campaign, settings.share_builds, steps, work_tree)
    )
    refuse_if_strayed(program, answer.outcome)
    if answer.outcome.status == RunStatus.LOST:
        raise HostDownError(f"`setup` {answer.outcome.reason}")
    if not answer.outcome.worked:
        raise HostError("The `setup` step failed.", result_of(answer.outcome))
    emit(HostPrepared(agent.host.name, f"set up, with {counted(len(answer.builds), 'build')} in its cache"))
    return answer


def refuse_if_strayed(program: Program, outcome: protocol.Outcome) -> None:
    if outcome.strayed and program.checkout:
        raise program.checkout.refusal(outcome.strayed, outcome.command)


def run_spec(
    program: Program, configuration: Configuration, needed: Collection[str] = ()
) -> protocol.RunSpec:
    """What a ready host is sent to make one run. It is of no use without the `needed` metrics."""
    steps, stdin = program.filled(configuration)
    named: dict[str, Any] = {name: _step(program, name, step) for name, step in steps.items()}
    return protocol.RunSpec(
        **named,
        suite=program.settings.suite or "",
        patterns=program.patterns,
        exit_codes=program.settings.exit_codes,
        stdin=stdin,
        expect=program.settings.expect,
        memory_limit=program.settings.memory_limit or None,
        needed_usage=[metric.name for metric in (CPU_TIME, MEMORY) if metric.name in needed],
        uses_port=program.uses_port,
        documents=list(dict.fromkeys(document.source for document in program.documents)),
        service_metrics=program.service_metrics,
        build_has_options=bool(program.steps["build"].mentions),
    )


def _step(program: Program, name: str, filled: FilledStep) -> protocol.Step:
    """In a git hook, variables would lead a revision's commands to the user's own repository."""
    env = dict.fromkeys(HOOK_VARIABLES if program.checkout else ()) | filled.env
    return protocol.Step(filled.commands, env, filled.files, filled.timeout, name, program.folder)


async def _load_software(agent: AgentClient, program: Program, version: int) -> None:
    if not program.loads_software:
        return
    request = protocol.LoadSoftware(program.settings.prepare, program.inside, version, program.secrets)
    if not (outcome := await agent.call(request)).worked:
        said = "".join(f"\n  {shorten(line, 300)}" for line in outcome.stderr.strip().splitlines()[-8:])
        remedy = "Correct it under [system]. No run was made there, since it would measure other software."
        raise InputError(agent.host.name, f"{outcome.reason}{':' if said else ''}{said}", remedy)


async def _check_syntax(agent: AgentClient, program: Program, version: int) -> None:
    """A shell that lacks bash's syntax may run it as something else: `&>` would start a background job."""
    for command in (words for step in program.steps.values() for words in step.commands):
        scripts = {script: name for name, script in command.bash_syntax.items()}
        if scripts and (
            unknown := await agent.call(protocol.FindUnknownSyntax(command.shell, [*scripts], version))
        ):
            why = f"{scripts[unknown]} is bash's syntax, which {command.shell[0]} on {agent.host.name} lacks"
            raise InputError(command.where, why, 'Write shell = "bash" under [system].')


async def _send_files(agent: AgentClient, program: Program, version: int) -> int:
    """Returns how many files had to be sent."""
    files = program.files | await in_thread(lambda: git_files(program))
    by_content = {file.digest: file for file in files.values() if file.digest}
    missing = await agent.call(protocol.FindMissingFiles(list(by_content)))
    batches = _batches(by_content[digest] for digest in missing)
    while pieces := await in_thread(lambda: next(batches, None)):
        await agent.call(protocol.ReceiveFiles(pieces))
    entries = [
        protocol.FileEntry(name, file.digest, file.mode, file.modified) for name, file in files.items()
    ]
    await agent.call(protocol.LayOutFiles(entries, version, program.secrets))
    return len(missing)


def _batches(files: Iterable[ShippedFile]) -> Iterator[list[protocol.FilePiece]]:
    batch: list[protocol.FilePiece] = []
    size = 0
    for file in files:
        for piece in _pieces(file):
            batch.append(piece)
            size += len(piece.data)
            if size >= _MESSAGE_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _pieces(file: ShippedFile) -> Iterator[protocol.FilePiece]:
    digest = hashlib.sha256()
    try:
        with file.path.open("rb") if file.data is None else io.BytesIO(file.data) as opened:
            while data := opened.read(_MESSAGE_BYTES):
                digest.update(data)
                yield protocol.FilePiece(file.digest, data, is_last=False)
    except OSError as error:
        raise InputError(
            file.path, f"cannot be read any more: {error.strerror}", "Restore the file."
        ) from None
    if digest.hexdigest() != file.digest:
        raise InputError(file.path, "has changed since the campaign started", "Restore the file as it was.")
    yield protocol.FilePiece(file.digest, b"", is_last=True)


def _needed_programs(program: Program) -> Iterator[tuple[protocol.ProgramLookup, InputError]]:
    """Each tool in `needs` and the first word of each command, with the error to give if it is missing."""
    run, files = program.steps["run"], set(filter(os.path.isabs, program.needs))
    for tool, package in program.needs.items():
        why = f"the {'file' if tool in files else 'program'} '{tool}' was not found"
        error = InputError(run.commands[0].where, why, f"Install it. On Debian: apt install {package}")
        yield protocol.ProgramLookup(tool, run.constant_env(), (), tool in files), error
    if isinstance(program.settings.shell, str) and _must_exist_now(
        shell := run.commands[0].shell[0], run, False
    ):
        error = InputError(run.commands[0].where, f"the shell '{shell}' was not found", "Install the shell.")
        yield protocol.ProgramLookup(shell, run.constant_env(), ()), error
    earlier = any(
        name in program.steps and program.steps[name].commands for name in ("build", "service", "before")
    )
    for name, step in program.steps.items():
        made = earlier if name == "run" else name not in ("setup", "build")
        for position, command in enumerate(step.commands):
            for word in command.programs(program.options, HOST_VALUES):
                if _must_exist_now(word, step, made_by_then=made or position > 0):
                    lookup = protocol.ProgramLookup(
                        word, step.constant_env(), command.shell, word in files, program.folder
                    )
                    yield lookup, InputError(command.where, *_why_missing(word, program))


def _must_exist_now(word: str, step: StepTemplate, made_by_then: bool) -> bool:
    if os.path.isabs(word):
        return True
    if os.path.normpath(word) in step.templates:
        return False
    # A PATH of the campaign's own may depend on options, or hold what the build makes.
    return not made_by_then if os.sep in word else "PATH" not in step.env


def _why_missing(word: str, program: Program) -> tuple[str, str]:
    shipped = os.path.normpath(word) in program.files
    if shipped and os.sep in word:
        return f"'{word}' is not executable", f"Run chmod +x on it, or name its interpreter first: sh {word}"
    why = f"the program '{word}' was not found"
    if shipped:
        return why, f"Write ./{word} for a shipped file."
    if os.sep in word and not (os.path.isabs(word) or program.folder):
        return why, f'Commands run in a scratch folder. Ship it with files = ["{os.path.normpath(word)}"].'
    if "build" in program.steps and word in program.steps["build"].command_text.split()[1:]:
        return why, f"Write ./{word} for a file that the build makes."
    return why, "Check its spelling, install it, or add its folder to PATH."
