import math
import shutil

import pytest

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.learners.sampling.plan import sample
from perfcamp.orchestrator.model import Model
from tests.orchestrator.campaigns import FOLDER, cost, finish, noisy, start, stored
from tests.support import answer, perfcamp, table, write


def wavy(configuration):
    return cost(configuration) * (1.3 + math.sin(configuration["n"] / (3 + 2 * configuration["a"])))


def elsewhere(measure, count=120):
    start().close()
    rows = sample(load_space("c.toml"), n=count, seed=7)
    lines = (f"{one['n']},{one['a']},{one['c']},{measure(one)}" for one in rows)
    return write("old.csv", "\n".join(["n,a,c,seconds", *lines])), rows


@pytest.mark.slow
def test_imports_teach_the_model_on_any_scale_and_are_no_measurements():
    path, rows = elsewhere(lambda one: 3 * wavy(one))
    assert answer("import", FOLDER, path) == {"imported": 120, "already_imported": 0, "rejected": []}
    assert answer("import", FOLDER, path) == {"imported": 0, "already_imported": 120, "rejected": []}
    status, asked = finish(start(), wavy)
    assert (status.state, status.imported) == ("met", sum(one not in asked for one in rows))
    assert 29 <= status.measured < finish(start(directory="alone"), wavy)[0].measured
    assert "old.csv has a weight of 1.00 for time" in status.notes[-1]
    assert Model.load(FOLDER).predict(rows) == pytest.approx([wavy(one) for one in rows], rel=0.02)
    assert len(table("export", FOLDER)) == len(Model.load(FOLDER).measured) == status.measured
    assert sum(row["purpose"] == "import" for row in table("export", FOLDER, "--runs")) == 120


def test_a_table_that_disagrees_has_no_weight():
    perfcamp("import", FOLDER, elsewhere(noisy)[0])
    status, _ = finish(start())
    assert (status.state, status.weights) == ("met", {"old.csv": {"time": pytest.approx(0, abs=0.05)}})
    assert (
        answer("import", FOLDER, write("new.csv", "n,a,c,time\n9,0,x,10"), "--campaign", "c.toml")["imported"]
        == 1
    )
    assert answer("status", FOLDER)["state"] == "met"


@pytest.mark.slow
def test_importing_the_whole_space_still_needs_an_audit():
    perfcamp("import", FOLDER, elsewhere(wavy, 198)[0])
    status, _ = finish(start(), wavy)
    assert (status.state, status.audited >= 12) == ("met", True)


def test_rejected_rows_are_listed_and_the_rest_is_kept():
    start().close()
    rows = [
        "5;yes;x;1,5;ok",
        "99;no;x;1;ok",
        "1;yes;x;1;ok",
        "5;maybe;x;1;ok",
        "6;no;q;1;ok",
        "7;no;x;slow;ok",
        "8;no;x;;timeout",
        ";no;x;1;ok",
        "5;yes;x;2,5;ok",
    ]
    found = answer("import", FOLDER, write("old.csv", "\n".join(["n;a;c;time;status", *rows])))
    reasons = [
        "'99' is not",
        "breaks the constraint",
        "'maybe' is not",
        "'q' is not",
        "no number",
        "timeout",
        "no value",
    ]
    assert [one["line"] for one in found["rejected"]] == list(range(3, 10))
    assert all(part in one["reason"] for part, one in zip(reasons, found["rejected"], strict=True))
    assert [(one.options["n"], one.metrics) for one in stored("imported")] == [(5, {"time": 2.0})]


def test_it_can_come_before_the_first_run():
    path, _ = elsewhere(cost, 20)
    assert "--campaign" in perfcamp("import", "new", path, code=2).stderr
    assert answer("import", "new", path, "--campaign", "c.toml")["imported"] == 20
    shutil.copy("c.toml", "d.toml")
    assert (
        answer("import", "d.perfcamp", path)["imported"] == answer("status", "d.perfcamp")["imported"] == 20
    )


def test_an_unclear_metric_and_a_running_campaign_are_refused():
    path = write("old.csv", "n,a,c,wall,user\n5,1,x,2,1")
    with start():
        assert "--metric" in perfcamp("import", FOLDER, path, code=2).stderr
        assert "already running" in perfcamp("import", FOLDER, path, "--metric", "user", code=2).stderr
    assert "not read: wall" in perfcamp("import", FOLDER, path, "--metric", "user").stderr
    assert stored("imported")[0].metrics == {"time": 1}
