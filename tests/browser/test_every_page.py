"""Every page, at both widths: light, reachable, and no wider than the screen."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browsing import DESKTOP, PHONE, ask, send
from tests.stand_in import Call, Fail, Http
from tests.web.sites import searxng_answer

ANSWER = "# Hi\n- [x] a\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```python\nprint('hi')  # greet\n```\n\n$$x^2$$"
PAGES = [
    "/new",
    "/search?q=tea",
    "/memory",
    "/settings",
    "/prompts",
    "/account",
    "/usage",
    "/transfer",
    "/admin",
    "/admin/providers?preset=gemini",
    "/archive",
    "/bin",
]


@pytest.fixture
def app(start_app, stand_in):
    return start_app(searxng_url=stand_in.url)


def problems_of(page):
    found = Axe().run(page).response["violations"]
    problems = [(rule["id"], rule["nodes"][0]["html"]) for rule in found]
    if page.evaluate(
        "[document.documentElement, document.querySelector('main')].some(e => e.scrollWidth > e.clientWidth)"
    ):
        problems.append(("too wide", ""))
    return [(page.url, *problem) for problem in problems]


@pytest.mark.parametrize(
    "device",
    [DESKTOP, PHONE | {"color_scheme": "dark", "locale": "zh-CN"}],
    ids=["1280 light English", "390 dark Chinese"],
)
def test_axe_finds_nothing(site, open_page, stand_in, device):
    page = open_page(site, **device)
    results = searxng_answer(("https://tea.example/", "Tea"))
    stand_in.routes["/search"] = lambda _: Http(200, results)
    stand_in.will(Call("web_search", {"query": "tea"}))
    stand_in.will(ANSWER)
    page.click("#tool-switches summary")
    page.check("[name=web]")
    expect(ask(page, "I like tea").locator(".sources a")).to_have_text("Tea")
    stand_in.will("half", Fail("overloaded"))
    send(page, "more")
    page.locator("[data-status=failed] footer .i-more").click()
    page.click(".turn .menu .i-memory")
    expect(page.locator(".panel h2")).to_be_visible()
    page.click(".menu summary")
    problems = problems_of(page)

    chat_url = page.url
    page.goto(f"{chat_url}/share")
    page.click("main .primary")
    links = [page.url, page.input_value(".share-link input"), f"{chat_url}/share"]

    for url in [f"{chat_url}/settings", *links, *PAGES]:
        page.goto(url)
        problems += problems_of(page)
    page.context.clear_cookies()
    page.goto("/login")

    assert problems + problems_of(page) == []


def test_a_cold_chat_page_is_at_most_60_kb_and_comes_from_this_host_alone(page, site, stand_in):
    for _ in range(3):
        stand_in.will(ANSWER)
        ask(page, "hello")
    browser = page.context.new_cdp_session(page)
    browser.send("Network.clearBrowserCache")

    page.reload(wait_until="networkidle")

    loaded = page.evaluate(
        "performance.getEntries().filter(e => e.encodedBodySize).map(e => [e.name, e.encodedBodySize])"
    )
    assert 20_000 < sum(size for _, size in loaded) <= 60_000
    assert all(url.startswith(site.url) for url, _ in loaded)
