from types import SimpleNamespace

import pytest

from perfcamp.orchestrator.dispatch.driving import Prefetch
from perfcamp.orchestrator.dispatch.pinning import CorePinner, CoreRequest, assign, usable
from perfcamp.orchestrator.dispatch.placement import HostLoad, PendingJob, choose, choose_nodes, pair_up
from perfcamp.orchestrator.records import Job, Purpose

SMT = [[core, core + 8] for core in range(8)]


def pending(build=None, **where):
    return PendingJob(Job(0, {}, "measure", **where), None, build)


def test_a_host_prefers_its_own_builds_then_new_ones_and_takes_others_only_after_waiting():
    here, there = HostLoad("a", 1, {"x": 5}, idle_since=100), HostLoad("b", 1, {"y": 5})
    theirs, new, ours = pending("y"), pending("z"), pending("x")
    queues = ([theirs, new, ours], [theirs, new], [theirs])
    assert [choose(here, queue, [here, there], [], 104) for queue in queues] == [ours, new, None]
    assert choose(here, [theirs], [here, there], [], 105) is theirs


def test_a_host_to_avoid_is_used_only_if_there_is_no_other():
    here, job = HostLoad("a", 1), pending(avoid=frozenset("a"))
    assert choose(here, [job], [here, HostLoad("b", 1)], [], 0) is None
    assert choose(here, [job], [here], ["b"], 0) is None
    assert choose(here, [job], [here], [], 0) is job
    assert choose(here, [pending(host="b")], [here], [], 0) is None


def test_one_host_empties_for_a_suspect_and_takes_nothing_beside_it():
    suspect, other = pending(alone=True), pending()
    hosts = [HostLoad("a", 3, running={0: pending()}), HostLoad("b", 3, running={0: pending(), 1: pending()})]
    assert [choose(post, [suspect, other], hosts, [], 0) for post in hosts] == [None, other]
    assert choose(HostLoad("a", 3, running={0: suspect}), [other], hosts, [], 0) is None


@pytest.mark.parametrize("slots", range(1, 9))
@pytest.mark.parametrize("machine", ["here", "there"])
def test_slots_get_whole_cores_that_nothing_else_has(slots, machine):
    found = assign({"a": CoreRequest(machine, SMT, slots)}, "here", set(range(16)))
    cpus = [cpu for share in found.cpus["a"] for cpu in share]
    assert len(cpus) == len(set(cpus)) >= 2 * slots
    assert all({cpu ^ 8 for cpu in share} == set(share) for share in found.cpus["a"])
    assert found.shares_cores == (machine == "here" and slots in (1, 8))
    assert machine == "there" or not found.own & set(cpus)


def test_hosts_on_one_machine_share_it_out_and_too_many_slots_are_not_pinned():
    requests = {name: CoreRequest("there", SMT[:2], 1) for name in "abc"}
    assert assign({name: requests[name] for name in "ab"}, "here", {0}).cpus == {"a": [[1, 9]], "b": [[0, 8]]}
    assert assign(requests, "here", {0}).oversubscribed == ["a", "b", "c"]
    assert (usable(SMT, 2), usable(SMT, [1, 2, 9])) == (SMT[-2:], [[1, 9], [2]])


@pytest.mark.parametrize(
    ("slots", "shares_cores", "warms_up", "ahead"),
    [(4, False, False, True), (1, False, False, False), (4, True, False, False), (4, False, True, False)],
)
def test_jobs_are_queued_ahead_only_where_learning_cannot_disturb_a_run(slots, shares_cores, warms_up, ahead):
    prefetch = Prefetch(warms_up)
    prefetch.ran(1.0)
    assert (prefetch.capacity(SimpleNamespace(slots=slots, shares_cores=shares_cores)) > slots) == ahead


def test_without_pinning_a_host_still_keeps_to_its_cores():
    pinner, description = (
        CorePinner(False, print),
        SimpleNamespace(cores=[[0], [1], [2], [3]], machine="other"),
    )
    pinner.join(SimpleNamespace(name="kept", cores=[1, 2], slots=2), description)
    pinner.join(SimpleNamespace(name="free", cores=None, slots=2), description)
    assert [pinner.of("kept", 0), pinner.of("kept", 1), pinner.of("free", 0)] == [[1, 2], [1, 2], []]


def test_a_large_job_is_not_overtaken_unless_too_few_hosts_are_ready():
    def waiting(nodes):
        return PendingJob(Job(nodes, {}, Purpose.MEASURE), None, None, nodes=nodes)

    hosts, large, small = [HostLoad(name, 1) for name in "abc"], waiting(3), waiting(1)
    hosts[0].running[0] = small
    assert choose_nodes([large, small], hosts, []) is None
    assert choose_nodes([large, small], hosts[:2], []) == (small, [hosts[1]])
    hosts[0].running.clear()
    assert choose_nodes([large, small], hosts, []) == (large, hosts)


def test_a_job_on_several_nodes_waits_for_a_starting_host_only_if_that_spares_it_the_hosts_to_avoid():
    again = PendingJob(Job(0, {}, Purpose.MEASURE, avoid=frozenset("bd")), nodes=2)
    fresh, hosts = PendingJob(Job(1, {}, Purpose.MEASURE), nodes=2), [HostLoad("a", 1), HostLoad("b", 1)]
    assert choose_nodes([again], hosts, ["c"]) is None
    assert choose_nodes([again, fresh], hosts, ["c"]) == (fresh, hosts)
    assert choose_nodes([again], hosts, ["d"]) == choose_nodes([again], hosts, []) == (again, hosts)
    spare = HostLoad("c", 1)
    assert choose_nodes([again], [*hosts, spare], []) == (again, [hosts[0], spare])


def test_pairs_of_client_and_server_last_while_both_are_there():
    pairs = pair_up({}, "abcde", "abcde")
    assert pairs == {"a": "b", "c": "d"}
    assert pair_up(pairs, "acde", "acde") == {"c": "d", "a": "e"}
    assert pair_up({}, "abcd", "bd") == {}
