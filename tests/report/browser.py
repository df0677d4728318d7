"""Headless Chromium, for the tests and the benchmark of the page."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import WebDriverWait

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,1100"
).split()


def start() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(DRIVER), options=options)


def settle(browser: webdriver.Chrome) -> None:
    """Waits until all that is in view has been loaded and drawn."""
    script = """const done = arguments[0];
        requestAnimationFrame(() => requestAnimationFrame(() =>
            done(document.getElementById("pixels").getAttribute("aria-busy") !== "true")));"""
    WebDriverWait(browser, 120, poll_frequency=0.01).until(lambda _: browser.execute_async_script(script))
