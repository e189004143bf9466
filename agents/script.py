"""A run written out as a shell script, which needs nothing of perfcamp."""

import math
import shlex
from collections.abc import Iterator, Sequence

from .pipelines import script_position
from .protocol import LoadSoftware, RunSpec, Step
from .site.lines import checked, in_login_shell
from .site.preparing import filled
from .steps import HostEnvironment

SCRIPT = "repeat.sh"
ORIGINALS = ".before-run"  # holds what the run has changed, as it was

_START = """\
#!/bin/sh
# Repeats one run of a perfcamp campaign in this folder. Edit the files or the commands as you like.
cd "$(dirname "$0")" || exit
fail() { echo "$1 failed with exit code $2" >&2; exit "$2"; }"""
# A server may leave its process group, so its processes are found by a variable that they inherit.
_STOP = """\
stop() {
  kill $service $(grep -lsz "^PERFCAMP_SERVICE=$$\\$" /proc/[0-9]*/environ | cut -d/ -f3) 2>/dev/null
  wait
}
trap stop EXIT
trap 'exit 130' HUP INT TERM"""
_WAIT = """\
deadline=$(($(date +%s) + {seconds}))
until {ready}; do
  [ -d /proc/$service ] || wait $service || fail service $?
  [ "$(date +%s)" -le $deadline ] || fail ready 1
  sleep 0.1
done"""
_LISTENS = "import socket, sys; sys.exit(socket.socket().connect_ex((sys.argv[1], int(sys.argv[2]))))"
_MATCHES = "import re, sys; sys.exit(not re.search(sys.argv[1], sys.stdin.read(), re.M))"


def repeating_script(
    spec: RunSpec,
    setup: Step,
    host: HostEnvironment,
    inherit: Sequence[str] | None,
    software: LoadSoftware | None,
    made: Sequence[str],
    changed: Sequence[str],
) -> str:
    """`made` are the files that the run has left, and `changed` those that it has changed or removed."""
    sections = _Writer(host, inherit).sections(spec, setup, made, changed)
    return "\n\n".join([_START, *([_entering(software, host)] if software else []), *sections]) + "\n"


def _entering(software: LoadSoftware, host: HostEnvironment) -> str:
    """The script starts itself again, after `prepare` and inside."""
    again = " ".join(["exec", *map(host.shown, software.inside), '/bin/sh "$script" entered'])
    if software.prepare:
        text = "\n".join(["script=$1", checked(filled(software.prepare, {})), again])
        again = f'{in_login_shell(text)} "$script"'
    return f'# prepare and inside\nif [ "$1" != entered ]; then\n  script=$PWD/${{0##*/}}\n  {again}\nfi'


