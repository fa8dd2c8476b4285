"""The page in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WATCH_PLAYBACK = """
window.played = [];
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
  played.push({ media: this, from: this.currentTime });
  return play.call(this);
};
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """It must raise no error, break no policy, and ask no other host for anything."""
    context = browser.new_context(viewport={"width": 1280, "height": 860})
    page, faults = context.new_page(), []
    page.add_init_script(WATCH_PLAYBACK)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: "//127.0.0.1:" not in request.url and faults.append(request.url))
    yield page
    context.close()
    assert faults == []


def sign_in(page, server, role="reviewer", view=""):
    page.goto(f"{server.url}/{view}")
    page.get_by_label("Token").fill(f" {server.tokens.get(role, role)} ")
    page.keyboard.press("Enter")
