import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from perfcamp.agents.workspace.work_folder import clean, work_folder
from tests.agents.jobs import run, ship, started, step
from tests.support import ROOT, eventually, sleepers, write


def logged(name="a", script=""):
    return step(f"echo {name} >> {Path('log').absolute()}; echo {name} > product; {script}")


def made():
    return "".join(Path("log").read_text().split())


def campaign(build, files=None, **settings):
    with closing(started(files, **settings)) as agent:
        return run(agent, "cat product", build=build)


def test_a_build_is_made_once_and_a_run_cannot_spoil_it(agent):
    builds = [logged(name, "ln -s $PWD/product link") for name in "abab"]
    outputs = [run(agent, "cat product; echo spoilt > link; rm product", build=one).stdout for one in builds]
    assert (outputs, made()) == (["a\n", "b\n", "a\n", "b\n"], "ab")


def test_a_build_that_was_written_to_by_its_own_path_is_made_again(agent):
    build = logged(script="echo $PWD > home")
    assert [run(agent, "cat product; echo x >> $(cat home)/product", build=build).stdout for _ in "12"] == [
        "a\n"
    ] * 2


def test_a_build_that_fails_or_hangs_is_not_tried_again_until_the_next_campaign(agent):
    for build in [logged("x", "false"), replace(logged("y", "sleep 100"), timeout=0.5)] * 2:
        assert run(agent, "true", build=build).status == "build-failed"
    campaign(logged("x", "false"))
    assert made() == "xyx"


def test_a_later_campaign_builds_nothing():
    assert [campaign(logged(), {"app.c": "one"}).stdout for _ in "12"] == ["a\n"] * 2
    assert made() == "a"


@pytest.mark.parametrize(
    "change", ["source", "compiler", "hidden compiler", "variable", "outside file", "off"]
)
def test_a_change_builds_again(change, monkeypatch):
    for tool in ("bin/mycc", "bin/othercc"):
        write(tool, "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    outside = write("include/app.h", "one").absolute()
    build, files = logged(script=f"mycc -I{outside.parent}; sh make.sh"), {"make.sh": "othercc $LEVEL"}
    for _ in "12":
        campaign(build, files)
    assert made() == "a"
    changed = {"compiler": "bin/mycc", "hidden compiler": "bin/othercc", "outside file": outside}
    write(changed.get(change, "unrelated"), "#!/bin/sh\n# newer\n")
    monkeypatch.setenv("LEVEL" if change == "variable" else "UNRELATED", "2")
    campaign(
        build, files | {"app.c": "new"} if change == "source" else files, cache_bytes=(change != "off") << 30
    )
    assert made() == "aa"


def test_the_builds_used_longest_ago_make_room():
    with closing(started(cache_bytes=250)) as agent:
        for name in "abacab":
            build = logged(name, "head -c 98 /dev/zero > ballast")
            assert run(agent, "cat product", build=build).stdout == f"{name}\n"
    assert made() == "abcb"


def test_campaigns_at_once_share_one_build():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(campaign, [logged(script="sleep 0.5; echo whole >> product")] * 4))
    assert ([one.stdout for one in results], made()) == (["a\nwhole\n"] * 4, "a")


def test_a_build_that_was_killed_is_not_used():
    hold = write("hold", "").absolute()
    build = logged(script="[ -e $HOLD ] && sleep 100; echo whole >> product")
    code = f"from tests.agents.jobs import *; run(started(), 'true', build={build!r})"
    env = {**os.environ, "HOLD": str(hold)}
    with subprocess.Popen([sys.executable, "-c", code], env={**env, "PYTHONPATH": str(ROOT)}) as process:
        assert eventually(sleepers)
        process.kill()
    assert eventually(lambda: not sleepers())
    hold.unlink()
    assert (campaign(build, env=env).stdout, made()) == ("a\nwhole\n", "aa")


def test_files_are_sent_once_by_content_and_again_if_damaged():
    def sent(files):
        with closing(started()) as agent:
            return len(ship(agent, files))

    assert [sent({"a": "one"}), sent({"b": "one", "c": "two"}), sent({"c": "two"})] == [1, 1, 0]
    for path in Path(work_folder(None, os.environ), "files").iterdir():
        path.write_text("damaged")
    assert sent({"c": "two"}) == 1


def test_cleaning_waits_for_campaigns_and_spares_the_users_files():
    own, work = write("work/data/results", "mine").absolute(), work_folder(os.path.abspath("work"), {})
    with closing(started({"a": "one"}, workdir=os.path.abspath("work"))) as agent:
        run(agent, "true", build=logged(script="mkdir kept; touch kept/x; chmod 500 kept"))
        assert clean(work) == (work, None)
    assert clean(work)[1] > 0
    assert list(Path("work").absolute().rglob("*")) == [own.parent, own]
