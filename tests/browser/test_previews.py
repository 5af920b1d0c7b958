"""Previews of Mermaid, SVG and HTML blocks in Chromium."""

import socket
from contextlib import ExitStack, contextmanager
from select import select
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.browsing import PHONE, ask, send, sign_in
from tests.servers import HOST, Nginx, eventually, free_port, need

# Every way out that needs no click. `URL` and `STUN` stand for a listener's addresses.
SENDING = """
<link rel="preconnect" href="URL"><link rel="dns-prefetch" href="URL"><link rel="prefetch" href="URL/a">
<link rel="preload" as="image" href="URL/b"><link rel="icon" href="URL/c">
<base href="URL/"><meta http-equiv="refresh" content="1; url=URL/d">
<script>
  const peer = new RTCPeerConnection({ iceServers: [{ urls: "STUN" }] });
  peer.createDataChannel("");
  peer.setLocalDescription();
  fetch("URL/e"); navigator.sendBeacon("URL/f"); new WebSocket("URL/g".replace("http", "ws"));
  document.title = "ran";
</script>
<script type="speculationrules">{"prefetch": [{"urls": ["URL/h"]}]}</script>
<style>
  @import "URL/i";
  @font-face { font-family: far; src: url("URL/j"); }
  h1 { color: rgb(1, 2, 3); font-family: far; background: url("URL/k"); }
</style>
<link rel="stylesheet" href="URL/l">
<h1>Shown</h1>
<img src="URL/m" srcset="URL/n 2x" onerror="document.title = 'ran'"><video src="URL/o" poster="URL/p"></video>
<iframe name="documentElement" src="URL/q"></iframe><iframe srcdoc="<link rel=preconnect href=URL>"></iframe>
<object data="URL/r"></object><embed src="URL/s">
<noscript><link rel="preconnect" href="URL"></noscript>
<div><template shadowrootmode="open"><link rel="preconnect" href="URL"></template></div>
"""
# Each of these has the text "go".
CLICKED = """
<a href="URL/t" ping="URL/u">go</a> <a href="URL/v" target="_top">go</a>
<a href="URL/w" target="_blank">go</a>
<form action="URL/x"><input name="getAttributeNames">
<button>go</button><button formaction="URL/y">go</button></form>
"""
DRAWING = """<svg xmlns="http://www.w3.org/2000/svg" width="300" height="200" onload="fetch('URL/z')">
<image href="URL/1" width="9" height="9"/><use href="URL/2#a"/>
<a xlink:href="URL/3"><text y="50">go</text></a>
<a><set attributeName="href" to="URL/4"/><text y="99">go</text></a>
<foreignObject><link rel="preconnect" href="URL"/></foreignObject></svg>"""
DIAGRAM = """flowchart LR
  A[go] --> B["<img src='URL/5'> far"]
  C@{ img: "URL/6", label: "picture" }
  click A "URL/7"
"""
READING = """() => [() => document.cookie, () => localStorage, () => top.document]
    .map((read) => { try { return read() } catch (error) { return error.name } })"""


@contextmanager
def listening():
    """Gives a function that fills in a listener's addresses, and one that tells what has reached it."""
    with ExitStack() as stack:
        port = free_port()
        tcp = stack.enter_context(socket.create_server((HOST, port)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind((HOST, 0))
        stun = f"stun:{HOST}:{udp.getsockname()[1]}"
        yield (
            lambda code: code.replace("URL", f"http://{HOST}:{port}").replace("STUN", stun),
            lambda: {"tcp" if each is tcp else "udp" for each in select([tcp, udp], [], [], 0)[0]},
        )


def block(language, code):
    return f"```{language}\n{code.strip()}\n```\n\n"


def preview(page, number):
    page.get_by_role("button", name="Preview").nth(number).click()
    return page.frame_locator("#preview iframe.drawn")


def close(page):
    page.locator("#preview").get_by_role("button", name="Close").click()
    expect(page.locator("#preview")).to_have_count(0)


@pytest.fixture
def page_with_profile(browser, site, ada, tmp_path):
    """Other tests browse incognito, where Chromium opens no connection in advance."""
    options = {"executable_path": need("chromium"), "base_url": site.url}
    with browser.browser_type.launch_persistent_context(tmp_path / "profile", **options) as context:
        (page,) = context.pages
        page.goto("/login")
        sign_in(page)
        yield page


def test_a_preview_can_send_nothing(page_with_profile, stand_in):
    page = page_with_profile
    with listening() as (aimed, reached), listening() as (aimed_elsewhere, reached_elsewhere):
        blocks = block("html", SENDING + CLICKED) + block("svg", DRAWING) + block("mermaid", DIAGRAM)
        stand_in.will(aimed(blocks))
        ask(page, "draw")
        address = page.url

        for number, links in enumerate([5, 2, 1]):
            frame = preview(page, number)
            expect(frame.get_by_text("go", exact=True)).to_have_count(links)
            for link in frame.get_by_text("go", exact=True).all():
                link.click()
            if number == 0:
                expect(frame.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
                expect(page.locator("#preview [role=status]")).to_contain_text(
                    "runs no scripts", use_inner_text=True
                )
                assert frame.locator("h1").evaluate("document.title") == ""
                assert frame.locator("h1").evaluate(READING) == ["SecurityError"] * 3
            close(page)
        assert (page.url, page.context.pages) == (address, [page])

        # Outside a preview, even this is heard. By then anything from the previews has arrived too.
        unguarded = aimed_elsewhere('<link rel="preconnect" href="URL">')
        page.route("/open", lambda route: route.fulfill(body=unguarded, content_type="text/html"))
        page.goto("/open")
        eventually(reached_elsewhere)

        assert reached() == set()


def test_diagrams_are_drawn_on_demand_on_a_dark_phone_behind_nginx(serve, open_page, stand_in, tmp_path):
    with Nginx(tmp_path / "nginx", serve(), site=True) as proxy:
        page = open_page(proxy, color_scheme="dark", **PHONE)
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        blocks = block("mermaid", "flowchart LR\n  泡茶 --> Drink") + block(
            "mermaid", "flowchart LR\n  A --> ("
        )
        stand_in.will(blocks + block("python", "1") + "```html\n<p>un", go_on := Event(), "finished</p>\n```")
        turn = send(page, "draw")
        buttons = turn.get_by_role("button", name="Preview")
        expect(turn.locator(".answer")).to_contain_text("<p>un")
        expect(buttons).to_have_count(2)
        assert not [url for url in requested if "preview" in url or "mermaid" in url]

        frame = preview(page, 0)
        expect(frame.get_by_text("泡茶")).to_be_in_viewport()
        expect(frame.locator("html")).to_have_css("background-color", "rgb(23, 26, 34)")
        page.keyboard.press("Escape")
        expect(page.locator("#preview")).to_have_count(0)
        expect(buttons.first).to_be_focused()

        preview(page, 1)
        expect(page.get_by_text("This code has an error")).to_be_visible()
        expect(page.locator("#preview pre")).to_contain_text("line 2")
        go_on.set()
        expect(turn).to_have_attribute("data-status", "done")
        close(page)

        preview(page, 2).get_by_text("unfinished").click()
        page.keyboard.press("Escape")
        expect(page.locator("#preview")).to_have_count(0)
