"""Headless Chromium, which reaches nothing but the files that it is given."""

import contextlib
import os

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from support.tools import tool

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --disable-dev-shm-usage --hide-scrollbars --window-size=1400,1000"
)


@contextlib.contextmanager
def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    for flag in (*_FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # With both paths given, Selenium does not look for downloads.
    with webdriver.Chrome(options, webdriver.ChromeService(tool("chromedriver"))) as browser:
        browser.command_executor.client_config.timeout = 300  # A loaded machine draws slowly.
        yield browser


def open_report(browser, path):
    browser.get(path.as_uri())
    WebDriverWait(browser, 120).until(lambda _: browser.execute_script("return document.body.dataset.drawn"))
