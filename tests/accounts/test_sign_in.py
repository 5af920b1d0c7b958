import runpy
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from sqlalchemy import event

import accounts
from accounts import devices, passwords
from database import db, now
from errors import UserError
from models import SignIn, User
from tests.accounts.steps import admin_page, change_all, count, is_signed_in, try_password
from tests.visitor import HTMX, PASSWORD, Page, Visitor


def next_of(location):
    assert urlsplit(location).path == "/login"
    return parse_qs(urlsplit(location).query).get("next", [None])[0]


@pytest.mark.both_databases
def test_names_match_regardless_of_case_width_and_spaces(app, add_user):
    for name in ("Ada King", "王小明", "𠮷田", "e", "é"):
        add_user(name)

    for typed, name in {
        " ADA  king ": "Ada King",
        "ａｄａ\u3000ｋｉｎｇ": "Ada King",
        "王小明 ": "王小明",
    }.items():
        assert (
            Visitor(app, typed).open("/account").html.select_one("[autocomplete=username]")["value"] == name
        )
    with pytest.raises(UserError, match="is taken"):
        add_user("ada KING")


@pytest.mark.parametrize("name", ["", "  ", "a\0b", "ada\u200b", "\u202eada", "x" * 65, "ﷺ" * 64, "\udcff"])
def test_a_name_that_cannot_be_read_or_stored_is_refused(add_user, name):
    with pytest.raises(UserError, match="Choose a name"):
        add_user(name)


def test_a_password_is_any_eight_characters_and_is_never_trimmed_or_cut(app, stranger):
    long = "勿忘我 🦊" * 200
    with app.app_context():
        accounts.add_user("ada", long)
        accounts.add_user("bo", " caf\u00e9 ok")
        for refused in ("七个字不够长啊", "x" * 1025):
            with pytest.raises(UserError, match="Choose a password"):
                accounts.add_user("cy", refused)

    assert try_password(stranger, "ada", long[:-1]).status_code == 422
    assert try_password(stranger, "ada", long).status_code == 303
    assert try_password(stranger, "bo", "caf\u00e9 ok").status_code == 422
    assert try_password(stranger, "bo", " cafe\u0301 ok").status_code == 303


def test_passwords_are_hashed_at_no_less_than_the_owasp_cost():
    untouched = runpy.run_path(passwords.__file__)["hasher"]

    assert untouched.hash(PASSWORD).startswith("$argon2id$")
    assert untouched.memory_cost >= 46 * 1024


def test_an_unknown_name_gets_the_same_answer_for_the_same_work(ada, stranger, monkeypatch):
    work = []
    monkeypatch.setattr(passwords, "hasher", Counting(passwords.hasher, work))

    known, unknown = (try_password(stranger, name, "wrong password") for name in ("ada", "zed"))

    assert (known.status_code, known.text) == (unknown.status_code, unknown.text.replace("zed", "ada"))
    assert work == ["verify", "hash"]


class Counting:
    def __init__(self, hasher, calls):
        self.hasher, self.calls = hasher, calls

    def __getattr__(self, name):
        self.calls.append(name)
        return getattr(self.hasher, name)


def test_a_refused_sign_in_keeps_the_name_and_the_destination_but_not_the_password(ada, stranger):
    form = stranger.open("/usage").form("Sign in")

    refused = Page(stranger, form.submit(username="ada", password="wrong password"))

    assert refused.html.select_one("[name=username]")["value"] == "ada"
    assert "wrong password" not in refused.response.text
    assert refused.form("Sign in").submit(username="ada", password=PASSWORD).location == "/usage"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_cookies_are_http_only_and_same_site_and_secure_over_https(ada, stranger, scheme):
    cookies = try_password(stranger, "ada", base_url=f"{scheme}://localhost").headers.getlist("Set-Cookie")

    assert len(cookies) == 2
    for cookie in cookies:
        flags = [part.partition("=")[0] for part in cookie.split("; ")]
        assert {"HttpOnly", "SameSite", "Expires"} <= set(flags)
        assert ("Secure" in flags) == (scheme == "https")


