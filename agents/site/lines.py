"""Shell lines that load a site's software, as `prepare` and a job's `prologue` do. Any failure ends them."""

import shlex
import subprocess
from collections.abc import Iterator, Sequence

FAILED = "perfcamp: this line failed"

# A login script may set PATH anew. Folders that it drops are put back, on their side of /usr/bin. Otherwise a
# loaded module or a virtual environment would seem to be there while its programs are not.
_LOG_IN = """\
_perfcamp_path=$PATH
exec bash --login -c '
IFS=: read -ra _perfcamp_folders <<< "$1"
_perfcamp_front= _perfcamp_is_behind=
for _perfcamp_folder in "${_perfcamp_folders[@]}"; do
  [ "$_perfcamp_folder" != /usr/bin ] || _perfcamp_is_behind=yes
  case ":$PATH:" in *":$_perfcamp_folder:"*) continue;; esac
  if [ "$_perfcamp_is_behind" ]; then PATH+=:$_perfcamp_folder; else _perfcamp_front+=$_perfcamp_folder:; fi
done
PATH=$_perfcamp_front$PATH
shopt -s expand_aliases
_perfcamp_lines=$2
shift 2
eval "$_perfcamp_lines"' bash "$_perfcamp_path" """
# The trap also sees what fails inside a script that a line reads, which is that script's own business.
_CHECKS = f"""\
_perfcamp_check() {{
  [ "$1" = 0 ] || {{ echo "{FAILED} with exit code $1: $_perfcamp_line" >&2; exit "$1"; }}
}}
_perfcamp_depth=${{#BASH_SOURCE[@]}}
trap '_perfcamp_code=$?
[ ${{#BASH_SOURCE[@]}} != $_perfcamp_depth ] || _perfcamp_check $_perfcamp_code' ERR"""


def in_login_shell(lines: str) -> str:
    """Text for any shell, after which bash's login shell runs these lines. Their arguments may follow."""
    return _LOG_IN + shlex.quote(lines)


def checked(lines: Sequence[str]) -> str:
    """The lines as part of a bash script, which exits as soon as one fails, and says which."""
    parts = [_CHECKS]
    for command in _whole_commands(lines):
        parts += [f"_perfcamp_line={shlex.quote(command)}", command, "_perfcamp_check $?"]
    return "\n".join([*parts, "trap - ERR"])


def _whole_commands(lines: Sequence[str]) -> Iterator[str]:
    """A loop or a condition may be spread over several lines."""
    pending: list[str] = []
    for line in lines:
        pending.append(line)
        text = "\n".join(pending)
        read = subprocess.run(["bash", "-n"], input=text.encode(), capture_output=True, env={})
        if not (read.returncode or read.stderr or text.endswith("\\")):
            yield text
            pending = []
    if pending:
        yield "\n".join(pending)
