"""A headless Chromium, and what a reader does with a report's controls."""

import shlex
import shutil

from selenium import webdriver

SET_CONTROL = """
const select = document.querySelectorAll("#controls select")[arguments[0]];
select.selectedIndex = arguments[1];
select.dispatchEvent(new Event("change"));
return document.getElementById("command").textContent;
"""


def chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = str(shutil.which("chromium"))
    quiet = ("gpu", "background-networking", "component-update", "sync", "crash-reporter", "dev-shm-usage")
    for flag in ("headless=new", "no-sandbox", "no-first-run", *(f"disable-{one}" for one in quiet)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def settings_in(command: str) -> dict[str, str]:
    """The configuration of the `perfcamp predict` that a page shows."""
    return dict(word.split("=", 1) for word in shlex.split(command) if "=" in word and word[:2] != "--")
