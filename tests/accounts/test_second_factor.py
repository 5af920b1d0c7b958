import json
from collections import Counter
from functools import partial
from urllib.parse import urlsplit

import pytest
import segno

from models import SecondFactor
from tests.accounts.steps import (
    admin_page,
    code_from,
    count,
    id_of,
    is_signed_in,
    let_pass,
    let_session_values_expire,
    make_link,
    set_up_second_factor,
    together,
    try_password,
)
from tests.route_walk import everything_stored
from tests.visitor import PASSWORD, Visitor

FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")


@pytest.fixture(autouse=True)
def _one_time_step(monkeypatch):
    """No test runs into the next 30 seconds."""
    monkeypatch.setattr("pyotp.TOTP.timecode", lambda _totp, _time: 60_000_000)


def asked_for_code(app, name="bo", **options):
    """A new browser that has given the right password."""
    visitor = Visitor(app)
    assert try_password(visitor, name, **options).location == "/login/code"
    return visitor


def enter(visitor, code):
    return visitor.post("/login/code", data={"code": code})


def test_it_is_on_only_once_a_code_from_the_app_confirms_it(app, bo):
    start = bo.open("/account").form("Show the QR code")
    assert start.submit(password="wrong").status_code == 422
    assert bo.get("/account/two-step").status_code == 303

    page = bo.open(start.submit(password=PASSWORD).location)
    key = page.html.select_one("#key").text.replace(" ", "")
    uri = f"otpauth://totp/Forget-me-not:bo?secret={key}&issuer=Forget-me-not"
    assert page.html.main.img["src"] == segno.make(uri).svg_data_uri(light="#fff", omitsize=True)
    form = page.form("Turn on two-step verification")
    refused = form.submit(code=code_from(key, steps_ahead=2))
    assert (refused.status_code, page.html.select_one("#key").text in refused.text) == (422, True)
    phone = Visitor(app, "bo")
    assert is_signed_in(phone)

    shown = form.submit(code=code_from(key)).location

    assert len(set(bo.open(shown).html.select_one("#recovery-codes").text.split())) == 10
    assert not bo.open(shown).html.select("#recovery-codes")
    assert not is_signed_in(phone)
    assert not is_signed_in(asked_for_code(app))


@pytest.mark.both_databases
def test_a_code_works_once_even_when_sent_twice_at_once(app, bo):
    key, recovery_codes = set_up_second_factor(bo)
    visitor = asked_for_code(app, query_string={"next": "/memory"})

    for spent_or_far in (0, -1, 2):
        assert enter(visitor, code_from(key, spent_or_far)).status_code == 422
    let_pass(app, 15 * 60)

    for code in (code_from(key, 1), recovery_codes[0]):
        browsers = [visitor.on(app) for _ in range(3)]
        sent = together(*(partial(enter, browser, code) for browser in browsers))
        assert Counter(response.location for response in sent) == {"/memory": 1, None: 2}
        assert sum(map(is_signed_in, browsers)) == 1


def test_codes_are_taken_as_people_type_them(app, bo):
    key, recovery_codes = set_up_second_factor(bo)
    code = code_from(key, 1)

    for typed in (
        f" {code[:3]} {code[3:]}".translate(FULL_WIDTH),
        recovery_codes[0].upper().replace("-", " "),
    ):
        assert enter(asked_for_code(app), typed).location == "/"
    for odd in ("", "a\0🦊", "٣" * 6, "长" * 200_000):
        assert enter(asked_for_code(app), odd).status_code == 422


@pytest.mark.both_databases
def test_guesses_at_a_code_are_limited_across_workers_and_addresses(start_app, app, bo):
    key, recovery_codes = set_up_second_factor(bo)
    workers, wrong = [app, start_app()], code_from(key, 5)
    guessers = [asked_for_code(workers[n % 2], address=f"203.0.113.{n}") for n in range(8)]

    sent = together(*(partial(enter, guesser, wrong) for guesser in guessers))

    assert Counter(response.status_code for response in sent) == {422: 5, 429: 3}
    assert enter(guessers[0], code_from(key, 1)).status_code == 429
    for _ in range(3):
        let_pass(app, 15 * 60)
        assert {enter(guessers[0], wrong).status_code for _ in range(5)} == {422}
    let_pass(app, 15 * 60)
    assert enter(guessers[0], code_from(key, 1)).status_code == 429
    assert enter(guessers[0], recovery_codes[0]).status_code == 303
    assert [enter(guessers[1], "not a recovery code").status_code for _ in range(11)] == [422] * 10 + [429]


