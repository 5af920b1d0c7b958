"""The sidebar and the device's appearance, as they work without JavaScript."""

from datetime import timedelta
from io import BytesIO
from urllib.parse import urlencode

import pytest
from PIL import Image

from database import now
from tests.seeding import seed_chat
from tests.visitor import HTMX, Page, Visitor
from views import sidebar


def seed_many(app, count):
    """Their addresses, the newest first."""
    start = now()
    return [
        seed_chat(app, 1, title=f"chat {n}", active_at=start - timedelta(seconds=n)) for n in range(count)
    ]


def row_menu(page, title):
    """Presses the button beside a chat."""
    button = page.html.find("button", attrs={"aria-label": f"Options: {title}"})
    fields = {field["name"]: field["value"] for field in page.html.select(f"#{button['form']} input")}
    return page.visitor.open(f"{button['formaction']}?{urlencode(fields)}")


def marked(page):
    return [link.text for link in page.html.select("#chat-list [aria-current]")]


def test_a_rows_menu_acts_on_its_chat_and_comes_back_to_the_page(ada, app):
    here, other = seed_many(app, 2)
    ada.new_project("Work")

    def press(label, row="Boats", **fields):
        assert row_menu(ada.open(here), row).form(label).submit(**fields).location == here
        return ada.open(here)

    assert "Boats" in press("Save", "chat 1", title="Boats").chat_list
    assert press("Pin").chat_list[:2] == ["Pinned", "Boats"]
    assert "Moved to the project." in press("Work").text
    assert ada.open(other).html.select_one("#chat-header .project").text == "Work"
    assert "Moved out of the project." in press("No project").text
    assert ada.open(other).html.select("#chat-header .project") == []
    deleted = press("Delete")
    assert "Boats" not in deleted.chat_list
    deleted.form("Undo").submit()
    archived = press("Archive")
    assert "Boats" not in archived.chat_list
    assert "Moved to Archived chats." in archived.text
    assert "Boats" in ada.open("/archive").text


@pytest.mark.parametrize("part", ["", "/settings"])
def test_deleting_the_chat_whose_page_is_open_leads_to_a_new_one(ada, app, part):
    url = seed_chat(app, 1, title="Boats")

    assert row_menu(ada.open(url + part), "Boats").form("Delete").submit().location == "/new"


def test_an_action_in_place_keeps_the_open_chats_header(ada, app):
    here, other = seed_many(app, 2)

    answer = Page(ada, ada.post(f"{other}/settings", data={"title": "Boats", "open": here[3:]}, headers=HTMX))

    assert answer.html.h1.text == "chat 0"
    assert [link.text for link in answer.html.select(".chat-row a")] == ["chat 0", "Boats"]


def test_an_open_chat_far_down_the_list_is_shown_above_it_until_its_row_is_listed(ada, app, monkeypatch):
    oldest = seed_many(app, 45)[-1]

    page = ada.open(oldest)
    assert page.chat_list[:2] == ["Current chat", "chat 44"]
    assert marked(page) == ["chat 44"]
    more = Page(ada, ada.get(page.html.select("#chat-list a")[-1]["href"], headers=HTMX))
    assert more.html.select_one("[aria-current]").text == "chat 44"

    monkeypatch.setattr(sidebar, "MOST_ROWS", 50)
    ada.client.set_cookie("sidebar_rows", "45")
    scrolled = ada.open(oldest)
    assert "Current chat" not in scrolled.chat_list
    assert marked(scrolled) == scrolled.chat_list[-1:] == ["chat 44"]

    monkeypatch.setattr(sidebar, "MOST_ROWS", 42)
    for cookie, rows in [("9999", 42), ("-1", 40), ("many", 40)]:
        ada.client.set_cookie("sidebar_rows", cookie)
        assert len(ada.open("/new").html.select(".chat-row")) == rows


def test_the_theme_and_the_sidebar_are_right_from_the_first_byte_of_every_page(ada):
    assert ada.open("/search?q=茶").form("Dark").submit().location == "/search?q=%E8%8C%B6"
    ada.open("/settings").form("Collapse the sidebar").submit()
    pages = [ada.open("/new"), Page(ada, ada.get("/nowhere"))]
    ada.post("/logout")

    for page in [*pages, ada.open("/login")]:
        assert (page.html.html["data-theme"], page.html.html["data-sidebar"]) == ("dark", "collapsed")
        assert page.html.select_one("[name=theme-color][media=all]")["content"] == "#171a22"


def test_an_unknown_theme_is_refused_and_next_never_leaves_the_site(ada):
    assert ada.post("/appearance", data={"theme": "pink"}).status_code == 422
    assert ada.post("/appearance", data={"theme": "dark", "next": "//other.example"}).location == "/"
    ada.client.set_cookie("theme", "pink")
    assert ada.open("/new").html.html["data-theme"] == "system"


def test_a_browser_without_cookies_gets_the_manifest_and_its_icons(ada, app):
    ada.post("/settings", data={"language": "zh"})
    head, stranger = ada.open("/new").html, Visitor(app)

    manifest = stranger.get(head.select_one("[rel=manifest]")["href"]).json

    assert (manifest["name"], manifest["display"], manifest["start_url"]) == ("勿忘我", "standalone", "/")
    apple = {"src": head.select_one("[rel=apple-touch-icon]")["href"], "sizes": "180x180"}
    for icon in [*manifest["icons"], apple]:
        width, height = Image.open(BytesIO(stranger.get(icon["src"], buffered=True).data)).size
        assert f"{width}x{height}" == icon["sizes"]


def test_an_edit_says_how_many_later_messages_stay_with_the_old_version(ada, app):
    ada.open_chat(seed_chat(app, 4))
    _first, second, third, last = (f"{turn.url}/edit" for turn in ada.open().turns)

    assert "Your 2 later messages and their answers stay" in ada.open(second).text
    assert "The old version is kept" in ada.open(last).text

    ada.open(second).form("Send as a new version").submit(question="other")
    assert "The old version is kept" in ada.open(f"{ada.settled().turns[-1].url}/edit").text
    assert "Your 1 later message and its answer stay" in ada.open(third).text
