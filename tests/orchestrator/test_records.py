import json
import pickle

import pytest

from perfcamp.orchestrator.records import HostState, Purpose, Role, RunStatus, State

RELEASED = {
    State: "running interrupted met exhausted found noisy budget failed",
    Purpose: "measure remeasure warmup reference confirm import",
    Role: "uniform chosen",
    HostState: "starting ready down refused set-aside absent",
    RunStatus: "ok failed build-failed timeout out-of-memory wrong-output lost",
}


@pytest.mark.parametrize("kind", RELEASED)
def test_an_enum_stands_in_for_the_released_strings(kind):
    for text in RELEASED[kind].split():
        member = kind(text)
        assert member == text
        assert {text: 1}[member] == 1
        assert [f"{member}", f"{member:>20}", json.dumps(member)] == [
            text,
            f"{text:>20}",
            json.dumps(text),
        ]
        assert pickle.loads(pickle.dumps(member)) is member
