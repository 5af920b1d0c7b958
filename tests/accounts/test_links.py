from datetime import timedelta
from functools import partial

import pytest

import accounts
from database import now
from errors import UserError
from models import OneTimeLink, User
from tests.accounts.steps import (
    admin_page,
    change_all,
    count,
    is_signed_in,
    make_link,
    together,
    try_password,
)
from tests.visitor import PASSWORD, Page, Visitor


def setup_link(app):
    with app.app_context():
        token = accounts.setup_token()
    return token and f"/setup/{token}"


def invitation(admin):
    return make_link(admin.open("/admin"), "Invite someone")


def reset_link(admin, visitor):
    return make_link(admin_page(admin, visitor), "Make a password-reset link")


def join(visitor, link, name, password=PASSWORD):
    return visitor.post(link, data={"username": name, "password": password})


def test_a_visitor_without_the_setup_link_is_told_where_it_is(stranger):
    page = stranger.open("/")

    assert "setup link that the server printed" in page.text
    assert "/setup/" not in page.response.text
    assert join(stranger, "/setup/guessed", "mallory").status_code == 404


def test_any_setup_link_creates_the_admin_and_ends_all_the_others(app, stranger):
    first, second = setup_link(app), setup_link(app)

    stranger.open(first).form("Create account").submit(username="ada", password=PASSWORD)

    assert stranger.get("/admin").status_code == 200
    assert [join(Visitor(app), link, "mallory").status_code for link in (first, second)] == [404, 404]
    assert setup_link(app) is None


def test_an_account_made_by_the_command_ends_the_setup_links(app, stranger, add_user):
    link = setup_link(app)

    add_user("ada", admin=True)

    assert stranger.get(link).status_code == 404


@pytest.mark.both_databases
def test_links_used_at_the_same_moment_let_one_person_in_each(app):
    def race(links):
        joining = [partial(join, Visitor(app), link, f"{link[-8:]}{n}") for n, link in enumerate(links)]
        return sorted(response.status_code for response in together(*joining))

    assert race([setup_link(app) for _ in range(4)]) == [303, 404, 404, 404]

    with app.app_context():
        link = f"/invite/{accounts.links.invitation_token()}"
    assert race([link] * 4) == [303, 404, 404, 404]
    assert count(app, User) == 2


def test_an_invitation_survives_mistakes_and_previews_but_works_once(app, ada, stranger):
    link = invitation(ada)
    assert link not in ada.open("/admin").response.text

    stranger.open(link)
    assert "is taken" in join(stranger, link, "ADA").text
    too_short = Page(stranger, join(stranger, link, "小明", "short"))
    assert too_short.form("Create account").submit(username="小明", password=PASSWORD).status_code == 303

    assert is_signed_in(stranger)
    assert stranger.get("/admin").status_code == 404
    assert join(Visitor(app), link, "mallory").status_code == 404


def test_an_admin_can_withdraw_an_invitation(ada, stranger):
    link = invitation(ada)

    ada.open("/admin").form("Withdraw").submit()

    assert stranger.get(link).status_code == 404


def test_a_link_expires_and_serves_only_its_own_purpose(app, ada, bo, stranger):
    invite, reset = invitation(ada), reset_link(ada, bo)
    for misused in (invite.replace("/invite/", "/setup/"), reset.replace("/reset/", "/invite/")):
        assert stranger.get(misused).status_code == 404

    change_all(app, OneTimeLink, expires_at=now() - timedelta(seconds=1))

    assert [join(stranger, link, "cy").status_code for link in (invite, reset)] == [404, 404]
    with app.app_context():
        accounts.delete_expired()
    assert count(app, OneTimeLink) == 0


@pytest.mark.both_databases
def test_a_reset_link_sets_the_password_once_and_signs_the_old_devices_out(app, ada, bo, stranger):
    replaced, link = reset_link(ada, bo), reset_link(ada, bo)
    assert stranger.get(replaced).status_code == 404

    stranger.open(link).form("Set password").submit(username="ada", password="a new password")

    assert [is_signed_in(visitor) for visitor in (stranger, ada, bo)] == [True, True, False]
    assert join(Visitor(app), link, "bo").status_code == 404
    assert try_password(bo, "bo").status_code == 422
    assert try_password(bo, "bo", "a new password").status_code == 303