class _Writer:
    """Writes steps with this host's values. The host's variables stay variables, as they may be secret."""

    def __init__(self, host: HostEnvironment, inherit: Sequence[str] | None) -> None:
        self._host, self._inherit, self._python = host, inherit, shlex.quote(host.values["python"])

    def sections(
        self, spec: RunSpec, setup: Step, made: Sequence[str], changed: Sequence[str]
    ) -> Iterator[str]:
        if made or changed:
            lines = ["# Undo what the last run did.", f"rm -rf -- {shlex.join([*made, *changed])}"]
            yield "\n".join(lines + ([f"cp -pR {ORIGINALS}/. ."] if changed else []))
        yield from self._secrets(spec, setup)
        if setup.commands:
            data = shlex.quote(self._host.values["data"])
            filling = f"{self._step(setup)} || {{ rm -rf {data}; fail setup 1; }}"
            yield f"# setup, if needed\nif [ ! -d {data} ]; then\n  mkdir -p {data}\n  {filling}\nfi"
        yield from self._untimed(spec.build)
        if spec.service:
            yield self._service(spec, spec.service)
        yield from self._untimed(spec.before)
        yield from self._timed(spec)
        yield from self._untimed(spec.after)
        yield '[ $code = 0 ] || fail "$step" $code'

    def _secrets(self, spec: RunSpec, setup: Step) -> Iterator[str]:
        """The folder holds no secret, so the script takes them from its environment."""
        steps = [setup, *(step for step in vars(spec).values() if isinstance(step, Step))]
        words = (word for step in steps for command in step.commands for word in command)
        values = (text for step in steps for text in (*step.env.values(), *step.files.values()) if text)
        if names := sorted(
            {name for text in (*words, *values) for name in self._host.secret_variables(text)}
        ):
            lines = ["# secrets", *(f': "${{{name}:?Set this variable first.}}"' for name in names)]
            for name, text in (*spec.build.files.items(), *spec.run.files.items()):
                if self._host.secret_variables(text):
                    lines.append(f"printf %s {self._host.shown(text)} > {shlex.quote(name)}")
            yield "\n".join(lines)

    def _untimed(self, step: Step) -> Iterator[str]:
        if step.commands:
            yield f"# {step.name}\n{self._step(step)} || fail {step.name} $?"

    def _service(self, spec: RunSpec, service: Step) -> str:
        *first, last = self._commands(service)
        start = " && ".join(["export PERFCAMP_SERVICE=$$", *first, f"exec {last}"])
        lines = ["# service", f"({start}) &", "service=$!", _STOP]
        values = self._host.values
        listens = f"{self._python} -c {shlex.quote(_LISTENS)} {values['service_host']} {values['port']}"
        default = listens if spec.uses_port else ""
        if ready := self._step(spec.ready) if spec.ready.commands else default:
            lines.append(_WAIT.format(seconds=math.ceil(spec.ready.timeout or 0), ready=ready))
        return "\n".join(lines)

    def _timed(self, spec: RunSpec) -> Iterator[str]:
        line = self._step(spec.run, self._host.shown(spec.stdin) if spec.stdin else "/dev/null") or "false"
        lines = [f"{line}\ncode=$?"]
        if spec.check or spec.expect:
            lines = [f"{{ {line}; echo $? > .code; }} | tee .stdout\ncode=$(cat .code)"]
        if list(spec.exit_codes) != [0]:
            lines.append(f"case $code in {'|'.join(map(str, spec.exit_codes))}) code=0;; 0) code=1;; esac")
        if any(script_position(command) and "|" in " ".join(command) for command in spec.run.commands):
            lines.append("# In the campaign, any stage can fail a pipeline. Here, only the last can.")
        if spec.memory_limit:
            lines.append(
                f"# The campaign stops a run at {spec.memory_limit >> 20:,} MB. This script does not."
            )
        yield "\n".join(["# run", "step=run", *lines])
        checks = {
            "expect": spec.expect
            and f"{self._python} -c {shlex.quote(_MATCHES)} {shlex.quote(spec.expect)} < .stdout",
            "check": spec.check and self._step(spec.check, ".stdout"),
        }
        for name, check in checks.items():
            if check:
                yield f"# {name}\nif [ $code = 0 ]; then\n  step={name}\n  {check}\n  code=$?\nfi"

    def _step(self, step: Step, stdin: str = "/dev/null") -> str:
        return " && ".join(f"{command} < {stdin}" for command in self._commands(step))

    def _commands(self, step: Step) -> list[str]:
        words = [f"-u {shlex.quote(name)}" for name, text in step.env.items() if text is None]
        if self._inherit is not None:
            kept = (name for name in self._host.env if name.isidentifier() and name not in step.env)
            words = ["-i", *(f'{name}="${name}"' for name in kept)]
        words += (
            f"{shlex.quote(name)}={self._host.shown(text)}"
            for name, text in step.env.items()
            if text is not None
        )
        before = [f"timeout {step.timeout:g}"] if step.timeout and step.name != "ready" else []
        if words:
            before += ["env", *words]
        return [" ".join([*before, *map(self._host.shown, command)]) for command in step.commands]
