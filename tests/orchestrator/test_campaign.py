import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.store.reader import StoreReader
from tests.orchestrator.campaigns import FOLDER, cost, finish, noisy, start, stored

PAPER = "learner = 'decart'\nsampling = 'random'"


def test_rounds_of_n_valid_configurations_until_the_target_is_met():
    status, asked = finish(start("error = 0.01\nrule = 'validation'", learn=PAPER))
    assert (status.state, status.error_bound) == ("met", None)
    assert status.error <= 0.01
    assert set(Counter(one.round for one in stored("configurations")).values()) == {3}
    assert len({str(one) for one in asked}) == len(asked) == status.measured
    assert not any(one["a"] and one["n"] == 1 for one in asked)
    assert Model.load(FOLDER).predict([{"n": 7, "a": True, "c": "y"}]) == pytest.approx([70])


def test_a_small_space_is_exhausted_and_then_answers_with_its_measurements():
    status, asked = finish(start("error = 0.001", n="[1, 2, 3]"), noisy)
    assert (status.state, status.measured) == ("exhausted", 10)
    assert Model.load(FOLDER / "model.json").predict(asked).tolist() == [noisy(one) for one in asked]


def test_the_budget_rule_measures_to_the_limit_and_failures_count():
    status, _ = finish(start("rule = 'budget'\nmax_configurations = 40"), lambda one: 1 if one["a"] else None)
    assert (status.state, status.measured + status.failed, status.error) == ("budget", 40, 0)
    assert 0 < status.failed < 40


def test_a_larger_budget_goes_on_and_a_looser_target_just_ends():
    assert finish(start("max_configurations = 14"), noisy)[0].state == "budget"
    status, asked = finish(start("max_configurations = 20"), noisy)
    assert (status.measured, len(asked)) == (20, 6)
    status, asked = finish(start("error = 0.99\nrule = 'validation'"), noisy)
    assert (status.state, asked) == ("met", [])


def test_time_is_summed_over_resumes():
    for expected in ("interrupted", "budget"):
        with start("max_time = '1m'") as campaign:
            campaign.tell(campaign.ask(), 1)
            campaign.spend(40)
            campaign.ask()
        assert campaign.status.state == expected


def test_a_measurement_is_the_median_of_its_repeats_without_the_warmup():
    values = iter([100, 1, 9, 2])
    finish(start("max_configurations = 1", "repeats = 3\nwarmup = 1"), lambda _: next(values))
    assert stored("configurations")[0].metrics == {"time": 2}
    assert [run.purpose for run in stored("runs")] == ["warmup", "measure", "measure", "measure"]


def test_only_a_lost_run_is_made_again_and_not_for_ever():
    with start("max_configurations = 3") as campaign:
        for status in ("lost", "ok", "lost", "lost", "lost", "timeout"):
            campaign.tell(campaign.ask(), 1 if status == "ok" else None, status)
        assert campaign.ask() is None
    assert [one.status for one in stored("configurations")] == ["ok", "lost", "timeout"]


def test_it_gives_up_when_the_first_ten_fail_and_tries_again_when_run_again():
    status, asked = finish(start(), lambda _: None)
    assert (status.state, status.failed, len(asked)) == ("failed", 10, 10)
    status, _ = finish(start())
    assert (status.state, status.failed) == ("met", 0)


def test_a_campaign_that_never_worked_may_be_changed_and_its_store_is_kept():
    finish(start(), lambda _: None)
    assert finish(start(n="{ min = 1, max = 60 }"))[0].state == "met"
    assert (FOLDER / "failed-1.sqlite").exists()


def test_a_changed_space_and_a_second_campaign_are_refused_and_change_nothing():
    with start() as campaign:
        campaign.tell(campaign.ask(), 1)
        with pytest.raises(InputError, match="already running"):
            start()
    with pytest.raises(InputError, match="the option 'n' changed"):
        start(n="[1, 2]")
    assert len(stored("runs")) == 1


def test_too_much_noise_is_said():
    rng = random.Random(0)
    status, _ = finish(start("error = 0.02\nmax_configurations = 12", ""), lambda _: rng.uniform(1, 2))
    assert status.noise > 0.02
    assert any("too noisy" in note for note in status.notes)


