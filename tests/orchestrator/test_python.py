"""`import perfcamp`."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from multiprocessing import resource_tracker
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from matplotlib.figure import Figure

import perfcamp
from perfcamp.orchestrator.cli.app import app
from tests import support
from tests.support import ROOT, answer, table, write

OPTIONS = {"n": {"min": 1, "max": 40}, "fast": [False, True], "codec": ["a", "b"]}
SMALL = {"options": OPTIONS, "measure": {"repeats": 1}, "stop": {"rule": "budget", "max_configurations": 16}}
RATE = {
    "options": {"rate": {"min": 1e-4, "max": 1, "continuous": True, "scale": "log"}, "depth": range(1, 7)},
    "learn": {"metric": "loss"},
    "stop": {"error": "10%"},
}
PROGRAM = {
    "options": {"n": {"min": 1, "max": 6}, "slow": {"on": "3", "off": "1"}},
    "system": {"shell": True, "run": "echo cost $((10 * {n} * {slow}))"},
    "metrics": {"cost": {"pattern": r"cost (\d+)"}},
    "learn": {"metric": "cost"},
    "measure": {"repeats": 1},
}


def cost(n, fast, codec):
    return (10 + n) * (1 if fast else 2) + 5 * (codec == "b")


def loss(rate, depth):
    return 1 + (math.log10(rate) + 2) ** 2 + 0.1 * depth


def run(campaign=SMALL, measure=cost, **arguments):
    return perfcamp.run(campaign, measure=measure, directory="c.perfcamp", progress=False, **arguments)


@pytest.mark.slow
def test_a_function_of_a_logarithmic_option_is_modelled_searched_and_plotted():
    result = run(RATE, loss)
    assert (result.status.state, result.status.units) == ("met", {"time": "s"})
    asked = pd.DataFrame({"rate": np.geomspace(3e-4, 0.3, 20), "depth": 3}, index=range(100, 120))
    predicted = result.predict(asked)
    assert list(predicted) == ["rate", "depth", "predicted", "predicted_low", "predicted_high"]
    assert predicted.predicted.to_numpy() == pytest.approx([loss(one, 3) for one in asked.rate], rel=0.1)
    assert list(predicted.index) == list(asked.index)
    best = result.best(n=3, where="depth >= 2")
    assert (len(best), best.depth[0], 0.005 < best.rate[0] < 0.02) == (3, 2, True)
    assert result.effects().option[0] == "rate"
    figure = result.plot()
    assert isinstance(figure, Figure)
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()) == ("rate", "log")
    assert figure._repr_png_().startswith(b"\x89PNG")

    searching = {"learn": {"metric": "loss", "mode": "search"}, "stop": {"max_configurations": 20}}
    search = perfcamp.run(RATE | searching, measure=loss, progress=False)
    assert (search.status.state, search.status.best["value"] < 1.2) == ("found", True)
    assert search.plot("search").axes[0].get_ylabel() == "loss"


def test_its_answers_are_those_of_the_commands():
    result = run({**SMALL, "baseline": {"n": 30, "codec": "b"}})
    assert vars(result.status).items() <= answer("status", "c.perfcamp").items()
    assert result.measurements().time.tolist() == [
        float(row["time"]) for row in table("export", "c.perfcamp")
    ]
    assert len(result.runs()) == result.status.runs
    printed = answer("predict", "c.perfcamp", "n=7", "codec=a")["rows"][0][-3:]
    write("ask.csv", "n,fast,codec\n7,off,a")
    row = {"n": np.int64(7), "codec": "a"}
    for asked in (row, [row], pd.Series(row), pd.DataFrame([{**row, "fast": False}]), "ask.csv"):
        assert result.predict(asked).iloc[0, -3:].tolist() == pytest.approx(printed)
    best, listed = result.best(2), answer("best", "c.perfcamp", "-n", 2)["configurations"]
    assert best[list(OPTIONS)].to_dict("records") == [one["configuration"] for one in listed]
    parts = answer("explain", "c.perfcamp", "--from", "baseline", "--to", "n=3")["contributions"]
    assert dict(result.explain(end={"n": 3})[["option", "change"]].values) == pytest.approx(parts)
    assert result.explain(end=best.iloc[0]).change.sum() < 0
    assert len(result.interactions()) == 2 * len(answer("explain", "c.perfcamp")["interactions"])
    with pytest.warns(UserWarning, match="outside what was measured"):
        result.predict({"n": 400, "codec": "a"})

    result.save("m.json")
    result.export("m.xlsx")
    assert perfcamp.load("m.json").predict(row).predicted[0] == pytest.approx(printed[0])
    assert len(perfcamp.learn("m.xlsx", "time", progress=False).measurements()) == 16
    assert result.best(1, confirm=True, turns=2)._source[0] == "confirmed"
    assert result.best(1)._source[0] == "confirmed"


def test_a_call_is_timed_unless_it_returns_a_time():
    def sleeping(n, **_):
        time.sleep(0.001)

    timed = run(measure=sleeping)
    assert (timed.status.units, timed.runs().time.min() >= 0.001) == ({"time": "s"}, True)
    assert not [note for note in timed.status.notes if "too short" in note]
    several = perfcamp.run(
        SMALL, measure=lambda **one: {"time": cost(**one), "size": np.float32(99 - one["n"])}
    )
    assert several.status.units == {}
    assert list(several.measurements()) == [*OPTIONS, "time", "size", "status"]
    assert several.best(3, where="size < 70")["size"].max() < 70


def test_an_exception_is_a_failed_configuration_with_its_traceback():
    def fragile(n, fast, codec):
        if codec == "b":
            return float("nan") if fast else 1 / 0
        return n

    runs = run(measure=fragile).runs()
    assert (runs.status == "ok").tolist() == (runs.codec == "a").tolist()
    raised = runs[runs._reason == "raised ZeroDivisionError: division by zero"].iloc[0]
    assert "in fragile" in raised._stderr
    assert raised._command == f"fragile(n={raised.n}, fast=False, codec='b')"
    assert "returned nan for time" in set(runs._reason)


def test_when_every_call_fails_the_result_shows_why():
    result = run(measure=lambda **_: sys.exit("<no licence>"))
    assert (result.status.state, "SystemExit: <no licence>" in repr(result)) == ("failed", True)
    assert "&lt;no licence&gt;" in result._repr_html_()


def test_an_interrupt_leaves_a_campaign_that_resumes_where_it_was():
    calls = []

    def interrupted(**options):
        calls.append(options)
        if len(calls) == 6:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(30)
        return cost(**options)

    with pytest.raises(KeyboardInterrupt, match=r"directory=.interrupted-1\.perfcamp"):
        perfcamp.run(SMALL, measure=interrupted)
    (folder,) = Path().glob("interrupted-*.perfcamp")
    assert (perfcamp.load(folder).status.state, perfcamp.load(folder).status.runs) == ("interrupted", 5)
    result = perfcamp.run(SMALL, measure=interrupted, directory=folder)
    assert (result.directory.name, result.status.runs) == (folder.name, len(calls) - 1)
    assert calls[5] == calls[6]
    assert "perfcamp.run, compare or best with `measure`" in support.perfcamp("run", folder, code=2).stderr


def test_without_progress_a_warning_is_a_user_warning():
    with pytest.warns(UserWarning, match="No shell reads the value of A"):
        perfcamp.run(
            {"options": {"n": [1]}, "system": {"run": "echo {n}", "env": {"A": "$HOME"}}}, progress=False
        )


def old(n, cache):
    return 10 + n


def new(n, cache):
    return (10 + n) * (2 if cache else 1)


@pytest.mark.filterwarnings("error::UserWarning")
def test_two_functions_are_compared():
    campaign = {"options": {"n": range(1, 9), "cache": [False, True]}}
    found = perfcamp.compare(campaign, measure=(old, new), progress=False)
    assert (found.verdict, found.regions["where"][0], found.regions.change[0]) == (
        "regressed",
        "cache",
        pytest.approx(1),
    )
    assert perfcamp.compare(campaign, measure=(old, old), progress=False).verdict == "clean"
    with pytest.raises(perfcamp.InputError, match="the new function changed"):
        perfcamp.compare(campaign, measure=(old, old), directory=found.directory)


def test_a_loaded_campaign_asks_for_its_function_and_the_best_are_distinct():
    result = perfcamp.load(
        run(RATE, lambda rate, depth: 1 + (math.log10(rate) + 2) ** 2 + 9 * depth).directory
    )
    with pytest.raises(perfcamp.InputError, match="with `measure`"):
        result.best(confirm=True)
    first, second, third = sorted(result.best(3).rate)
    assert min(second / first, third / second) > 1.1


@pytest.mark.slow
def test_on_a_users_cluster_a_worker_that_is_killed_loses_nothing(request):
    request.addfinalizer(resource_tracker._resource_tracker._stop)  # a process that LocalCluster leaves
    (environment := mock.patch.dict(os.environ)).start()  # it also sets variables
    request.addfinalizer(environment.stop)
    flag, here = Path("killed").absolute(), os.getpid()

    def measure(rate, depth):
        if depth == 2 and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"loss": 1 + (math.log10(rate) + 2) ** 2 + 0.1 * depth, "is_remote": os.getpid() != here}

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        result = run(RATE, measure, client=client)
        assert client.submit(abs, -1).result() == 1
        pair = (lambda n: n, lambda n: 2 * n)
        assert perfcamp.compare(
            {"options": {"n": [1, 2, 3]}}, measure=pair, client=client
        ).change == pytest.approx(1)
        with pytest.raises(perfcamp.InputError, match="cannot be sent"):
            perfcamp.run(RATE, measure=lambda rate, depth, lock=threading.Lock(): 1, client=client)  # noqa: B008
    runs = result.runs()
    assert (result.status.state, result.status.failed, (runs.status == "lost").sum()) == ("met", 0, 1)
    assert (runs.host.nunique() >= 2, runs.is_remote.min()) == (True, 1)
    with pytest.raises(perfcamp.InputError, match="is closed"):
        run(RATE, measure, client=client)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: perfcamp.run(), "missing required argument: campaign"),
        (lambda: perfcamp.run(cost), "a function as `measure`"),
        (lambda: perfcamp.run({"n": [1, 2]}, measure=cost), 'has no "options"'),
        (lambda: perfcamp.run(SMALL, measure=cost, learner=dict), "Give an instance"),
        (lambda: perfcamp.run(3), "`campaign`: cannot be 3"),
        (lambda: perfcamp.run(SMALL), "has no `run` under campaign..system.."),
        (lambda: run(measure=3), "`measure`: cannot be 3"),
        (lambda: run(measure=lambda n: n), "cannot be called with the options"),
        (lambda: run(measure=lambda **_: "slow"), "a value of type str for time"),
        (lambda: run(measure=lambda **_: {"loss": 1}), "returned no 'time', only loss"),
        (lambda: run(seeed=1), "Did you mean 'seed'"),
        (lambda: run(seed=-1), "`seed`: cannot be -1"),
        (lambda: run(client="tcp://here"), "Give a distributed.Client"),
        (lambda: run(hosts=["a"]), "needs Dask workers"),
        (lambda: run(wait="soon"), "`wait`: cannot be 'soon'"),
        (lambda: run(learner=3), "learner"),
        (lambda: run({"options": {"n": {1, 2}}}), r"campaign\['options'\]\['n'\]: cannot be"),
        (lambda: run({**SMALL, "stop": {"eror": 1}}), "Did you mean 'error'"),
        (lambda: run(PROGRAM), "cannot be used with `measure`"),
        (lambda: perfcamp.load(None), "`path`: cannot be None"),
        (lambda: perfcamp.load("nowhere"), "nowhere"),
        (lambda: perfcamp.compare(PROGRAM), "needs either two campaigns"),
        (lambda: perfcamp.compare(PROGRAM, PROGRAM, threshold=5), "`threshold`: cannot be"),
        (lambda: perfcamp.learn([1, 2]), "`data`: cannot be"),
        (lambda: perfcamp.learn(pd.DataFrame()), "has a header and no rows"),
        (lambda: perfcamp.sample("demo", n=0), "`n`: cannot be 0"),
        (lambda: perfcamp.Campaign(None), "campaign: cannot be None"),
    ],
)
def test_bad_input_to_a_function_is_an_input_error(call, message):
    with pytest.raises(perfcamp.InputError, match=message):
        call()


def test_bad_input_to_a_result_is_an_input_error():
    result = run()
    for call, message in [
        (lambda: result.predict(3), "`configurations`: cannot be 3"),
        (lambda: result.predict(pd.DataFrame({"n": [1]})), "has no column for the option 'fast'"),
        (lambda: result.predict(pd.DataFrame({"n": ["x"], "fast": 1, "codec": "a"})), "row 0, column 'n'"),
        (lambda: result.predict({"n": [1, 2], "codec": "a"}), "is not a value"),
        (lambda: result.predict({"m": 1}), "there is no option 'm'"),
        (lambda: result.best(n="many"), "`n`: cannot be 'many'"),
        (lambda: result.best(where="n >"), "`where`"),
        (lambda: result.effects("speed"), "`metric`: cannot be 'speed'"),
        (lambda: result.plot("pie"), "cannot be 'pie'"),
        (lambda: result.plot("search"), "nothing to draw"),
        (lambda: result.report("no/r.html"), "Give `path` another"),
        (lambda: result.save("c.perfcamp/store.sqlite"), "holds the results"),
        (lambda: result.measurements(1), "measurements"),
        (lambda: perfcamp.load("c.perfcamp/model.json").runs(), "only a model"),
        (lambda: perfcamp.load_comparison("c.perfcamp"), "no comparison"),
    ]:
        with pytest.raises(perfcamp.InputError, match=message):
            call()


def test_a_data_frame_is_learned_as_its_file_would_be():
    frame = pd.DataFrame(perfcamp.sample({"options": OPTIONS}, n=30))
    frame["window"] = frame.n.where(frame.fast) % 3
    frame["seconds"] = [cost(*row) for row in frame[list(OPTIONS)].values]
    frame.to_csv("m.csv", index=False)
    own, read = (perfcamp.learn(data, "seconds", progress=False) for data in (frame, "m.csv"))
    assert own.predict(frame).predicted.tolist() == pytest.approx(read.predict(frame).predicted.tolist())
    assert "seconds" in repr(own)
    run()
    assert perfcamp.import_measurements("c.perfcamp", frame, metric="seconds")["imported"] == 30


@pytest.mark.slow
def test_every_command_is_one_call(capsys, request):
    request.addfinalizer(resource_tracker._resource_tracker._stop)  # a process that a study's cluster leaves
    commands = {one.name for one in app.registered_commands}
    named = {"try": "try_configuration", "import": "import_measurements"}
    assert {named.get(one, one) for one in commands} <= {*perfcamp.__all__, *dir(perfcamp.CampaignResult)}
    assert all(getattr(perfcamp, name).__doc__ for name in perfcamp.__all__)

    assert perfcamp.init(directory="new").is_file()
    assert perfcamp.systems().can_run["demo"]
    assert perfcamp.space(PROGRAM).configurations == 12
    assert perfcamp.check(PROGRAM).ok.all()
    assert perfcamp.try_configuration(PROGRAM, {"n": 2, "slow": True}).metrics["cost"] == 60
    assert "cost 60" in capsys.readouterr().out
    result = perfcamp.run(PROGRAM, slots=2)
    assert result.best(1)._run[0].startswith("sh -c")
    assert len(perfcamp.salvage(result.directory)) == 12
    result.export("m.csv")
    study = perfcamp.study("m.csv", metric="cost", learner="cart", sizes=[4, 8], seeds=2, workers=1)
    assert len(study["trials"]) == 4
    new = {**PROGRAM, "options": PROGRAM["options"] | {"slow": {"on": "6", "off": "1"}}}
    found = perfcamp.compare(PROGRAM, new)
    assert (found.verdict, found.regions["where"][0], found.regions.change[0]) == (
        "regressed",
        "slow",
        pytest.approx(1),
    )
    assert repr(perfcamp.load_comparison(found.directory)) == repr(found)
    assert (found.report(junit="j.xml").exists(), len(found.plots())) == (True, 2)
    assert perfcamp.clean().error.isna().all()


def test_a_program_sees_the_variables_that_python_code_has_set_and_none_of_a_library(monkeypatch):
    monkeypatch.setenv("SET_LATER", "yes")
    monkeypatch.setenv("KMP_OF_A_LIBRARY", "yes")
    run = perfcamp.try_configuration(
        {"options": {"n": [1]}, "system": {"run": "sh -c 'env | grep =yes' {n}"}}
    )
    assert ("SET_LATER=yes" in run.stdout, "KMP_OF" in run.stdout) == (True, False)


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_progress_results_and_plots():
    import nbformat

    copy = write("tuning.ipynb", (ROOT / "examples" / "tuning.ipynb").read_text())
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(
        [sys.executable, "-m", "jupyter", "execute", "--inplace", copy], check=True, env=environment
    )
    outputs = [one for cell in nbformat.read(copy, 4).cells for one in cell.get("outputs", ())]
    shown = [one.get("data", {}) for one in outputs]
    assert [one for one in outputs if one.get("name") == "stderr"] == []
    assert sum("image/png" in one for one in shown) == 2
    assert sum("What matters most" in one.get("text/html", "") for one in shown) == 2
    assert sum(one.output_type == "display_data" for one in outputs) == 2  # each a line that was redrawn