def test_recovery_codes_are_counted_and_can_be_renewed(app, bo):
    _key, old = set_up_second_factor(bo)
    phone = asked_for_code(app)
    assert "9 recovery codes left" in phone.open(enter(phone, old[0]).location).text

    renew = bo.open("/account").form("Make new recovery codes")
    assert renew.submit(password="wrong").status_code == 422
    new = bo.open(renew.submit(password=PASSWORD).location).html.select_one("#recovery-codes").text.split()

    assert enter(asked_for_code(app), old[1]).status_code == 422
    assert enter(asked_for_code(app), new[1]).status_code == 303


def test_neither_the_database_nor_the_cookie_holds_the_secret_or_a_recovery_code(app, bo, caplog):
    page = bo.open(bo.open("/account").form("Show the QR code").submit(password=PASSWORD).location)
    with bo.client.session_transaction() as session:
        assert page.html.select_one("#key").text.replace(" ", "") not in json.dumps(dict(session))

    key, codes = set_up_second_factor(bo)

    with bo.client.session_transaction() as session:
        kept = f"{everything_stored(app)} {dict(session)} {caplog.text}".replace("-", "")
    assert [secret for secret in (key, *codes) if secret.replace("-", "") in kept] == []


def test_no_link_gets_round_it(app, ada, bo, cli):
    _key, codes = set_up_second_factor(bo)
    by_reset, by_command = Visitor(app), Visitor(app)
    reset = make_link(admin_page(ada, bo), "Make a password-reset link")

    by_reset.open(reset).form("Set password").submit(password="a new password")
    by_command.open(urlsplit(cli("user", "sign-in", "bo").stdout.strip()).path).form("Sign in").submit()

    for visitor, code in ((by_reset, codes[0]), (by_command, codes[1])):
        assert not is_signed_in(visitor)
        enter(visitor, code)
        assert is_signed_in(visitor)


def test_the_first_step_ends_with_time_a_new_password_or_the_account(app, ada, bo, cli):
    _key, codes = set_up_second_factor(bo)
    slow, old_password, disabled = (asked_for_code(app) for _ in range(3))

    let_session_values_expire(slow)
    assert enter(slow, codes[0]).location == "/login"
    cli("user", "disable", "bo")
    assert enter(disabled, codes[0]).status_code == 403
    cli("user", "enable", "bo")
    Visitor(app).post(
        make_link(admin_page(ada, bo), "Make a password-reset link"), data={"password": "a new password"}
    )
    assert enter(old_password, codes[0]).location == "/login"

    assert enter(asked_for_code(app, password="a new password"), codes[0]).location == "/"


def test_its_owner_an_admin_or_a_command_turns_it_off(app, ada, bo, cli):
    def by_the_owner():
        form = bo.open("/account").form("Turn off two-step verification")
        assert form.submit(password="wrong").status_code == 422
        form.submit(password=PASSWORD)

    for turn_off in (
        by_the_owner,
        lambda: admin_page(ada, bo).form("Turn off two-step verification").submit(),
        lambda: cli("user", "two-step-off", "bo"),
    ):
        set_up_second_factor(bo)
        turn_off()
        assert is_signed_in(Visitor(app, "bo"))

    set_up_second_factor(ada)
    assert ada.post(f"/admin/users/{id_of(ada)}/two-step/delete").status_code == 403
    assert count(app, SecondFactor) == 1


def test_it_goes_with_the_account(app, bo):
    set_up_second_factor(bo)

    bo.open("/account").form("Delete my account").submit(password=PASSWORD)

    assert count(app, SecondFactor) == 0


def test_under_a_new_signing_key_recovery_codes_work_until_the_old_key_is_given(
    start_app, add_user, cli, monkeypatch
):
    monkeypatch.setenv("SECRET_KEY", "the first signing key")
    key, codes = set_up_second_factor(Visitor(start_app(), add_user("bo")))
    monkeypatch.setenv("SECRET_KEY", "the second signing key")
    app = start_app()

    assert "Use a recovery code" in enter(asked_for_code(app), code_from(key, 1)).text
    assert enter(asked_for_code(app), codes[0]).location == "/"
    assert "recovery codes work: bo" in cli("rotate-key").output

    assert "recovery" not in cli("rotate-key", "--old-key-stdin", input="the first signing key\n").output
    assert enter(asked_for_code(app), code_from(key, 1)).location == "/"
