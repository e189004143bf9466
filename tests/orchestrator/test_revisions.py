"""Each side of `compare --revisions` runs its own revision, or the comparison is refused."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.repositories import commit, git
from tests.support import answer, perfcamp, require_tools, write

REPO = Path("repo")
COMPARE = ("compare", "repo/c.toml", "--revisions", "HEAD~", "HEAD")


@pytest.fixture(autouse=True)
def _plain_git(monkeypatch):
    require_tools("git")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


def campaign(files, run, rest="", measure=""):
    system = f"[system]\nfiles = {list(files)}\nrun = '{run}'\n{rest}\n[measure]\n{measure}\n"
    return {"c.toml": system + "[metrics.cost]\npattern = 'cost (\\d+)'\n[learn]\nmetric = 'cost'\n"}


def script(cost):
    return f"#!/bin/sh\necho cost {cost}\n"


def costs(*arguments, code=4):
    (row,) = answer(*(arguments or COMPARE), code=code)["table"]
    return row["old"], row["new"]


def refusal(*arguments):
    return perfcamp(*(arguments or COMPARE), code=2).stderr


def python_project(files, rest="", measure=""):
    bench = "import library.core\nprint('cost', library.core.COST)"
    sources = {"bench.py": bench, "src/library/__init__.py": "", "src/library/core.py": "COST = 10"}
    commit(
        REPO, {**sources, ".gitignore": "__pycache__", **campaign(files, "python3 bench.py", rest, measure)}
    )
    commit(REPO, {"src/library/core.py": "COST = 30"})


def environment(monkeypatch):
    """An active virtual environment. Returns the folder that it imports from."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    monkeypatch.setenv("PATH", f"{Path('env/bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return next(Path("env").glob("lib/*/site-packages"))


@pytest.mark.parametrize("files", [["src", "bench.py"], ["bench.py"]])
@pytest.mark.parametrize("install", ["editable", "editable with bytecode", "copy"])
@pytest.mark.slow
def test_a_python_project_that_is_installed_once_is_refused(monkeypatch, files, install):
    python_project(files)
    site = environment(monkeypatch)
    if install == "copy":
        subprocess.run(["cp", "-r", REPO / "src/library", site], check=True)
    else:
        write(site / "library.pth", str((REPO / "src").absolute()))
    if install.endswith("bytecode"):
        subprocess.run(["python3", "-c", "import library.core"], check=True)
    said = refusal()
    assert "library/core.py" in said
    assert "pip install --no-deps --target site" in said


@pytest.mark.slow
def test_each_revision_that_installs_itself_is_measured_beside_an_editable_install(monkeypatch):
    python_project(["src", "bench.py"], "build = 'cp -r src site'\nenv = { PYTHONPATH = 'site' }")
    write(environment(monkeypatch) / "library.pth", str((REPO / "src").absolute()))
    assert costs() == (10, 30)


@pytest.mark.slow
def test_a_file_that_is_opened_once_by_something_else_is_no_reason_to_refuse():
    once = Path("once").absolute()
    editor = f"[ -e {once} ] || {{ touch {once}; cat {REPO.absolute()}/ap?.sh; }} >/dev/null\n"
    commit(REPO, {"app.sh": editor + script(10), **campaign(["app.sh"], "sh app.sh")})
    commit(REPO, {"app.sh": editor + script(30)})
    assert costs() == (10, 30)


@pytest.mark.parametrize("place", ["repo", "bin"])
@pytest.mark.slow
def test_a_program_on_the_path_is_refused_for_each_new_commit(monkeypatch, place):
    monkeypatch.setenv("PATH", f"{Path(place).absolute()}:{os.environ['PATH']}")
    commit(REPO, {"tool": script(10), **campaign([], "tool")})
    for cost in (30, 50):
        commit(REPO, {"tool": script(cost)})
        write(f"{place}/tool", script(cost)).chmod(0o755)
        assert f"{place}/tool, which is" in refusal()


@pytest.mark.parametrize("step", ["build", "setup"])
@pytest.mark.slow
def test_a_step_that_copies_from_the_work_tree_is_refused_every_time(step):
    copying = f"{step} = 'cp {REPO.absolute()}/app.sh {'built' if step == 'build' else '{_data}'}'"
    commit(REPO, {"app.sh": script(10), **campaign(["app.sh"], "sh app.sh", copying)})
    commit(REPO, {"app.sh": script(30)})
    assert "which is in the work tree" in refusal()
    assert "which is in the work tree" in refusal()


@pytest.mark.parametrize(
    ("files", "ignored", "product"),
    [
        (["app", "app.in"], "app", "app"),
        (["app", "app.in"], "", "app"),
        (["."], "version.sh", "version.sh"),
    ],
)
def test_a_product_of_the_work_tree_is_refused_without_a_build(files, ignored, product):
    commit(REPO, {"app.in": script(10), ".gitignore": ignored, **campaign(files, "./app")})
    commit(REPO, {"app.in": script(30)})
    write(REPO / product, script(30)).chmod(0o755)
    assert f"{product}: is a product of the work tree" in refusal()


@pytest.mark.slow
def test_with_a_build_products_are_left_out_and_ignored_data_goes_to_both():
    app = "#!/bin/sh\necho cost $(($(cat data/* | wc -l) * {}))\n"
    sources = {"src/app.in": app.format(1), "data/a": "1\n", ".gitignore": "src/app\ndata/b"}
    commit(REPO, sources | campaign(["src", "data"], "src/app", "build = 'cp -n src/app.in src/app'"))
    commit(REPO, {"src/app.in": app.format(3)})
    write(REPO / "src/app", app.format(3)).chmod(0o755)
    write(REPO / "data/b", "2\n")
    found = answer(*COMPARE, code=4)
    assert [(row["old"], row["new"]) for row in found["table"]] == [(2, 6)]
    assert ["data/b is not in git" in note or "src/app" in note for note in found["notes"]].count(True) == 2


@pytest.mark.slow
def test_a_revision_that_fails_for_lack_of_an_uncommitted_file_names_it():
    commit(REPO, {"src/app.sh": ". src/extra.sh; echo cost 10", **campaign(["src"], "sh src/app.sh")})
    commit(REPO, {"src/app.sh": ". src/extra.sh; echo cost 30"})
    write(REPO / "src/extra.sh", "")
    assert "lacks what only the work tree has: src/extra.sh" in refusal()


@pytest.mark.parametrize("changed", ["README.md", pytest.param("other.py", marks=pytest.mark.slow)])
def test_revisions_that_ship_the_same_files_pass_at_once(changed):
    commit(REPO, {"app.sh": script(10), **campaign(["app.sh"], "sh app.sh")})
    commit(REPO, {changed: "print()"})
    found = answer(*COMPARE, "--markdown", "s.md", "--junit", "j.xml", "--html", "r.html")
    assert (found["verdict"], found["runs"]) == ("clean", 0)
    assert "the revisions ship the same files" in Path("s.md").read_text()


@pytest.mark.slow
def test_a_program_that_loses_its_right_to_run_is_not_the_same():
    commit(REPO, {"app": script(10), "go.sh": "./app", **campaign(["app", "go.sh"], "sh go.sh")})
    (REPO / "app").chmod(0o644)
    commit(REPO, {})
    assert answer(*COMPARE, code=4)["failing"]


@pytest.mark.slow
def test_the_variables_of_a_git_hook_mislead_neither_the_checkout_nor_the_build(monkeypatch):
    build = (
        "shell = true\nbuild = 'git describe --tags --dirty > version && git log -1 --format=%s >> version'"
    )
    app = "echo cost $(tr -dc 0-9 < version)"
    files = {"app.sh": app, **campaign(["app.sh"], "sh app.sh", build)}
    commit(REPO, {f"bench/{name}": text for name, text in files.items()} | {"other": ""}, "First: 1", "v1")
    commit(REPO, {"bench/app.sh": f"{app} # again"}, "Then: 2", "v3")
    assert "cost 32" in perfcamp("try", "repo/bench/c.toml").stdout
    monkeypatch.setenv("GIT_DIR", str((REPO / ".git").absolute()))
    monkeypatch.setenv("GIT_INDEX_FILE", str((REPO / ".git/index").absolute()))
    assert costs("compare", "repo/bench/c.toml", *COMPARE[2:]) == (11, 32)


def test_a_submodule_that_is_missing_is_named_unless_it_is_not_needed():
    commit(Path("library"), {"cost.sh": script(10)})
    commit(REPO, {"app.sh": script(10), **campaign(["app.sh"], "sh app.sh")})
    git(REPO, "submodule", "add", os.path.abspath("library"), "vendor")
    commit(REPO, {})
    git(REPO, "submodule", "deinit", "vendor")
    commit(REPO, {"README.md": ""})
    assert answer(*COMPARE)["verdict"] == "clean"
    commit(REPO, campaign(["app.sh", "vendor"], "sh app.sh"))
    assert "needs the submodule vendor, which is not checked out" in refusal()


@pytest.mark.slow
def test_a_file_in_lfs_is_the_file_on_both_sides_or_a_refusal():
    require_tools("git-lfs")
    commit(REPO, {"app.sh": "echo cost $(wc -c < in.bin)", **campaign(["app.sh", "in.bin"], "sh app.sh")})
    git(REPO, "lfs", "install", "--local")
    commit(REPO, {".gitattributes": "*.bin filter=lfs -text\n", "in.bin": "x" * 5000})
    git(REPO, "rm", "--cached", "in.bin")
    commit(REPO, {".gitattributes": "", "in.bin": "y" * 5000})
    assert costs(code=0) == (5000, 5000)
    git(REPO, "lfs", "uninstall", "--local")
    git(REPO, "config", "filter.lfs.process", "")
    git(REPO, "config", "filter.lfs.smudge", "cat")
    git(REPO, "config", "filter.lfs.required", "false")
    assert "only a Git LFS pointer for in.bin" in refusal()


@pytest.mark.slow
def test_links_lead_to_each_revisions_file_or_out_of_the_repository():
    write("big.txt", "1\n2\n")
    (REPO / "data").mkdir(parents=True)
    (REPO / "data/outside").symlink_to("../../big.txt")
    (REPO / "data/inside").symlink_to("../lib")
    (REPO / "data/circle").symlink_to("circle")
    app = "echo cost $(($(wc -l < data/outside) * $(cat data/inside/k)))"
    commit(REPO, {"app.sh": app, "lib/k": "5", **campaign(["*.sh", "data"], "sh app.sh")})
    commit(REPO, {"lib/k": "15"})
    assert costs() == (10, 30)


def test_an_absolute_link_into_the_work_tree_is_refused():
    REPO.mkdir()
    (REPO / "app.sh").symlink_to((REPO / "real.sh").absolute())
    commit(REPO, {"real.sh": script(10), **campaign(["app.sh"], "sh app.sh")})
    commit(REPO, {"real.sh": script(30)})
    assert "is the work tree's real.sh in every revision" in refusal()


@pytest.mark.slow
def test_a_sparse_partial_clone_fetches_only_the_listed_files():
    origin = Path("origin")
    commit(
        origin,
        {
            "lib/app.sh": script(10),
            "huge/data": "old",
            **campaign(["lib/**/*.sh"], "sh lib/app.sh", "build = 'git describe --always'"),
        },
    )
    commit(origin, {"lib/app.sh": script(30), "huge/data": "new"})
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(Path(), "clone", "--filter=blob:none", "--sparse", origin.absolute().as_uri(), "repo")
    git(REPO, "sparse-checkout", "set", "--cone", "--sparse-index")
    assert costs() == (10, 30)
    assert git(REPO, "rev-list", "--objects", "--all", "--missing=print").count("?") == 2
