"""The entry point on a Dask worker: it takes a request for one of the worker's agents, and answers it."""

import atexit
import os
import pickle
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from . import calls, keeping, machine, protocol
from .agent import Agent
from .workspace import scratch
from .workspace.work_folder import clean, work_folder

_agents: dict[str, Agent] = {}
_functions: dict[str, calls.Caller] = {}
_renewed: dict[str, float] = {}


def handle(name: str, request: bytes) -> bytes:
    """`name` tells the agent from those of other campaigns on the same worker."""
    try:
        reply = protocol.Reply(_answer(name, protocol.decode(request)))
    except Exception as error:
        reply = protocol.Reply(error=str(error) if isinstance(error, OSError) else repr(error))
    return protocol.encode(reply)


def _clean(workdir: str | None) -> tuple[str, int | None]:
    scratch.sweep(Path(tempfile.gettempdir()))
    return clean(work_folder(workdir, os.environ))


def _answer(name: str, request: protocol.Request[Any]) -> Any:
    match request:
        case protocol.Start(settings, lease):
            _start(name, settings, lease)
        case protocol.RenewLease():
            _agent(name)
            _renewed[name] = time.monotonic()
        case protocol.Stop():
            _stop(name)
        case protocol.Clean(workdir):
            return _clean(workdir)
        case protocol.FindMissingFiles(digests):
            return _agent(name).missing_files(digests)
        case protocol.ReceiveFiles(pieces):
            _agent(name).receive(pieces)
        case protocol.LayOutFiles(entries, version, secrets):
            _agent(name).lay_out(entries, version, secrets)
        case protocol.LoadSoftware():
            return _agent(name).load_software(request)
        case protocol.FindMissingProgram(lookups, version):
            return _agent(name).missing_program(lookups, version)
        case protocol.FindNoexec():
            return _agent(name).noexec_folder()
        case protocol.FindUnknownSyntax(shell, scripts, version):
            return _agent(name).unknown_syntax(shell, scripts, version)
        case protocol.Describe(tools, programs):
            return _agent(name).describe(tools, programs)
        case protocol.FindCounters():
            return _agent(name).counters()
        case protocol.MeasureLoad():
            return machine.busy_cores()
        case protocol.SetUp():
            return _agent(name).set_up(request)
        case protocol.MakeRun(spec, cpus, version, slot):
            return _agent(name).run(spec, cpus, version, slot)
        case protocol.BeginPart(run, part, spec, cpus, version):
            return _agent(name).begin_part(run, part, spec, cpus, version)
        case protocol.ContinuePart(run, values):
            return _agent(name).parts.advance(run, values)
        case protocol.InterruptPart(run):
            _agent(name).parts.interrupt(run)
        case protocol.AbandonPart(run):
            _agent(name).parts.abandon(run)
        case protocol.ReadTranscript():
            return _agent(name).transcript.read()
        case protocol.CheckKeep(path):
            return keeping.why_not_keepable(path)
        case protocol.LoadFunction(pickled, secret_rule, probes):
            _functions[name] = calls.Caller(pickle.loads(pickled), secret_rule, probes)
            return protocol.HostDescription(machine.facts({}), machine.identity(), [], False, 0)
        case protocol.CallFunction(version, options):
            return _functions[name].call(version, options)
        case _:
            raise TypeError(f"{type(request).__name__} is not a request that an agent answers")
    return None


def _start(name: str, settings: protocol.AgentSettings, lease: float | None) -> None:
    _agents[name] = Agent(settings)
    if lease:
        _renewed[name] = time.monotonic()
        threading.Thread(target=_expire, args=(name, lease), daemon=True).start()


def _agent(name: str) -> Agent:
    if name not in _agents:
        raise OSError("its agent closed, having heard nothing from the campaign")
    return _agents[name]


def _expire(name: str, lease: float) -> None:
    while name in _agents and time.monotonic() - _renewed[name] < lease:
        time.sleep(1)
    _stop(name)
    del _renewed[name]


@atexit.register
def _stop_leased() -> None:
    """When a batch job is cancelled, the supervisors that would tidy up are ended with the worker."""
    for name in list(_renewed):
        _stop(name)


def _stop(name: str) -> None:
    if caller := _functions.pop(name, None):
        caller.close()
    if agent := _agents.pop(name, None):
        agent.close()
