"""A stop rule takes one file, and one line that registers it."""

from pathlib import Path

import pytest

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.aims.model import STOP_RULES
from tests.orchestrator.campaigns import FOLDER, finish, start
from tests.support import answer, perfcamp, write

RULE = '''
from perfcamp.orchestrator.aims.description import Description
from perfcamp.orchestrator.aims.rounds.goal import Goal


class TwiceGoal(Goal):
    """Ends when twice the validation error meets the target."""

    description = Description(has_target=True)

    def error(self, snapshot, assessment):
        return assessment.validation_error and 2 * assessment.validation_error
'''


def test_a_new_rule_runs_resumes_and_is_reported(monkeypatch):
    monkeypatch.syspath_prepend(write("twice.py", RULE).absolute().parent)
    monkeypatch.setitem(STOP_RULES, "twice", "twice:TwiceGoal")
    learn = "learner = 'cart'\nsampling = 'random'"
    assert finish(start("rule = 'twice'\nmax_configurations = 6", learn=learn))[0].state == "budget"
    status, _ = finish(start("rule = 'twice'\nerror = 0.2", learn=learn))
    assert (status.state, status.rule, status.error <= 0.1) == ("met", "twice", True)
    assert "its error meets the target" in perfcamp("status", FOLDER).stdout
    assert "meets the target of 20%" in Path(answer("report", FOLDER)["report"]).read_text()


@pytest.mark.parametrize("learn", ["", "mode = 'search'"])
def test_an_unknown_rule_is_refused_with_its_place_before_anything_starts(learn):
    with pytest.raises(InputError, match=r"(?s)c\.toml, line \d+, stop\.rule.*Did you mean 'budget'"):
        start("rule = 'bugdet'", learn=learn)
    assert not FOLDER.exists()
    write("c.toml", "[options]\nn = [1]\n[system]\nrun = 'true {n}'\n[stop]\nrule = 'search'")
    assert "stop.rule" in perfcamp("check", "c.toml", code=2).stderr
