"""The report, in a real browser."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select

from benchmarks.browser import SET_CONTROL, chromium, settings_in
from perfcamp import learn, run
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.report import plots
from perfcamp.orchestrator.wording import quantity
from tests.orchestrator.test_table_answers import REFS, learned, with_a_gap
from tests.support import answer, eventually, perfcamp, require_tools, table, write

pytestmark = pytest.mark.slow

SCRIPT = "<script>document.title='hacked'</script>"
IMAGE = "<img src=x onerror=alert(1)>&amp;"
LONG = "$\\frac$_" + "long" * 30
CAMPAIGN = f"""
# </pre>{SCRIPT}
[options]
"{SCRIPT}" = {{ min = 1, max = 6 }}
'{LONG}' = [1, 2, 3]
word = ["{IMAGE}", "</svg>\\u001b[31m", "bad"]
[system]
shell = true
run = '''echo "{IMAGE}" >&2; [ {{word}} != bad ] || exit 3
         echo cost $((10 * {{{SCRIPT}}} + 9 * {{{LONG}}})) size $((70 - 9 * {{{SCRIPT}}}))'''
[metrics]
cost = {{ pattern = 'cost (\\d+)' }}
size = {{ pattern = 'size (\\d+)' }}
[learn]
metric = ["cost", "size"]
[baseline]
"{SCRIPT}" = 4
'{LONG}' = 2
word = "{IMAGE}"
[measure]
repeats = 2
[stop]
max_configurations = 36
error = 0.001
"""
SMALLEST_TEXT = """
return Math.min(...[...document.querySelectorAll('svg text')].map(
    text => parseFloat(getComputedStyle(text).fontSize)
        * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))
