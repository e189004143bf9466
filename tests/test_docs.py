"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.testbed import SSHD, Testbed
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.hosts.listing import read_hosts
from tests.support import ROOT, answer, perfcamp, require_tools, write

SAME = "The two versions have the same options, commands and shipped files."
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(language):
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("code", examples("toml"))
def test_a_campaign_file_loads(code):
    programs = ("app.c", "checksum.c", "corpus/text", "go.mod", "a.go")
    for name in (*programs, "pyproject.toml", "README.md", "src/a", "benchmarks/a"):
        write(name, "")
    shutil.copy(ROOT / "tests" / "data" / "models" / "packer.uvl", "model.uvl")
    write("measurements.csv", "level,seconds\n1,2\n")
    definition = load_campaign(write("c.toml", code))
    assert definition.space.options or definition.program


@pytest.mark.parametrize("code", examples("python"))
@pytest.mark.slow
def test_a_python_example_runs(code):
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout


@pytest.mark.parametrize("code", examples("toml hosts"))
def test_a_hosts_file_loads(code):
    hosts = read_hosts(str(write("hosts.toml", code)))
    assert hosts.ssh or hosts.jobs


def shell_lines(page):
    return "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def follow(page, example, flags=()):
    """Runs a page's commands, with its campaign cut down to ten configurations."""
    shutil.copytree(ROOT / "examples", "examples")
    path = Path("examples", example)
    path.write_text(re.sub("max_configurations.*", "", path.read_text()) + "max_configurations = 10\n")
    for command in re.findall(r"^perfcamp( .*)", shell_lines(page), re.MULTILINE):
        done = perfcamp(*shlex.split(command, comments=True), *flags * ("--hosts" in command), code=None)
        assert done.returncode in (0, 3 * command.startswith(" run")), done.stderr


@pytest.mark.parametrize(
    ("page", "example"),
    [
        ("README.md", "sort.toml"),
        ("docs/guides/model.md", "xz.toml"),
        ("docs/guides/tune.md", "checksum/flags.toml"),
    ],
)
@pytest.mark.slow
def test_a_guide_runs_as_written(page, example):
    require_tools("shuf", "xz", "cc")
    assert (ROOT / "examples" / example).read_text() in (ROOT / page).read_text()
    follow(page, example)
    assert "How far to trust this" in Path(f"{Path(example).stem}.html").read_text()


@pytest.mark.slow
def test_the_guide_to_clusters_runs_as_written(tmp_path):
    require_tools("shuf", SSHD)
    with Testbed(tmp_path / "bed") as bed:
        bed.add("node1")
        bed.add("node2")
        follow("docs/guides/cluster.md", "sort.toml", ("--ssh-config", bed.config))
    status = answer("status", "sort.perfcamp")
    assert (set(status["hosts"]), status["host_flags"][0]) == ({"node1", "node2"}, "--hosts=node1,node2")


def in_trial(page, monkeypatch):
    """Makes a guide's repository, and gives its command a few runs, since a verdict needs a quiet machine."""
    require_tools("git", "cc")
    shutil.copytree(ROOT / "examples", "examples")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.org")
    preparing, command, *_ = shell_lines(page).split("\nperfcamp ")
    subprocess.run(["sh", "-ec", preparing], check=True)
    monkeypatch.chdir("trial")
    return answer(*command.split(), "--max-runs", 13, code=3)


@pytest.mark.slow
def test_the_guide_to_histories_runs_as_written(monkeypatch):
    found = in_trial("docs/guides/history.md", monkeypatch)
    assert (found["total"], found["commits"], found["skipped"]) == (12, 13, [])
    assert "Timeline" in Path("history.html").read_text()


@pytest.mark.slow
def test_the_guide_to_ci_runs_as_written(monkeypatch):
    found = in_trial("docs/guides/ci.md", monkeypatch)
    assert (found["runs"], found["failing"], found["notes"].count(SAME)) == (12, [], 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
