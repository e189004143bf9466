import subprocess
import sys

from tests.support import ROOT


def test_the_agent_runs_on_a_bare_python():
    """And outside the package `perfcamp`, as a host loads it."""
    code = "import sys, agents.tasks; print(*{name.split('.')[0] for name in sys.modules})"
    done = subprocess.run(
        [sys.executable, "-S", "-c", code], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert set(done.stdout.split()) - sys.stdlib_module_names <= {"agents", "__main__", "__mp_main__"}
