"""Fixtures for tests in Chromium. Any error in a page's console fails the test."""

import shutil
from contextlib import contextmanager, suppress
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

import accounts
from commands import installation
from errors import UserError
from tests.servers import HOST, eventually, need
from tests.visitor import PASSWORD

BOX = "[name=message]"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


@pytest.fixture(scope="session")
def browser():
    # The full browser loads pages of its own for every context, which takes longer than most tests.
    chromium = shutil.which("chromium-headless-shell") or need("chromium")
    expect.set_options(timeout=15_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, environment):
    """Opens `server.url` as a new device, signed in. A test that expects errors clears `page.errors`."""
    contexts, errors = [], []

    def open_page(server, name="ada", **options):
        with suppress(UserError), installation():
            accounts.add_user(name, PASSWORD, admin=name == "ada")
        context = browser.new_context(base_url=server.url, ignore_https_errors=True, **DESKTOP | options)
        contexts.append(context)
        context.set_default_timeout(15_000)
        context.on("console", lambda message: message.type == "error" and errors.append(message.text))
        context.on("weberror", lambda failure: errors.append(str(failure.error)))
        page = context.new_page()
        page.errors = errors
        page.goto("/login")
        sign_in(page, name)
        return page

    yield open_page
    seen = list(errors)
    for context in contexts:
        context.close()
    assert seen == []


@contextmanager
def serving(app):
    """An in-process app on a port, which is quicker to start than gunicorn."""
    server = make_server(HOST, 0, app, threaded=True)
    server.url = f"http://{HOST}:{server.port}"
    Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()


@pytest.fixture
def site(app):
    with serving(app) as server:
        yield server


@pytest.fixture
def page(site, open_page):
    return open_page(site)


def sign_in(page, name="ada"):
    page.fill("[name=username]", name)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.wait_for_selector("textarea[name=message]")
    page.wait_for_load_state()


class Held:
    """Keeps the page's requests to an address from leaving, as a slow network would."""

    def __init__(self, page, pattern, times=None):
        self._page, self._routes, self._released = page, [], False
        page.route(pattern, self._hold, times=times)

    def _hold(self, route):
        route.continue_() if self._released else self._routes.append(route)

    def _first(self):
        # Playwright hands over a request only during a call to it.
        return eventually(lambda: self._page.evaluate("1") and self._routes)[0]

    def release(self):
        self._first()
        self._released = True
        for route in self._routes:
            route.continue_()

    def fail(self):
        self._first().abort()


def attach(page, *names):
    files = [{"name": f"{name}.txt", "mimeType": "text/plain", "buffer": name.encode()} for name in names]
    page.set_input_files("[name=files]", files)


def enter(page, text):
    page.locator(BOX).press_sequentially(text)
    page.keyboard.press("Enter")


def send(page, text):
    """Send a message, and return its turn once the page shows it."""
    # Not by their count, since older turns may arrive meanwhile.
    newest = page.locator(".turn").evaluate_all("turns => turns.at(-1)?.id")
    page.fill("[name=message]", text)
    page.click("#composer .i-send")
    turn = page.locator(f"#{newest} ~ .turn" if newest else ".turn").first
    return page.locator(f"#{turn.get_attribute('id')}")


def ask(page, text):
    turn = send(page, text)
    expect(turn).to_have_attribute("data-status", "done")
    return turn
