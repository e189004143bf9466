"""Running commands inside a container or an environment, without timing the way in.

The runtime is given a script for /bin/sh, so it need not have anything else. That script gets as far as the
command, says so through a named pipe, and waits until the supervisor starts the clock.
"""

import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..process.processes import Entry

_SHELL = "/bin/sh"
_ANSWER_SECONDS = 600
# Three shells, each the parent of the next. The first keeps the container open until `stay` is closed, and
# ends the process that is named there. The second reports the exit code, unless the supervisor kills it to
# become the parent. The third turns into the command.
_GATE = """\
gate={gate}
case $1 in
"")
  exec 7< "$gate/stay" 2> "$gate/unread"
  {{ read -r pid <&7 && kill "$pid" && sleep 2 && kill -9 "$pid"; }} &
  {shell} "$0" parent 7<&-
  read -r _ <&7;;
parent)
  exec 9> "$gate/said"
  {shell} "$0" command
  echo $? >&9;;
command)
  exec 8< "$gate/go" > {stdout} 2> {stderr}
  echo $$ $PPID >&9
  cd {folder} || exit
  exec 9>&- < {stdin}
  {variables}
  read -r _ <&8
  exec {command} 8<&-;;
esac
"""


@dataclass(frozen=True)
class Inside:
    """A campaign's `inside` on one host."""

    words: Sequence[str]  # that enter it. They may still have the slot's number to fill in.
    env: Mapping[str, str]  # that those are given
    scratch: Path
    # Whether the supervisor can become a command's parent. If not, `cpu` and `memory` cannot be known.
    adopts: bool = True
    has_own_files: bool = True  # it is a container, whose programs are not the host's
    _programs: dict[tuple[str, str], str] = field(default_factory=dict)  # by name and PATH
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def entry(
        self, commands: Sequence[Sequence[str]], folder: Path, own: Mapping[str, str | None], stdin: str
    ) -> Iterator[tuple[list[list[str]], Entry]]:
        """For each command, the words to put after those that enter. `own` are the step's variables."""
        variables = "; ".join(
            f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
            for name, value in own.items()
            if name.isidentifier()
        )
        with self._private_folder() as root:
            streams = [str(root / name) for name in ("stdout", "stderr")]
            gates = [root / str(place) for place in range(len(commands))]
            for path in streams:
                os.mkfifo(path)
            for gate, command in zip(gates, commands, strict=True):
                gate.mkdir()
                (gate / "empty").touch()  # since a sandbox may have no /dev/null
                for name in ("said", "go", "stay"):
                    os.mkfifo(gate / name)
                paths = {"gate": gate, "folder": folder, "stdin": stdin or gate / "empty"}
                paths |= {"stdout": streams[0], "stderr": streams[1]}
                quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
                text = _GATE.format(**quoted, shell=_SHELL, variables=variables, command=shlex.join(command))
                (gate / "script").write_bytes(os.fsencode(text))
            scripts = [[_SHELL, str(gate / "script")] for gate in gates]
            yield scripts, Entry(list(map(str, gates)), streams, self.adopts)

    def output(self, script: str, folder: Path) -> str:
        """What a script prints inside. It is for questions about the host, and nothing is measured."""
        with self._private_folder() as root:
            (answer := root / "answer").touch()
            start = f"exec > {shlex.quote(str(answer))}; cd {shlex.quote(str(folder))}"
            (root / "script").write_bytes(os.fsencode(f"{start}\n{script}"))
            words = [*(word.replace("\0slot\0", "0") for word in self.words), _SHELL, str(root / "script")]
            try:
                subprocess.run(
                    words, input=b"", env=self.env, cwd=folder, capture_output=True, timeout=_ANSWER_SECONDS
                )
            except subprocess.TimeoutExpired:  # whose message has the words, and so any secret among them
                raise OSError(f"`inside` did not answer within {_ANSWER_SECONDS} s") from None
            return os.fsdecode(answer.read_bytes())

    def programs(self, words: Iterable[str], path: str, folder: Path) -> dict[str, str]:
        """Those of the words that are programs on this PATH inside, each with its place and checksum."""
        names = sorted(
            word for word in words if "\n" not in word and (os.path.isabs(word) or "/" not in word)
        )
        with self._lock:
            if unknown := [name for name in names if (name, path) not in self._programs]:
                script = (
                    f"for name in {shlex.join(unknown)}; do\n"
                    f'  file=$(PATH={shlex.quote(path)}; command -v -- "$name")\n'
                    '  case $file in /*) [ -f "$file" ] && [ -x "$file" ] && '
                    'printf %s "$file, sum $({ sha256sum || cksum; } < "$file" | cut -c1-12)";; esac; echo\n'
                    "done"
                )
                if len(lines := self.output(script, folder).splitlines()) != len(unknown):
                    raise OSError("`inside` could not be entered")
                self._programs.update({(name, path): line for name, line in zip(unknown, lines, strict=True)})
            return {name: found for name in names if (found := self._programs[name, path])}

    @contextmanager
    def _private_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(
            prefix="inside-", dir=self.scratch, ignore_cleanup_errors=True
        ) as root:
            yield Path(root)
