"""The quick tests on the newest Python, and on the lowest versions that pyproject.toml allows. It needs uv.

python -m benchmarks.platforms [PYTHON]. By default uv looks for an installed Python 3.14.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_table

ROOT = Path(__file__).parent.parent
UV = [sys.executable, "-m", "uv", "--quiet", "--no-python-downloads"]


def quick_tests(python: str, resolution: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        own = f"{folder}/bin/python"
        subprocess.run([*UV, "venv", "--python", python, folder], check=True)
        flags = ["--python", own, "--only-binary", ":all:", "--resolution", resolution, "--compile-bytecode"]
        subprocess.run(
            [*UV, "pip", "install", *flags, "-r", "pyproject.toml", "--extra", "test"], cwd=ROOT, check=True
        )
        subprocess.run(
            [*UV, "pip", "install", "--python", own, "--no-deps", "--editable", "."], cwd=ROOT, check=True
        )
        tests = [own, "-m", "pytest", "-q", "-n2", "--dist=worksteal", "-m", "not slow", "--tb=short", "-rf"]
        done = subprocess.run(tests, cwd=ROOT, capture_output=True, text=True)
        print(done.stdout * bool(done.returncode), file=sys.stderr)
        version = subprocess.run([own, "--version"], capture_output=True, text=True).stdout.strip()
    return [version, resolution, done.stdout.strip().rpartition("\n")[2]]


def main() -> None:
    cases = [([*sys.argv[1:], "3.14"][0], "highest"), (sys.executable, "lowest-direct")]
    print_table(["Python", "Versions", "Quick tests"], (quick_tests(*case) for case in cases))


if __name__ == "__main__":
    main()
