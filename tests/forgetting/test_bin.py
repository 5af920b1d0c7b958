"""Moving many chats to the bin, and emptying it."""

from datetime import timedelta

import pytest

from database import now
from tests.seeding import seed_chat


def in_bin(visitor):
    return [" ".join(row.div.text.split()) for row in visitor.open("/bin").html.select("main li")]


@pytest.mark.both_databases
def test_the_bin_is_ordered_by_deletion_and_shows_the_days_left(ada, app, monkeypatch):
    old, new = (seed_chat(app, 1, title=title) for title in ("old", "new"))
    ada.post(f"{new}/delete")
    monkeypatch.setattr("chat.bin.now", lambda: now() + timedelta(days=10, hours=1))

    ada.post(f"{old}/delete")

    assert in_bin(ada) == ["old 30 days left", "new 20 days left"]


@pytest.mark.both_databases
def test_selected_chats_go_to_the_bin_together_and_come_back_together(ada, bo, app):
    ids = [seed_chat(app, 1, title=title).removeprefix("/c/") for title in "abc"]
    strangers = seed_chat(app, 1, name="bo")

    response = ada.open("/chats").form("Move selected to the bin").submit(chat=[*ids[:2], strangers[3:]])

    after = ada.open(response.location)
    assert after.chat_list == ["Today", "c"]
    assert "2 chats are in the bin" in after.text
    assert bo.get(strangers).status_code == 200
    after.form("Undo").submit()
    assert ada.open("/chats").chat_list == ["Today", "c", "b", "a"]


@pytest.mark.both_databases
def test_empty_erases_every_page_of_the_bin_but_nothing_put_there_since(ada, bo, app, monkeypatch):
    monkeypatch.setattr("chat.bin.CHATS_PER_PAGE", 2)
    *seen, later = (seed_chat(app, 1, title=title) for title in "abcd")
    bo.post(f"{seed_chat(app, 1, name='bo')}/delete")
    ada.post("/chats/delete", data={"chat": [url.removeprefix("/c/") for url in seen]})
    first_page = ada.open("/bin")
    assert len(ada.open(first_page.html.find("a", string="Older chats")["href"]).html.select("main li")) == 1
    ada.post(f"{later}/delete")

    first_page.form("Empty the bin").submit()

    assert in_bin(ada) == ["d 30 days left"]
    assert [ada.post(f"{url}/restore").status_code for url in seen] == [404] * 3
    assert len(in_bin(bo)) == 1


def test_moving_no_chat_to_the_bin_says_what_to_do(ada):
    ada.ask("Hello")

    assert "Tick the chats" in ada.open(ada.post("/chats/delete").location).text
