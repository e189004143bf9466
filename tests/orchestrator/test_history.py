"""Histories in which the commits are real, and the test itself measures."""

import random
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

import perfcamp as api
from benchmarks.history import Planted, noisy, repository, searched
from benchmarks.repositories import commit, commit_many, git
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.report.files import write_comparison
from tests.support import answer, perfcamp, require_tools, table

REPO = Path("repo")
FILE, FOLDER = REPO / "c.toml", REPO / "c.perfcamp"
SYSTEM = "[system]\nfiles = ['step']\nrun = 'true {*}'\n"
SAMPLED = "[options]\n" + "".join(f"{name} = [false, true]\n" for name in "abcdefghi") + SYSTEM
SMALL = "[options]\na = [false, true]\nb = [false, true]\n" + SYSTEM
PLAIN = SYSTEM.replace(" {*}", "")


@pytest.fixture(autouse=True)
def _has_git():
    require_tools("git")


def step(at, factor, **switches):
    return Planted(at, at, factor, switches)


def measuring(*changes, noise=0.02):
    return noisy(changes, random.Random(0), noise)


def search(campaign, commits, measure, **more):
    hashes = repository(REPO, commits, campaign)
    return searched(FILE, f"{hashes[0]}..HEAD", measure, **more)


def named(timeline):
    return [(*change.numbers, change.where, change.is_worse) for change in timeline.changes]


@pytest.mark.slow
def test_changes_that_overlap_in_one_stretch_are_each_named_with_their_commit():
    changes = step(42, 1.3, a=True), step(45, 1.4, a=True, c=False), step(77, 0.7, b=True)
    status, found = search(SAMPLED, 100, measuring(*changes))
    assert named(found) == [(41, 42, "a", True), (44, 45, "a and not c", True), (76, 77, "b", False)]
    assert [change.change for change in found.changes] == pytest.approx([0.3, 0.4, -0.3], abs=0.05)
    assert (status.state, status.runs <= 2000, len(found.measured) <= 25) == ("regressed", True, True)
    first = answer("status", FOLDER)["changes"][0]
    assert (first["commit"], first["since"]) == tuple(git(REPO, "rev-parse", "HEAD~58", "HEAD~59").split())
    assert (first["subject"], first["author"], first["share"]) == ("Change 42", "perfcamp", 0.5)
    (curve,) = [curve for curve in found.curves if curve.where == "b"]
    levels = {number: 1 + change for number, change, _, _ in curve.points}
    assert levels[77] / levels[76] == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize("campaign", [PLAIN, SMALL], ids=["no options", "two"])
def test_a_regression_that_was_mended_still_counts(campaign):
    status, found = search(campaign, 40, measuring(step(13, 1.3), step(17, 1 / 1.3)))
    assert (status.state, named(found)) == ("regressed", [(12, 13, "true", True), (16, 17, "true", False)])


@pytest.mark.parametrize(
    "campaign", [PLAIN, pytest.param(SAMPLED, marks=pytest.mark.slow)], ids=["no options", "nine"]
)
def test_creep_is_one_range_even_if_no_stretch_shows_it(campaign):
    creep = Planted(11, 25, 1.02, {"a": True} if campaign == SAMPLED else {})
    status, found = search(campaign, 35, measuring(creep, noise=0.01))
    (change,) = found.changes
    assert (status.state, change.is_gradual, change.where) == (
        "regressed",
        True,
        "a" if creep.switches else "true",
    )
    assert 8 <= change.numbers[0] <= 15
    assert 21 <= change.numbers[1] <= 28
    assert "gradually over" in perfcamp("status", FOLDER).stdout


def test_no_change_is_clean_and_says_what_may_have_been_missed():
    status, found = search(SMALL, 50, measuring())
    assert (status.state, found.changes, len(found.measured)) == ("clean", [], 11)
    said = perfcamp("status", FOLDER).stdout
    assert "Ruled out with 95% confidence" in said
    assert "undone within 4 commits" in said


@pytest.mark.parametrize("campaign", [PLAIN, SMALL], ids=["no options", "two"])
@pytest.mark.parametrize(("broken", "since"), [({20, 25, 26}, 22), ({21, 22}, 20), (set(range(10, 23)), 9)])
def test_commits_that_do_not_work_are_skipped_and_widen_a_change_beside_them(campaign, broken, since):
    measure = measuring(step(23, 1.5))
    _, found = search(campaign, 50, lambda values, at: None if at in broken else measure(values, at))
    assert named(found) == [(since, 23, "true", True)]
    assert found.skipped


def test_a_last_commit_that_does_not_work_leaves_it_undecided():
    status, found = search(SMALL, 12, lambda values, at: None if at == 12 else 1)
    assert (status.state, found.changes, found.unsettled[0]["why"]) == (
        "undecided",
        [],
        "the commits at the end do not work",
    )


def test_a_region_that_begins_to_fail_is_a_change():
    status, found = search(SMALL, 30, lambda values, at: None if at >= 14 and values["a"] else 1)
    assert (status.state, {(tuple(change.numbers), change.metric) for change in found.changes}) == (
        "regressed",
        {((13, 14), None)},
    )
    assert {change.example["a"] for change in found.changes} == {True}


def test_if_nothing_works_it_has_failed():
    status, _ = search(SMALL, 12, lambda values, at: None)
    assert (status.state, status.runs <= 300) == ("failed", True)