def test_a_metric_that_reaches_zero_is_said():
    status, _ = finish(start("max_configurations = 12"), lambda one: float(one["a"]))
    assert any("no relative error" in note for note in status.notes)


@pytest.mark.parametrize(
    ("metrics", "status"), [(float("nan"), "ok"), (None, "ok"), ({"speed": 1}, "ok"), (1, "failed")]
)
def test_a_result_that_makes_no_sense_is_refused_and_can_be_told_again(metrics, status):
    with start() as campaign:
        job = campaign.ask()
        with pytest.raises(ValueError, match=r"finite|metric"):
            campaign.tell(job, metrics, status)
        campaign.tell(job, 1)
        with pytest.raises(ValueError, match="told already"):
            campaign.tell(job, 1)


def test_the_seed_decides_the_sample():
    samples = [
        finish(start("max_configurations = 6", directory=n, seed=seed))[1]
        for n, seed in zip("abc", (1, 1, 2), strict=True)
    ]
    assert samples[0] == samples[1] != samples[2]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(["ask", "ask", "tell first", "tell last", "restart"]), max_size=60))
@pytest.mark.slow
def test_any_order_of_answers_and_restarts_stores_the_same(events):
    def begin(**arguments):
        return start("rule = 'budget'\nmax_configurations = 7", "repeats = 2", **arguments)

    shutil.rmtree(FOLDER, ignore_errors=True)
    campaign, out = begin(), []
    for event in events:
        if event == "ask":
            out += filter(None, [campaign.ask()])
        elif event == "restart":
            campaign.close()
            campaign, out = begin(), []
        elif out:
            job = out.pop(0 if event == "tell first" else -1)
            campaign.tell(job, noisy(job.configuration))
    campaign.close()
    finish(begin(), noisy)
    finish(begin(directory="straight"), noisy)
    with StoreReader(Path("straight")) as straight:
        assert stored("configurations") == list(straight.configurations())
    assert Counter(run.configuration for run in stored("runs")) == dict.fromkeys(range(1, 8), 2)


def test_a_campaign_stopped_after_only_failures_may_be_changed():
    with start() as campaign:
        campaign.tell(campaign.ask(), status="failed")
    assert finish(start(n="{ min = 1, max = 60 }"))[0].failed == 0


def test_a_damaged_store_is_refused():
    finish(start())
    with (FOLDER / "store.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"junk" * 4096)
    with pytest.raises(InputError, match="cannot be read"):
        start()


@pytest.mark.parametrize(
    ("learn", "message"),
    [
        ("learner = 'decrat'", "Did you mean 'decart'"),
        ("learner = 'decart'\nparameters = { trails = 3 }", "'trials'"),
    ],
)
def test_an_unknown_learner_is_refused_with_its_place_before_anything_starts(learn, message):
    with pytest.raises(InputError, match=rf"(?s)c\.toml.*line \d+.*{message}"):
        start(learn=learn)
    assert not FOLDER.exists()


def test_quick_failures_do_not_end_a_campaign_whose_slow_jobs_work():
    with start("max_configurations = 40", "repeats = 2", slots=32, learn=PAPER) as campaign:
        out = []
        while out := [*out, *iter(campaign.ask, None)]:
            out.sort(key=lambda job: job.configuration["a"])
            job = out.pop(0)
            campaign.tell(job, *([1] if job.configuration["a"] else [None, "failed"]))
    assert campaign.status.state != "failed"
    assert campaign.status.measured > 10


def test_a_metric_that_was_never_told_cannot_be_learned_later():
    learn = "metric = '{}'\n[metrics.time]\n[metrics.size]"
    finish(start("max_configurations = 2", learn=learn.format("time")))
    with pytest.raises(InputError, match="without the metric 'size'"):
        start(learn=learn.format("size"))


def test_many_slots_get_more_work_before_the_first_fit():
    with start(n="{ min = 1, max = 500 }", slots=64) as campaign:
        jobs = list(iter(campaign.ask, None))
        for job in jobs[:40]:
            campaign.tell(job, cost(job.configuration))
        assert campaign.ask()
        assert campaign.status.error is None
        assert not (campaign.directory / "model.json").exists()
