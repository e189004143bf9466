"""Whether the reports on the fifteen public tables offer impossible configurations, seen in a browser.

It sets random controls to random values. It then sets the controls to random rows of the table, to see that
those can be reached. In a table that has the whole space, whatever is no row is impossible. The other tables
have a feature model.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from selenium.webdriver import Chrome

from benchmarks.browser import SET_CONTROL, chromium, settings_in
from benchmarks.common import SHARED, answer, perfcamp, print_table, public_table
from benchmarks.systems import PUBLIC
from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.tables.settings import read_settings
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.wording import value_text

PARTIAL = ("ajstats", "sqlite")
CHANGES, TARGETS = 500, 5
CONTROLS = """
return [...document.querySelectorAll("#controls label")].map(
    label => [label.firstChild.textContent, [...label.lastChild.options].map(option => option.text)])
"""


def judge(system: str, results: Results) -> Callable[[Configuration], bool]:
    """Whether a configuration is possible."""
    if system not in PARTIAL:
        return lambda configuration: results.model.space.key(configuration) in results.values
    features = load_space(SHARED / "models" / "papers" / f"{system}.xml")
    names = {name.casefold(): name for name in features.options}
    varied = [
        name
        for name, cells in zip(results.model.space.options, zip(*results.values, strict=True), strict=True)
        if len(set(cells)) > 1
    ]

    def is_possible(configuration: Configuration) -> bool:
        values = {names[name.casefold()]: configuration[name] for name in varied}
        return (
            results.model.space.key(configuration) in results.values
            or Population(features.fixing(values)).size != 0
        )

    return is_possible


def trial(browser: Chrome, system: str, folder: Path) -> list[object]:
    model, page, rng = folder / "model.json", folder / f"{system}.html", random.Random(0)
    perfcamp("learn", public_table(system), "-o", model)
    perfcamp("report", model, "-o", page)
    results = Results.load(model)
    space, is_possible = results.model.space, judge(system, results)
    browser.get(page.as_uri())
    while not browser.find_elements("css selector", "#rows td"):
        time.sleep(0.1)
    controls = browser.execute_script(CONTROLS)

    def set_control(place: int, index: int) -> Configuration:
        return read_settings(settings_in(browser.execute_script(SET_CONTROL, place, index)), space, system)

    places = (rng.randrange(len(controls)) for _ in range(CHANGES))
    shown = {space.key(set_control(place, rng.randrange(len(controls[place][1])))) for place in places}
    shown |= {space.key(pick["configuration"]) for pick in answer("best", model, "-n", 5)["configurations"]}
    reached = 0
    for key in rng.sample(list(results.values), TARGETS):
        wanted = results.shown(space.configuration(key))
        for place, (name, texts) in enumerate(controls):
            last = set_control(place, texts.index(value_text(wanted[name])))
        reached += space.key(last) == key
    impossible = sum(not is_possible(space.configuration(key)) for key in shown)
    return [system, len(shown), len(shown - results.values.keys()), impossible, f"{reached} of {TARGETS}"]


def main() -> None:
    header = ["System", "Configurations seen", "Of those, predicted", "Impossible", "Rows reached"]
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        print_table(header, (trial(browser, system, Path(folder)) for system in sys.argv[1:] or PUBLIC))


if __name__ == "__main__":
    main()