"""


@pytest.fixture
def browser():
    require_tools("chromium", "chromedriver")
    with chromium() as driver:
        yield driver


def opened(browser, file, width=1280):
    """Waits for the scripts, and checks what must hold on every page."""
    address = Path(file).absolute().as_uri()
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get_log("performance")
    browser.get(address)
    assert eventually(lambda: not find(browser, "#predict") or find(browser, "#rows td"), 60), (
        browser.get_log("browser")
    )
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script(SMALLEST_TEXT) >= 9
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [one["params"] for one in events if one["method"] == "Network.requestWillBeSent"]
    assert {one["request"]["url"] for one in sent if one["documentURL"] == address} == {address}
    assert complaints(browser) == []
    return {one.get_attribute("id"): one.text for one in find(browser, "section")}


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def complaints(browser):
    return [one for one in browser.get_log("browser") if one["level"] != "INFO"]


def check_prediction(browser, metrics):
    """What the page shows is a measurement, or what the command that it shows prints."""
    words = shlex.split(find(browser, "#command")[0].text)[1:]
    for metric, shown in zip(metrics, find(browser, "#prediction > div"), strict=True):
        printed = answer(words[0], "--metric", metric, *words[1:])
        row = dict(zip(printed["columns"], printed["rows"][0], strict=True))
        value, is_predicted = (
            float(find(shown, ".figure")[0].get_attribute("data-value")),
            "predicted" in shown.text,
        )
        assert value == pytest.approx(row["predicted"], rel=1e-6 if is_predicted else 0.05)
        ends = f"{quantity(row['predicted_low'])} to {quantity(row['predicted_high'])}"
        assert (ends in shown.text) == is_predicted
    return row


def cells(browser, column):
    return [one.text for one in find(browser, f"#rows td:nth-child({column})")]


def test_hostile_text_stays_text_and_every_control_works(browser):
    perfcamp("run", write("c.toml", CAMPAIGN), code=3)
    written = answer("report", "c.perfcamp", "--svg", "plots")
    opened(browser, "c.html", 360)
    sections = opened(browser, "c.html")
    assert (browser.title, find(browser, "img"), len(find(browser, "script"))) == (
        "c: performance report",
        [],
        3,
    )
    order = "answer trade-off best effects effects-2 predict measurements accuracy caveats hosts failures"
    assert " ".join(name for name in sections if "growth" not in name) == f"{order} reproduce"
    assert "before it had shown that the model meets the target" in sections["answer"]
    assert all(SCRIPT in sections[name] for name in ("answer", "predict", "measurements"))
    assert "To go on, set a higher max_configurations" in sections["answer"]
    assert IMAGE in sections["failures"]
    assert answer(*shlex.split(find(browser, "#try")[0].get_attribute("textContent"))[1:])["status"] == "ok"
    assert {"learning", "predictions", "effects", "effects-2", "trade-off"} <= {
        Path(one).stem for one in written["plots"]
    }
    assert all(ElementTree.parse(one).getroot().tag.endswith("svg") for one in written["plots"])

    first = check_prediction(browser, ["cost", "size"])
    for control in find(browser, "#controls select"):
        Select(control).select_by_index(2 if Select(control).first_selected_option.text != "bad" else 0)
        assert check_prediction(browser, ["cost", "size"]) != first
    assert "Chance of failing" in find(browser, "#prediction")[0].text
    find(browser, "#to-baseline")[0].click()
    assert check_prediction(browser, ["cost", "size"])[SCRIPT] == "4"
    find(browser, "#to-best")[0].click()
    assert check_prediction(browser, ["cost", "size"]) == first

    costs = sorted(float(row["cost"]) for row in table("export", "c.perfcamp") if row["cost"])
    assert list(map(float, cells(browser, 1))) == costs[:15]
    find(browser, "#more")[0].click()
    find(browser, "#rows th button")[0].click()
    assert cells(browser, 1) == [f"{one:g}" for one in reversed(costs)] + [""] * (36 - len(costs))
    Select(find(browser, "#filter-to")[0]).select_by_visible_text(f"{costs[5]:g}")
    assert len(cells(browser, 1)) == sum(one <= costs[5] for one in costs)
    Select(find(browser, "#filter-column")[0]).select_by_visible_text("status")
    Select(find(browser, "#filter-from")[0]).select_by_visible_text("ok")
    assert "filtered by cost, status" in find(browser, "#count")[0].text
    find(browser, "#clear")[0].click()
    assert len(cells(browser, 1)) == 36
    plot = find(browser, ".scrolls:has(#parallel)")[0]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    before = plot.screenshot_as_png
    drag = ActionChains(browser).move_to_element_with_offset(plot, 20 - plot.size["width"] // 2, -160)
    drag.click_and_hold().move_by_offset(0, 170).release().perform()
    kept = list(map(float, cells(browser, 1)))
    assert (0 < len(kept) < len(costs), kept) == (True, costs[::-1][: len(kept)])
    assert eventually(lambda: plot.screenshot_as_png != before)
    assert complaints(browser) == []

    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    browser.refresh()
    assert [one.text for one in find(browser, "#answer, #predict")] == [sections["answer"], ""]
    assert find(browser, "#effects-plot svg")[0].is_displayed()


def test_in_a_large_space_each_control_leads_to_a_valid_configuration_and_its_prediction(browser):
    options = {f"s{n}": [False, True] for n in range(20)}
    options |= {
        "rate": {"min": 0.01, "max": 1, "continuous": True},
        "window": {"values": [1, 2, 3], "when": "s0"},
    }

    def cost(rate, window, **switches):
        return 9 + 20 * rate + (window or 6) + sum(one / (n + 1) for n, one in enumerate(switches.values()))

    campaign = {"constraints": ["not (s1 and s2)"], "options": options, "baseline": {"rate": 0.5, "s1": True}}
    campaign |= {"measure": {"repeats": 1}, "stop": {"rule": "budget", "max_configurations": 50}}
    result = run(campaign, measure=cost, directory="c.perfcamp", progress=False)
    sections = opened(browser, result.report(where="rate >= 0.2"))
    assert "to the baseline" in sections["answer"]
    assert "Only configurations with rate >= 0.2 count" in sections["answer"]
    assert f"of {(result.measurements().rate >= 0.2).sum()} configurations" in sections["measurements"]
    assert "the nearest is shown" in sections["predict"]
    assert 0.2 <= float(check_prediction(browser, ["time"])["rate"]) < 0.25
    for label in find(browser, "#controls label")[::3]:
        control = Select(find(label, "select")[0])
        wanted = next(one.text for one in reversed(control.options) if not one.is_selected())
        control.select_by_visible_text(wanted)
        assert f"{find(label, 'span')[0].text}={wanted}" in find(browser, "#command")[0].text
        check_prediction(browser, ["time"])


def test_each_kind_of_campaign_has_its_own_story(browser):
    def measure(n, block, cache, data="small"):
        seconds = n**2 * (1 + abs(block - 4) / 4) * (0.5 if cache and data == "large" else 1 + cache / 4)
        return {"time": seconds, "size": 20 - 2 * block + cache}

    options = {"n": [2, 4, 8, 16, 32], "block": range(1, 9), "cache": [False, True]}
    usual = {"options": options, "measure": {"repeats": 1}, "stop": {"max_configurations": 16}}
    given = {**options, "n": [3], "data": {"values": ["small", "large"], "workload": True}}
    for more, shown, words in [
        ({"stop": {"max_configurations": 30, "rule": "budget"}}, "growth", "n^2"),
        ({"learn": {"mode": "search"}, "baseline": {"n": 8, "block": 4}}, "search", "Best so far"),
        ({"learn": {"mode": "search", "metric": ["time", "size"]}}, "trade-off", "block=8"),
        ({"options": given, "stop": {}}, "workloads", "data=large"),
    ]:
        page = run(usual | more, measure=measure, directory=shown, progress=False).report()
        assert words in opened(browser, page, 360)[shown]
        assert find(browser, f"#{shown}-plot svg")

    for name, factor in (("old", 1), ("new", 2)):
        write(
            f"{name}.csv",
            "a,b,time\n"
            + "".join(
                f"{a},{b},{(9.5 + b) * (factor if a > 5 else 1)}\n" for a in range(9) for b in range(9)
            ),
        )
        write(f"{name}.toml", f"[system]\nreplay = '{name}.csv'")
    perfcamp("compare", "old.toml", "new.toml", "--html", "c.html", code=4)
    assert "a >= 6" in opened(browser, "c.html", 360)["regions"]
    assert find(browser, "#regions-1-plot svg")


def test_a_formula_or_a_tree_that_is_much_worse_than_the_model_is_left_out():
    frame = pd.DataFrame([(a, b) for a in range(1, 13) for b in range(1, 9)], columns=["a", "b"])
    plain, wavy = (
        learn(frame.assign(time=values), "time", progress=False).report().read_text()
        for values in (3 + frame.a * frame.b, np.exp(2 * np.sin(frame.a / 2 + frame.b / 2)))
    )
    assert ("As a formula" in plain, "As a formula" in wavy, "As a tree" in wavy) == (True, False, False)


def test_a_campaign_has_a_report_at_every_stage_and_so_has_its_model_file():
    def page(path):
        perfcamp("report", path, "-o", "r.html")
        return Path("r.html").read_text()

    with Campaign(
        write("c.toml", "[options]\nn = { min = 1, max = 999 }\n[measure]\nrepeats = 1")
    ) as campaign:
        assert "There is no model yet" in page("c.perfcamp")
        while campaign.status.error is None:
            job = campaign.ask()
            campaign.tell(job, 5 + job.configuration["n"])
        assert "still running" in page("c.perfcamp")
    assert "an estimate, with no bound" in page("c.perfcamp/model.json")
    assert (
        "results themselves"
        in perfcamp("report", "c.perfcamp", "-o", "c.perfcamp/store.sqlite", code=2).stderr
    )
    assert "cannot be written" in perfcamp("report", "c.perfcamp", "-o", "no/r.html", code=2).stderr


def test_a_tables_page_offers_only_what_is_possible_and_reaches_every_row(browser):
    rows = with_a_gap()
    rows[5]["time"] = "failed"
    perfcamp("report", learned(rows))
    sections = opened(browser, "m.html")
    assert "No row has pre=0 with post=0" in sections["answer"]
    names = [label.text for label in find(browser, "#controls label span")]
    texts = [[option.text for option in Select(own).options] for own in find(browser, "#controls select")]
    assert sorted(names) == ["block", "fast", "post", "pre", "ref"]
    for row in rows[5::16]:
        wanted = {**row, "ref": next(filter(row.get, REFS)), "fast": "on" if row["fast"] else "off"}
        for place, name in enumerate(names):
            shown = settings_in(
                browser.execute_script(SET_CONTROL, place, texts[place].index(str(wanted[name])))
            )
            assert ([shown[name] for name in REFS].count("on"), shown["pre"] + shown["post"] != "00") == (
                1,
                True,
            )
        figures = [float(own.get_attribute("data-value")) for own in find(browser, "#prediction .figure")]
        assert figures == ([] if row["time"] == "failed" else [pytest.approx(row["time"])])
        assert ("failed when it was tried" in find(browser, "#prediction")[0].text) == (not figures)
    find(browser, "#rows tbody tr")[0].click()
    assert find(browser, "#prediction .figure")[0].text == find(browser, "#answer .figure")[0].text


WRAPPED_FIGURES = """
return [...document.querySelectorAll('.figure, .number:is(td)')].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return new Set([...range.getClientRects()].map(box => Math.round(box.top))).size > 1;
}).length
"""


def test_many_metrics_with_long_names_fit_a_phone_in_the_dark(browser):
    names = ["innodb_buffer_pool_size", "innodb_buffer_pool_instances"]
    rows = [
        {
            names[0]: a,
            names[1]: b,
            **{f"time_of_step_{n}": 1234567.5 * (a * b + n * (9 - a)) for n in range(7)},
        }
        for a in range(1, 7)
        for b in (1, 2, 4)
    ]
    perfcamp("report", learned(rows, *(f"--metric=time_of_step_{n}" for n in range(7))))
    features = [{"name": "prefers-color-scheme", "value": "dark"}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    sections = opened(browser, "m.html", 360)
    assert (
        browser.execute_script("return getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"
    )
    assert browser.execute_script(WRAPPED_FIGURES) == 0
    assert "time_of_step_6" in sections["metrics"]
    for plot in ("effects", "interactions", "curves"):
        words = "".join(find(browser, f"#{plot}-plot svg")[0].get_attribute("textContent").split())
        assert all(name in words for name in names)


def test_ticks_that_are_close_get_more_digits():
    figure = plots.predicted_against_measured([(1.137, 1.138), (1.146, 1.145)], plots.Metric("time", "s"))
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert len(set(labels)) == len(labels) > 2
