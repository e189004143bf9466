"""The report, in a real browser."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from selenium import webdriver

from orchestrator import Campaign
from tests.support import answer, perfcamp, require_tools, write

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
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ("gpu", "background-networking", "component-update", "sync", "crash-reporter", "dev-shm-usage")
    for flag in ("headless=new", "no-sandbox", "no-first-run", *(f"disable-{one}" for one in quiet)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_the_page_is_whole_offline_and_readable_and_shows_hostile_text_as_text(browser):
    perfcamp("run", write("c.toml", CAMPAIGN), code=3)
    written = answer("report", "c.perfcamp", "--svg", "plots")
    address = Path(written["report"]).absolute().as_uri()
    browser.get_log("performance")
    for width in (360, 1280):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        browser.get(address)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        assert browser.execute_script(SMALLEST_TEXT) >= 9
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [one["params"] for one in events if one["method"] == "Network.requestWillBeSent"]
    assert {one["request"]["url"] for one in sent if one["documentURL"] == address} == {address}

    assert browser.find_elements("css selector", "script, img") == []
    sections = {one.get_attribute("id"): one.text for one in browser.find_elements("css selector", "section")}
    assert " ".join(sections) == "verdict accuracy effects models best trade-off hosts failures reproduce"
    assert "before it had shown that the model meets the target" in sections["verdict"]
    assert SCRIPT in sections["effects"]
    assert IMAGE in sections["failures"]
    assert {Path(one).stem for one in written["plots"]} == {"learning", "predictions", "effects", "trade-off"}
    assert all(ElementTree.parse(one).getroot().tag.endswith("svg") for one in written["plots"])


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
