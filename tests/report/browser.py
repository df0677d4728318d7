"""Headless Chromium and Firefox, for the tests and the benchmark of the page."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.support.ui import WebDriverWait

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,1100"
).split()
# Beside those with which geckodriver turns updates and telemetry off.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
}


def programs(name: str) -> tuple[str | None, str | None]:
    """The browser and its driver."""
    if name == "chromium":
        return shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    driver = shutil.which("geckodriver", path=TOOLS / "geckodriver/bin") or shutil.which("geckodriver")
    return shutil.which("firefox-esr"), driver


def start(name: str = "chromium") -> WebDriver:
    program, driver = programs(name)
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location = program
    if name == "chromium":
        for flag in CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        return webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)
    for flag in ("--headless", "--width=1280", "--height=1100"):
        options.add_argument(flag)
    for key, value in FIREFOX_PREFERENCES.items():
        options.set_preference(key, value)
    service = webdriver.firefox.service.Service(driver, log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


def settle(browser: WebDriver) -> None:
    """Waits until all that is in view has been loaded and drawn."""
    script = """const done = arguments[0];
        requestAnimationFrame(() => requestAnimationFrame(() =>
            done(document.getElementById("pixels")?.getAttribute("aria-busy") !== "true")));"""
    WebDriverWait(browser, 120, poll_frequency=0.01).until(lambda _: browser.execute_async_script(script))
