"""Listing, arranging, binning and paging chats."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select

from app import delete_expired
from database import db, now
from models import Turn, User
from tests.seeding import seed_chat
from tests.test_long_jobs import outcome
from tests.visitor import HTMX, Page


def count_turns(app):
    with app.app_context():
        return db.session.scalar(select(func.count(Turn.id)))


def test_chats_are_grouped_by_date_in_the_users_time_zone(ada, app, monkeypatch):
    monkeypatch.setattr("chat.listing.now", lambda: datetime(2027, 3, 10, 17, tzinfo=UTC))
    for title, when in {"noon": (3, 10, 12), "week": (3, 6, 12), "old": (1, 5, 12)}.items():
        seed_chat(app, 1, title=title, active_at=datetime(2027, *when, tzinfo=UTC))
    assert ada.open("/new").chat_list == ["Today", "noon", "Previous 7 days", "week", "January 2027", "old"]

    ada.post("/settings", data={"timezone": "Asia/Shanghai"})

    assert ada.open("/new").chat_list[:2] == ["Yesterday", "noon"]


@pytest.mark.both_databases
def test_the_list_is_paged_without_gaps_even_when_times_tie(ada, app):
    moment = now()
    for n in range(45):
        seed_chat(app, 1, title=f"chat {n}", active_at=moment)
    first = ada.open("/new")

    more = ada.get(first.html.select("#chat-list a")[-1]["href"], headers=HTMX)

    titles = first.chat_list[1:-1] + [link.text for link in Page(ada, more).html.select("h2, a")]
    assert sorted(titles) == sorted(f"chat {n}" for n in range(45))


def test_rename_pin_and_archive(ada):
    ada.ask("first")
    url = ada.chat_url
    ada.new_chat()
    ada.ask("second")

    ada.open(url).form("Rename").submit(title="  我的\n标题 ")
    ada.open(url).form("Pin").submit()
    assert ada.open().chat_list == ["Pinned", "我的 标题", "Today", "second"]
    assert ada.open(url).form("Rename").submit(title=" ").status_code == 422

    ada.open(url).form("Archive").submit()
    assert ada.open().chat_list == ["Today", "second"]

    ada.open("/archive").form("Unarchive").submit()
    assert "我的 标题" in ada.open().chat_list


def test_a_deleted_chat_can_be_undone_or_restored_next_day(ada, app, monkeypatch):
    url = seed_chat(app, 30)
    after = ada.open(ada.post(f"{url}/delete").location)
    assert after.chat_list == []
    assert ada.get(url).status_code == 404
    after.form("Undo").submit()
    assert ada.open("/").questions[-1] == "q30"

    ada.post(f"{url}/delete")
    monkeypatch.setattr("chat.bin.now", lambda: now() + timedelta(days=29))
    with app.app_context():
        delete_expired()
    ada.open("/bin").form("Restore").submit()

    assert ada.open(url).questions[-1] == "q30"


def test_the_bin_empties_after_thirty_days(ada, app, monkeypatch):
    ada.ask("gone soon")
    seed_chat(app, 2)
    ada.post(f"{ada.chat_url}/delete")

    monkeypatch.setattr("chat.bin.now", lambda: now() + timedelta(days=31))
    with app.app_context():
        delete_expired()
        assert db.session.scalar(select(User.stored_bytes)) == 0

    assert count_turns(app) == 2


@pytest.mark.both_databases
def test_ten_thousand_turns_can_be_branched_and_deleted_for_good(ada, app):
    ada.chat_url = url = seed_chat(app, 10_000)
    ada.post(f"{url}/turns/2/regenerate")
    assert ada.settled().questions == ["q1", "q2"]
    ada.post(f"{url}/turns/2/show")
    assert ada.open().questions[-1] == "q10000"
    assert ada.post(f"{url}/erase").status_code == 404

    ada.post(f"{url}/delete")
    response = ada.open("/bin").form("Delete now").submit()

    assert outcome(ada, response) == "The chats are permanently deleted."
    assert count_turns(app) == 0
    assert "Nothing here" in ada.open("/bin").text


def test_a_long_chat_opens_at_its_end_and_can_be_linked_anywhere(ada, app):
    url = seed_chat(app, 200)

    assert ada.open(url).questions == [f"q{n}" for n in range(189, 201)]
    middle = ada.open(f"{url}?turn=100")
    assert middle.questions == [f"q{n}" for n in range(91, 111)]

    older, newer = (ada.get(link["hx-get"], headers=HTMX) for link in middle.html.select("a.more"))
    assert Page(ada, older).questions == [f"q{n}" for n in range(71, 91)]
    assert Page(ada, newer).questions == [f"q{n}" for n in range(111, 131)]
