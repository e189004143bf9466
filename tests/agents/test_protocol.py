import os
import pickle

import pytest

from perfcamp.agents import protocol, tasks
from perfcamp.agents.statuses import RunStatus


def test_a_message_arrives_whole_though_its_package_has_another_name():
    reply = protocol.Reply(
        protocol.SetUpOutcome(protocol.Outcome(RunStatus.TIMEOUT, {"time": 1.5}), {"a": 2})
    )
    sent = protocol.encode(reply)
    assert b"agents.protocol" in sent
    received = protocol.decode(sent.replace(b"agents.", b"theirs."))
    assert received == reply
    assert received.answer.outcome.status is RunStatus.TIMEOUT


@pytest.mark.parametrize("thing", [os.getcwd, protocol.encode, pickle.Pickler])
def test_nothing_but_a_message_is_made(thing):
    with pytest.raises(pickle.UnpicklingError, match="no part of the protocol"):
        protocol.decode(pickle.dumps(thing))


@pytest.mark.parametrize(
    ("message", "said"), [(protocol.RenewLease(), "its agent closed"), (protocol.Reply(), "not a request")]
)
def test_an_error_comes_back_as_text(message, said):
    assert said in protocol.decode(tasks.handle("nobody", protocol.encode(message))).error
