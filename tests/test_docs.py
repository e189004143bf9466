"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inventory.campaigns.definition import load_campaign
from inventory.hosts.listing import read_hosts
from tests.support import ROOT, perfcamp, require_tools, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("code", examples("toml"))
def test_a_campaign_file_loads(code):
    for name in ("app.c", "corpus/text"):
        write(name, "")
    shutil.copy(ROOT / "tests" / "data" / "models" / "packer.uvl", "model.uvl")
    write("measurements.csv", "level,seconds\n1,2\n")
    assert load_campaign(write("c.toml", code)).space.options


@pytest.mark.parametrize("code", examples("python"))
@pytest.mark.slow
def test_a_python_example_runs(code):
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout


@pytest.mark.parametrize("code", examples("toml hosts"))
def test_a_hosts_file_loads(code):
    hosts = read_hosts(str(write("hosts.toml", code)))
    assert hosts.ssh or hosts.slurm


@pytest.mark.parametrize(("page", "name"), [("README.md", "sort"), ("docs/tutorial.md", "xz")])
@pytest.mark.slow
def test_a_walk_through_runs_as_written(page, name):
    require_tools("shuf", name)
    text, example = (ROOT / page).read_text(), (ROOT / "examples" / f"{name}.toml").read_text()
    assert example in text
    write(f"examples/{name}.toml", example + "max_configurations = 10\n")
    commands = re.findall(
        r"^perfcamp( .*)", "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), re.MULTILINE
    )
    for command in commands:
        perfcamp(*shlex.split(command, comments=True), code=3 * command.startswith(" run"))
    assert "The best configurations" in Path(f"{name}.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
