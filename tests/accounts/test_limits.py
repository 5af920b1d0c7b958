from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from io import BytesIO
from threading import Event

import pytest

import accounts
from accounts import passwords
from models import RateCounter, Turn
from tests.accounts.steps import count, let_pass, together, try_password
from tests.servers import eventually
from tests.visitor import PASSWORD, Visitor


def guess(visitor, times, name="ada", address="203.0.113.1"):
    return [try_password(visitor, name, "wrong password", address).status_code for _ in range(times)]


@pytest.mark.both_databases
def test_after_ten_wrong_passwords_even_the_right_one_must_wait(app, ada, stranger):
    assert guess(stranger, 5) + guess(stranger, 5, " ADA") == [422] * 10

    refused = try_password(stranger, "ada", address="203.0.113.1")

    assert refused.status_code == 429
    assert "Try again in 15 minutes" in refused.text
    assert 0 < int(refused.headers["Retry-After"]) <= 900
    let_pass(app, 900)
    assert try_password(stranger, "ada", address="203.0.113.1").status_code == 303


def test_a_stranger_cannot_lock_the_owner_out(app, ada, bo, stranger):
    ada.post("/logout")

    assert guess(stranger, 11)[-1] == 429

    assert try_password(Visitor(app), "ada", address="198.51.100.7").status_code == 303
    assert try_password(ada, "ada", address="203.0.113.1").status_code == 303
    assert try_password(Visitor(app), "bo", address="203.0.113.1").status_code == 303


def test_neither_another_account_nor_a_forged_header_nor_a_new_ipv6_address_buys_guesses(ada, bo):
    assert [guess(bo, 1, address=f"2001:db8::{number}")[0] for number in range(10)] == [422] * 10

    forged = try_password(bo, "ada", address="2001:db8::99", headers={"X-Forwarded-For": "198.51.100.7"})

    assert forged.status_code == 429
    assert guess(bo, 1, address="2001:db8:0:1::1") == [422]


def test_a_known_browser_and_an_unknown_name_are_limited_too(ada, stranger):
    assert guess(ada, 11) == guess(stranger, 11, "nobody") == [422] * 10 + [429]


def test_one_address_cannot_try_a_password_on_every_name(ada, stranger):
    assert [guess(stranger, 1, f"name {number}")[0] for number in range(101)] == [422] * 100 + [429]


def test_a_signed_in_browser_cannot_guess_the_current_password(ada):
    form = ada.open("/account").form("Change password")

    statuses = [
        form.submit(current="wrong password", password="a new password").status_code for _ in range(11)
    ]

    assert statuses == [422] * 10 + [429]


@pytest.mark.both_databases
def test_guesses_sent_together_are_counted_exactly_and_right_passwords_not_at_all(app, ada, start_app):
    workers = [app, start_app()] * 8

    def burst(password):
        tries = [partial(try_password, Visitor(worker), "ada", password) for worker in workers]
        return Counter(response.status_code for response in together(*tries))

    assert burst(PASSWORD) == {303: 16}
    assert burst("wrong password") == {422: 10, 429: 6}


def test_a_queue_of_sign_ins_hashes_two_at_a_time_and_holds_up_no_reply(app, ada, monkeypatch):
    hashing, release, matches = [], Event(), passwords._matches

    def held(*arguments):
        hashing.append(arguments)
        release.wait()
        return matches(*arguments)

    monkeypatch.setattr(passwords, "_matches", held)
    # More than the database's pool has connections.
    with ThreadPoolExecutor(40) as pool:
        queue = [pool.submit(try_password, Visitor(app), "ada") for _ in range(40)]
        try:
            eventually(lambda: len(hashing) >= 2)
            assert ada.ask("Still there?").status == "done"
            assert len(hashing) == 2
        finally:
            release.set()
    assert {waiting.result().status_code for waiting in queue} == {303}


def test_too_many_messages_are_refused_with_the_wait_and_the_draft(start_app, add_user):
    app = start_app(messages_per_minute=2)
    ada, bo = Visitor(app, add_user("ada")), Visitor(app, add_user("bo"))
    ada.ask("one")
    ada.ask("two")

    refused = ada.send("还有一个问题")

    assert refused.status_code == 429
    assert "2 messages a minute. Send this again in" in refused.text
    assert "还有一个问题</textarea>" in refused.text
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    assert ada.post(f"{ada.open().turns[-1].url}/regenerate").status_code == 429
    assert bo.ask("mine").status == "done"
    let_pass(app, 60)
    assert ada.ask("还有一个问题").status == "done"


@pytest.mark.both_databases
def test_messages_sent_together_to_two_workers_are_counted_exactly(start_app, add_user):
    workers = [start_app(messages_per_minute=5, messages_per_day=100) for _ in range(2)]
    ada = Visitor(workers[0], add_user("ada"))
    forms = [ada.on(worker).open("/new").composer for worker in workers * 6]

    responses = together(*(partial(form.submit, message="Hello") for form in forms))

    assert Counter(response.status_code for response in responses) == {303: 5, 429: 7}
    assert count(workers[0], Turn) == 5


@pytest.mark.both_databases
def test_refused_and_repeated_messages_use_none_of_the_daily_allowance(start_app, add_user, monkeypatch):
    monkeypatch.setattr("chat.allowances.now", lambda: datetime(2030, 1, 1, 19, tzinfo=UTC))
    app = start_app(messages_per_minute=1, messages_per_day=2)
    ada = Visitor(app, add_user("ada"))
    form = ada.open("/new").composer

    assert [form.submit(message=text).status_code for text in ("one", "one", "two", "")] == [
        303,
        303,
        429,
        422,
    ]
    let_pass(app, 60)
    assert form.submit(message="two").status_code == 303

    assert "2 messages a day. Send this again in 5 hours" in form.submit(message="three").text
    let_pass(app, 5 * 3600)
    assert form.submit(message="three").status_code == 303


def test_full_storage_refuses_files_and_messages_until_room_is_made(start_app, add_user):
    ada = Visitor(start_app(storage_mb=1), add_user("ada"))
    upload = ada.post("/attachments", data={"file": (BytesIO(b"word " * 200_001), "long.txt")})
    assert upload.status_code == 413
    ada.ask("长" * 170_000)
    full_chat = ada.chat_url

    ada.new_chat()
    refused = ada.send("One more")

    assert refused.status_code == 413
    assert "empty the bin" in refused.text
    assert "One more</textarea>" in refused.text
    ada.post(f"{full_chat}/delete")
    ada.post(f"{full_chat}/erase")
    assert ada.ask("One more").status == "done"


@pytest.mark.both_databases
def test_tidying_removes_only_the_tallies_whose_time_is_over(app, ada, stranger):
    let_pass(app, 900)
    guess(stranger, 10)
    before = count(app, RateCounter)

    with app.app_context():
        accounts.delete_expired()

    assert (before, count(app, RateCounter)) == (4, 2)
    assert guess(stranger, 1) == [429]
