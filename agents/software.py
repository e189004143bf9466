"""Giving a host's commands the software that a campaign's `prepare` and `inside` name."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .process.processes import RunOptions, Supervisor
from .process.supervisor import NOT_ADOPTED
from .protocol import LoadSoftware, Outcome, Step
from .site.inside import Inside
from .site.preparing import prepare, read_environment
from .statuses import RunStatus
from .steps import HostEnvironment, NotEnteredError, run_step

_MOUNTS = "/proc/self/ns/mnt"


class SoftwareError(Exception):
    """`prepare` or `inside` has failed, as the outcome says."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def with_software(
    host: HostEnvironment,
    request: LoadSoftware,
    everything: Mapping[str, str],
    inherit: Sequence[str] | None,
    files: Path,
    spare: Path,
    supervisor: Supervisor,
) -> HostEnvironment:
    """`everything` has all of the host's variables, `files` the shipped files, and `spare` is empty."""
    if request.prepare:
        unfiltered = replace(host, env=everything, job=None)
        prepared = prepare(
            request.prepare,
            request.secrets,
            spare,
            lambda step: run_step(step, files, unfiltered, supervisor, RunOptions()),
        )
        if isinstance(prepared, Outcome):
            reason = f"`prepare` {prepared.reason}"
            raise SoftwareError(replace(prepared, reason=reason, command="\n".join(request.prepare)))
        host = host.with_env(prepared.env, None if inherit is None else [*inherit, *prepared.changed])
        host = replace(host, limits=prepared.limits, is_prepared=True).with_variables(request.secrets)
    if request.inside:
        host = _entered(host, request.inside, files, spare, supervisor).with_variables(request.secrets)
    return host


def _entered(
    host: HostEnvironment, words: Sequence[str], files: Path, spare: Path, supervisor: Supervisor
) -> HostEnvironment:
    """Tries `inside` once, which shows its variables and how its commands can be measured."""
    filled = list(map(host.with_values(slot="\0slot\0").fill, words))
    script = f"env -0 > {shlex.quote(str(spare / 'inside'))} && readlink {_MOUNTS}; :"
    step, shown = Step([["/bin/sh", "-c", script]]), " ".join(map(host.shown, words))
    for adopts in (True, False):
        inside = Inside(filled, host.env, supervisor.scratch, adopts)
        try:
            outcome = run_step(step, files, replace(host, inside=inside, job=None), supervisor, RunOptions())
            break
        except NotEnteredError as error:
            if error.why != NOT_ADOPTED:
                reason = (
                    f"`inside` {error.why}. It must run the words that follow it, have /bin/sh, and show "
                    f"{supervisor.scratch.parent} at the same path and writable"
                )
                failure = Outcome(RunStatus.FAILED, reason=reason, command=shown, stderr=error.stderr)
                raise SoftwareError(failure) from None
    if not (outcome.worked and (spare / "inside").is_file() and (env := read_environment(spare / "inside"))):
        raise SoftwareError(
            replace(outcome.as_failure("`inside` must have the program `env`"), command=shown)
        )
    inside = replace(inside, has_own_files=outcome.stdout.strip() != os.readlink(_MOUNTS))
    return replace(host.with_env(env, None), inside=inside, is_prepared=True)