def test_options_come_and_go_and_an_invalid_campaign_is_skipped():
    changes = [{"step": str(number)} for number in range(41)]
    changes[0]["c.toml"] = SMALL
    changes[11]["c.toml"] = "no TOML"
    changes[12]["c.toml"] = SMALL.replace("b = ", "c = ")
    hashes = commit_many(REPO, changes)
    _, found = searched(FILE, f"{hashes[0]}..", lambda values, at: 1 + (at >= 14 and values["c"]))
    assert named(found) == [(13, 14, "c", True)]
    assert [row["commit"] for row in found.skipped] == [hashes[11]]
    assert {"a", "b", "c", "_version"} <= table("export", FOLDER)[0].keys()


def test_only_first_parents_count_and_a_commit_that_ships_nothing_new_costs_nothing():
    first = commit(REPO, {"c.toml": PLAIN, "step": "0", ".gitignore": "*.perfcamp"})
    git(REPO, "switch", "-c", "side")
    for number in (1, 2):
        commit(REPO, {"step": str(number)})
    git(REPO, "switch", "main")
    commits = [commit(REPO, {"notes.md": str(number)}) for number in range(3)]
    git(REPO, "merge", "--no-ff", "side", "-m", "Merge the side")
    commit(REPO, {"notes.md": ""})
    seen = set()
    _, found = searched(FILE, f"{first}..HEAD", lambda _, at: seen.add(at) or 1 + at)
    (change,) = found.changes
    assert (seen, change.subject, change.since, change.commits) == ({0, 2}, "Merge the side", commits[-1], 1)


def test_a_revert_is_found_though_both_sides_of_it_are_one_version():
    hashes = commit_many(REPO, [{"c.toml": PLAIN, "step": "0"}, *({"step": own} for own in "1213")])
    _, found = searched(FILE, f"{hashes[0]}..", lambda _, at: 2 if at == 2 else 1)
    assert named(found) == [(1, 2, "true", True), (2, 3, "true", False)]


def test_another_night_measures_only_what_is_new_even_on_a_slower_machine_and_after_a_rebase():
    hashes, measure = repository(REPO, 35, SMALL), measuring(step(7, 1.5, a=True))
    before, _ = searched(FILE, f"{hashes[0]}..{hashes[30]}", measure)
    git(REPO, "rebase", "--force-rebase", "--reset-author-date", hashes[0])
    seen = set()
    status, found = searched(
        FILE, f"{hashes[0]}..", lambda values, at: seen.add(at) or 2 * measure(values, at)
    )
    assert (seen, status.runs - before.runs) == ({30, 35}, found.new_runs)
    assert (status.state, named(found), found.new_runs <= 40) == ("regressed", [(6, 7, "a", True)], True)
    assert found.changes[0].commit == git(REPO, "rev-parse", "HEAD~28") != hashes[7]
    for accept in ("HEAD~28", "earlier"):
        again, found = searched(FILE, f"{hashes[0]}..", measure, accept=[accept])
        assert (again.state, again.runs, found.changes[0].is_accepted) == ("clean", status.runs, True)
    commit(REPO, {"step": "36", ".gitignore": "*.perfcamp"})
    status, found = searched(
        FILE, f"{hashes[0]}..", lambda values, at: (1 + (at == 36)) * measure(values, at), accept=["earlier"]
    )
    assert (status.state, [change.is_accepted for change in found.changes]) == ("regressed", [True, False])


def test_a_limit_leaves_it_undecided_and_an_interruption_loses_nothing():
    hashes, measure, made = repository(REPO, 30, SMALL), measuring(step(14, 1.5)), []
    status, found = searched(FILE, f"{hashes[0]}..", measure, question=Question(max_runs=30))
    assert (status.state, status.limit, status.runs <= 30, bool(found.unsettled)) == (
        "undecided",
        "max_runs",
        True,
        True,
    )

    def interrupting(values, at):
        made.append(at)
        if len(made) % 37 == 0:
            raise KeyboardInterrupt
        return measure(values, at)

    for _ in range(100):
        with suppress(KeyboardInterrupt):
            last, found = searched(FILE, f"{hashes[0]}..", interrupting)
            break
    assert (named(found), last.runs) == ([(13, 14, "true", True)], status.runs + len(made) - len(made) // 37)


def test_a_subject_stays_text_in_every_output():
    subject, first = "<b>@team</b> `x` [y](z)", commit(REPO, {"c.toml": PLAIN, "step": "0"})
    commit(REPO, {"step": "1"}, subject)
    searched(FILE, f"{first}..", lambda _, at: 1 + at)
    write_comparison(FOLDER, {"--markdown": Path("s.md"), "--junit": Path("j.xml"), "--html": Path("r.html")})
    assert f"`` {subject} ``" in Path("s.md").read_text()
    assert subject in ElementTree.parse("j.xml").find("*/*/failure").text
    assert "&lt;b&gt;@team" in Path("r.html").read_text()
    result = api.load_history(FOLDER)
    assert (result.verdict, list(result.changes.subject), len(result.commits)) == ("regressed", [subject], 2)
    assert list(result.plots()) == ["timeline-1"]
    assert "holds a history" in perfcamp("compare", FILE, FILE, "--dir", FOLDER, code=2).stderr


@pytest.mark.parametrize(
    ("commits", "message"),
    [
        ("HEAD", "Write OLD..NEW"),
        ("HEAD~1...HEAD", "Write OLD..NEW"),
        ("HEAD..HEAD~1", "older commit first"),
        ("v9..", "no revision 'v9'"),
    ],
)
def test_a_bad_range_is_refused_before_a_folder_is_made(commits, message):
    repository(REPO, 2, PLAIN)
    assert message in perfcamp("history", FILE, commits, "--markdown", "s.md", code=2).stderr
    assert (message in Path("s.md").read_text(), list(Path().glob("*.perfcamp"))) == (True, [])