def test_a_reset_link_dies_when_the_password_changes_or_the_account_is_disabled(ada, bo, stranger):
    link = reset_link(ada, bo)
    bo.open("/account").form("Change password").submit(current=PASSWORD, password="a new password")
    assert stranger.get(link).status_code == 404

    link, page = reset_link(ada, bo), admin_page(ada, bo)
    page.form("Disable and sign out").submit()
    assert stranger.get(link).status_code == 404
    assert page.form("Make a password-reset link").submit().status_code == 409


@pytest.mark.both_databases
@pytest.mark.parametrize("button", ["Remove admin rights", "Disable and sign out", "Delete this account"])
def test_links_end_with_their_makers_rights(app, ada, bo, stranger, add_user, button):
    cy = Visitor(app, add_user("cy", admin=True))
    theirs, others = [invitation(cy), reset_link(cy, ada)], [invitation(ada), reset_link(ada, bo)]

    admin_page(ada, cy).form(button).submit(username="cy")

    assert [stranger.get(link).status_code for link in theirs + others] == [404, 404, 200, 200]


def test_an_admin_who_lost_their_rights_during_the_request_makes_no_link(app, ada, add_user):
    add_user("cy", admin=True)
    with app.app_context():
        maker = accounts.find_user("ada")
        change_all(app, User, is_admin=False)

        with pytest.raises(UserError):
            accounts.links.invitation_token(maker)

        assert accounts.links.open_invitations() == []


def test_links_carry_the_public_address_wherever_the_admin_is(ada, bo, start_app):
    admin = ada.on(start_app(public_url="https://chat.example.org/"))

    assert invitation(admin).startswith("https://chat.example.org/invite/")
    assert reset_link(admin, bo).startswith("https://chat.example.org/reset/")


@pytest.mark.both_databases
def test_a_reset_ends_a_lockout_for_that_name_only(app, ada, bo, stranger):
    for name in ("ada", "bo") * 10:
        try_password(stranger, name, "wrong password")
    assert try_password(stranger, "bo").status_code == 429

    join(Visitor(app), reset_link(ada, bo), "bo", "a new password")

    assert try_password(Visitor(app), "bo", "a new password").status_code == 303
    assert try_password(Visitor(app), "ada").status_code == 429


def test_neither_the_database_nor_the_log_holds_a_password_token_or_link(app, ada, bo, stranger, caplog):
    links = [invitation(ada), reset_link(ada, bo)]
    for link in links:
        stranger.open(link)
    with ada.client.session_transaction() as session:
        secrets = [PASSWORD, session["_user_id"], *(link.rpartition("/")[2] for link in links)]

    stored = b"".join(file.read_bytes() for file in app.config["SETTINGS"].data_dir.glob("forgetmenot.db*"))

    assert b"$argon2id$" in stored
    assert "/reset/<token>" in caplog.text
    assert [secret for secret in secrets if secret.encode() in stored or secret in caplog.text] == []


def test_sign_up_is_closed_by_default(ada, stranger):
    assert join(stranger, "/signup", "mallory").status_code == 404
    assert "/signup" not in stranger.open("/login").response.text


def test_open_sign_up_begins_once_there_is_an_admin_and_is_limited_per_address(start_app, add_user):
    visitor = Visitor(start_app(open_signup=True))
    assert join(visitor, "/signup", "mallory").status_code == 404
    add_user("ada", admin=True)
    link = visitor.open("/login").html.find("a", string="Create an account")["href"]

    statuses = [join(visitor, link, f"guest {number}").status_code for number in range(31)]

    assert statuses == [303] * 30 + [429]
    assert is_signed_in(visitor)
    assert visitor.get("/admin").status_code == 404
