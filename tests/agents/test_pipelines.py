"""A pipeline fails if one of its stages does, and does the same as before in every other way."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcamp.agents import pipelines
from perfcamp.agents.protocol import RunSpec, Step
from perfcamp.agents.shell_syntax import ShellSyntaxError, pipelines_in
from tests.agents.jobs import run

FAILING = [
    "false | cat",
    "true | (exit 3) | cat",
    "exec false | cat",
    "exit 3 | cat",
    "false | cat; echo done",
    "false |\n cat > /dev/null 2>&1",
    "false | cat && echo yes",
    "true && false | cat",
    "false | true",
    "false | cat > size && cat size; rm -f size",
    "false | cat || exit 9",
    "echo size=$(false | wc -c)",
    'echo "size=$(false | wc -c)"',
    "echo `false | wc -c`",
    "for i in 1 2; do false | cat; done; true",
    "if true; then false | cat; fi",
    "case a in a|b) false | cat;; esac",
    "f() { false | cat; }; f",
    "{ echo a; false; } | cat",
    "set -e; { false; true; } | cat",
    "false | cat & wait",
    "no-such-program | cat",
    "sh -c 'kill -9 $$' | cat",
    "false <<END | cat\na | b\nEND",
]
WORKING = {
    "yes | head -1": "y\n",
    "yes | cat | head -1 && echo next": "y\nnext\n",
    "seq 100000 | xargs -n 100 echo | head -c 2": "1 ",
    "yes | md5sum & sleep 0.1; kill $!": "",
    "false | cat || echo handled": "handled\n",
    "{ false | cat; } || echo handled": "handled\n",
    "if false | cat; then echo a; else echo b; fi": "b\n",
    "if false; then :; elif false | cat; then :; else echo c; fi": "c\n",
    "while false | cat; do echo never; done; echo a": "a\n",
    "! false | cat": "",
    "(exit 3) | cat; echo $?": "3\n",
    "{ grep x /dev/null || true; } | wc -l": "0\n",
    "echo 'a | b' \"c | d\" e\\|f # false | cat": "a | b c | d e|f\n",
    "x='a|b'; echo ${x%|*} $((1 | 2)) | cat": "a 3\n",
    "case b in a|b) echo yes | tr y Y;; (c|d) ;; esac": "Yes\n",
    "cat <<'END' | tr a A\nfalse | cat\nEND\necho b": "fAlse | cAt\nb\n",
    "echo a >| file; cat file | cat": "a\n",
    "echo a b | while read x y; do echo $y | cat; done": "b\n",
    "echo $(echo $(echo a | cat) | cat) if | cat": "a if\n",
    "set -uC; for i in 1 2; do false | cat || echo $i; done": "1\n2\n",
}


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_stage_that_fails_fails_the_run(agent, shell):
    assert [script for script in FAILING if run(agent, [shell, "-c", script]).worked] == []


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_sigpipe_a_handled_failure_and_a_bar_that_is_no_pipe_do_not(agent, shell):
    outcomes = {script: run(agent, [shell, "-c", script]) for script in WORKING}
    assert {script: (one.status, one.stdout) for script, one in outcomes.items()} == {
        script: ("ok", output) for script, output in WORKING.items()
    }


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("[[ a =~ (a|b) ]] && echo yes | cat", "yes\n"),
        ("a=(1 2); ((x = 1 | 2)); echo ${a[1]} $x |& cat", "2 3\n"),
        ("cat <(echo a | cat) <<< b | cat", "a\n"),
        ("false | cat; echo ${PIPESTATUS[0]}", "1\n"),
        ("function f { echo $'a\\'|b' | cat; }; for ((i = 0; i < 1; i++)); do f; done", "a'|b\n"),
        ("TIMEFORMAT=took; { time true | cat; } 2>&1", "took\n"),
    ],
)
def test_the_syntax_of_bash_keeps_its_meaning(agent, script, output):
    outcome = run(agent, ["bash", "-c", script])
    assert (outcome.status, outcome.stdout) == ("ok", output)


def test_a_failure_shows_the_command_as_it_was_written_and_accepted_codes_count_for_stages(agent):
    step = Step([["env", "bash", "-e", "-c", "(exit 10) | cat"]])
    failed = agent.run(RunSpec(step))
    assert (failed.command, failed.reason) == (
        "env bash -e -c '(exit 10) | cat'",
        "has a pipeline in which a stage exited with code 10",
    )
    assert agent.run(RunSpec(step, exit_codes=[0, 10])).worked


STAGES = st.recursive(
    st.sampled_from(["cat", "{ cat; false; }", "(cat; exit 3)", "tr a b", "{ cat; echo '|'; }"]),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=3).map(" | ".join),
        inner.map("{{ {}; }}".format),
        inner.map("( {} )".format),
        inner.map("if {}; then echo y; else echo n; fi".format),
        inner.map("case a in a|b) {};; esac".format),
        st.tuples(inner, st.sampled_from(["&&", "||", ";"]), inner).map(
            lambda parts: "{{ {} {} {}; }}".format(*parts)
        ),
    ),
    max_leaves=8,
)


@given(STAGES)
@settings(max_examples=150)
def test_a_script_that_tests_its_pipelines_prints_and_ends_as_under_the_pipefail_of_bash(script):
    def ended(command):
        done = subprocess.run(command, input="a\n", capture_output=True, text=True)
        return done.returncode == 0, done.stdout, done.stderr

    notes = Path("notes").absolute()
    ours = ended(pipelines.guarded(["sh", "-c", f"{{ {script}; }} || exit 1"], notes))
    assert pipelines.take_failures(notes, "") == []
    assert ours == ended(["bash", "-o", "pipefail", "-c", script])


@given(
    st.lists(
        st.sampled_from([*"a|&;()<>'\"`$\\#{} \n", "if ", "fi", "case ", "in ", "<<", "$(", "do "]),
        max_size=14,
    )
)
@settings(max_examples=500)
def test_any_text_is_parsed_or_refused(pieces):
    script = "".join(pieces)
    try:
        found = pipelines_in(script)
    except ShellSyntaxError:
        return
    assert all(0 <= start < end <= len(script) for pipeline in found for start, end in pipeline.stages)
