"""Python code gets the values that it has listed."""

import asyncio
import enum
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.svm import SVC

import perfcamp
from tests.support import write


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


def run(values, measure, **more):
    campaign = {"options": {"x": values}, "measure": {"repeats": 1}, **more}
    return perfcamp.run(campaign, measure=measure, progress=False)


@pytest.mark.parametrize(
    "values",
    [
        [False, True, "auto"],
        [None, 5, 10],
        [None, "None"],
        [1, 1.0, True, "1"],
        [0.5, math.inf],
        [(8,), (8, 8), [8]],
        [{"a": 1}, {"a": None}],
        [np.mean, max, lambda x: x, lambda x: -x],
        [np.float32, np.float64],
        [object(), object()],
        [SVC(C=1), SVC(C=2), "passthrough"],
        [np.zeros(2), np.ones(2)],
        [Path("a"), b"a", Fraction(1, 3)],
        list(Level),
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_each_value_arrives_as_the_object_that_was_listed(values):
    def place_of(x):
        return 1 + [value is x or (type(value) is type(x) is str and value == x) for value in values].index(
            True
        )

    measured = run(values, place_of).measurements()
    assert sorted(measured["time"]) == list(range(1, len(values) + 1))
    if values[0] is not Level.LOW:
        assert list(map(place_of, measured["x"])) == list(measured["time"])


def test_the_answers_take_and_give_those_objects():
    values = {"values": [None, (8,), (8, 8)], "default": (8,)}
    result = run(values, lambda x: 1 if x is None else 1 + len(x), baseline={"x": None})
    assert result.best(n=1)["x"][0] is None
    assert list(result.predict([{"x": (8,)}, {}])["x"]) == [(8,), None]
    assert result.predict(result.best())["predicted"].notna().all()
    assert sorted(perfcamp.load(result.directory).measurements()["x"]) == ["(8, 8)", "(8,)", "None"]


def test_so_do_ask_and_tell_and_a_mixed_list_in_a_file():
    seen = []
    with perfcamp.Campaign({"options": {"x": [None, (1, 2)]}, "measure": {"repeats": 1}}) as campaign:
        while job := campaign.ask():
            seen.append(job.configuration["x"])
            campaign.tell(job, 1)
    file = write("c.toml", "[options]\nx = [false, 2, 'auto']\n[measure]\nrepeats = 1")
    perfcamp.run(file, measure=lambda x: seen.append(x), progress=False)
    assert sorted(map(repr, seen)) == ["'auto'", "(1, 2)", "2", "False", "None"]


@pytest.mark.slow
def test_so_does_a_dask_worker():
    async def measure(x):
        return 1 if x is None else sum(x)

    with (
        LocalCluster(
            n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        result = perfcamp.run(
            {"options": {"x": [None, (2, 3)]}}, measure=measure, client=client, progress=False
        )
    assert sorted(result.measurements()["time"]) == [1, 5]


def test_an_async_function_is_awaited_also_inside_a_running_loop():
    async def wait(x):
        await asyncio.sleep(0.02)
        assert x == 1

    async def notebook():
        return run([1, 2], wait)

    for result in (run([1, 2], wait), asyncio.run(notebook())):
        runs = result.runs().set_index("x")
        assert (runs["time"].min() >= 0.019, set(runs["status"][[2]])) == (True, {"failed"})


def test_async_calls_share_a_loop_and_the_tasks_that_they_leave_are_timed():
    lock, tasks = asyncio.Lock(), []

    async def nap():
        async with lock:
            await asyncio.sleep(0.02)

    async def start_two(x):
        tasks.extend(asyncio.create_task(nap()) for _ in range(2))

    assert set(run([1, 2], start_two).runs()["time"] >= 0.039) == {True}
    assert [task.exception() for task in tasks] == [None] * 4


def test_what_a_dictionary_has_beside_the_metrics_is_no_error():
    extra = {"device": "cpu", "status": "ok", "history": [1, 2], "none": None, "auc": math.nan}
    result = run([1, 2], lambda x: {"loss": 1 / x, **extra}, learn={"metric": "loss"})
    assert sorted(result.measurements()["loss"]) == [0.5, 1]
    with pytest.raises(perfcamp.InputError, match="type str for loss"):
        run([1, 2], lambda x: {"loss": "low"}, learn={"metric": "loss"})


@pytest.mark.parametrize(
    ("campaign", "words"),
    [
        ({"options": {"x": 3}}, '{ "min": 1, "max": 9 }'),
        ({"options": {"x": {"min": 0.0, "max": 0.5}}}, '"continuous": True'),
        ({"options": {"x": [1]}, "learn": {"repeats": 1}}, "Move it to campaign['measure']"),
        ({"options": {"x": [1], "constraints": ["x"]}}, "top level of the dictionary"),
        ({"options": {"x": [1]}, "learn": {"require": "time < 1"}}, '"mode": "search"'),
        ({"options": {"x": [1, 1]}}, "lists 1 twice"),
    ],
)
def test_an_error_speaks_of_the_dictionary(campaign, words):
    with pytest.raises(perfcamp.InputError) as raised:
        perfcamp.run(campaign, measure=lambda x: x)
    assert words in str(raised.value)