def test_next_leads_only_within_the_site(ada, stranger):
    elsewhere = [
        "https://evil.example",
        "//evil.example",
        "/\\evil.example",
        "/\t/evil.example",
        "javascript:1",
    ]

    for page in [*elsewhere, " //evil.example", "evil.example", "/\r\nX: y", "/ok\n", ""]:
        assert try_password(stranger, "ada", query_string={"next": page}).location == "/"
        assert stranger.get("/login", query_string={"next": page}).location == "/"


def test_signing_in_returns_to_the_page_that_was_asked_for(ada, stranger):
    form = stranger.open("/search?q=勿忘 我").form("Sign in")

    page = stranger.open(form.submit(username="ada", password=PASSWORD).location)

    assert page.html.select_one("[name=q]")["value"] == "勿忘 我"


def test_an_expired_send_leads_back_to_a_page_that_can_be_opened(ada, stranger):
    chat = ada.new_chat()
    url = f"http://localhost{chat}"

    by_htmx = stranger.post(f"{chat}/turns", headers=HTMX | {"HX-Current-URL": url})
    plain = stranger.post(f"{chat}/turns", headers={"Referer": url})
    from_a_refusal = stranger.post(f"{chat}/turns", headers={"Referer": f"{url}/turns"})

    assert (by_htmx.status_code, next_of(by_htmx.headers["HX-Redirect"])) == (401, chat)
    assert (plain.status_code, next_of(plain.location)) == (303, chat)
    assert next_of(from_a_refusal.location) is None


def sign_out(_admin, bo):
    bo.open("/account").form("Sign out").submit()


def sign_in_again(_admin, bo):
    try_password(bo, "bo")


def change_password(_admin, bo):
    bo.open("/account").form("Change password").submit(current=PASSWORD, password="a new password")


def disable(admin, bo):
    admin_page(admin, bo).form("Disable and sign out").submit()


def disable_then_enable(admin, bo):
    disable(admin, bo)
    admin_page(admin, bo).form("Enable").submit()


@pytest.mark.parametrize("revoke", [sign_out, sign_in_again, change_password, disable, disable_then_enable])
def test_a_copied_cookie_dies_at_once_on_every_worker(ada, bo, start_app, revoke):
    thief = bo.on(start_app())
    assert is_signed_in(thief)

    revoke(ada, bo)

    assert not is_signed_in(thief)
    assert is_signed_in(ada)


def test_a_password_checked_just_before_it_changed_opens_nothing(app, bo):
    with app.app_context():
        checked = devices.authenticate("bo", PASSWORD, source="elsewhere")
        change_all(app, User, password_hash=passwords.hasher.hash("a new password"))

        with pytest.raises(UserError, match="don't match"):
            devices.sign_in(checked, user_agent="", address="")


def test_nothing_in_the_session_passes_to_the_next_person(ada, bo):
    ada.ask("Hello")

    try_password(ada, "bo")
    with ada.client.session_transaction() as session:
        assert "chat_id" not in session

    ada.post("/logout")
    assert ada.client.get_cookie("forgetmenot") is None


@pytest.mark.parametrize(("field", "days"), [("seen_at", 30), ("created_at", 365)])
def test_a_sign_in_ends_after_a_month_unused_or_a_year_in_all(app, ada, field, days):
    change_all(app, SignIn, **{field: now() - timedelta(days=days, hours=-1)})
    assert is_signed_in(ada)

    change_all(app, SignIn, **{field: now() - timedelta(days=days)})
    assert not is_signed_in(ada)

    with app.app_context():
        accounts.delete_expired()
    assert count(app, SignIn) == 0


def test_finding_the_user_costs_one_query_and_renews_the_cookie_only_now_and_then(app, ada):
    statements = []
    with app.app_context():
        event.listen(db.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    assert "Set-Cookie" not in ada.get("/login").headers
    assert [text.split()[0] for text in statements if "sign_ins" in text or "FROM users" in text] == [
        "SELECT"
    ]

    change_all(app, SignIn, seen_at=now() - timedelta(hours=2))
    assert "Set-Cookie" in ada.get("/login").headers
    assert "Set-Cookie" not in ada.get("/login").headers
