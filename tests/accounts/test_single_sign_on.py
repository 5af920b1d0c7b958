import time
from datetime import timedelta
from functools import partial
from urllib.parse import parse_qs, urlsplit

import pytest

import accounts
from config import load_settings
from database import now
from errors import UserError
from models import Identity, SignIn, User
from tests.accounts.steps import (
    admin_page,
    change_all,
    code_from,
    count,
    is_signed_in,
    let_session_values_expire,
    make_link,
    set_up_second_factor,
    together,
    try_password,
)
from tests.api.tokens import bearer, new_token
from tests.openid import DISCOVERY, destination
from tests.route_walk import everything_stored
from tests.visitor import PASSWORD, Page, Visitor

CONTINUE = "Continue with Acme"
CY = {"preferred_username": "cy", "groups": ["sales", "staff"]}


@pytest.fixture
def start_app(start_app, openid):
    named = {"oidc_name": "Acme", "oidc_groups": "staff, board", "oidc_domains": "Work.example"}
    return partial(start_app, **openid.register() | named)


@pytest.fixture
def come_back(openid):
    """Follows `leaving`, or else the sign-in page's button, to the provider, and returns as that subject."""

    def come_back(visitor, subject, leaving=None, **claims):
        url = destination(visitor, leaving or visitor.get("/login/sso"))
        return visitor.get(openid.approve(url, subject, **claims))

    return come_back


@pytest.fixture
def cy(app, ada, come_back):
    """A member of the staff, who has no password."""
    cy = Visitor(app)
    come_back(cy, "c-1", **CY)
    cy.name = "cy"
    return cy


@pytest.fixture
def cys_token(cy, come_back):
    assert cy.post("/account/tokens", data={"label": "Editor"}).status_code == 403
    come_back(cy, "c-1", cy.get("/account/sso/confirm"), **CY)
    return new_token(cy)


def name_of(visitor):
    response = visitor.get("/account")
    return (
        response.status_code == 200 and Page(visitor, response).html.select_one("#open-account-menu bdi").text
    )


def start_linking(visitor):
    return visitor.open("/account").form(CONTINUE).submit(password=PASSWORD)


def use_link(visitor, link):
    return visitor.open(urlsplit(link).path).form(CONTINUE).submit()


def works(app, token):
    return app.test_client().get("/v1/models", headers=bearer(token)).status_code == 200


def error_on(visitor, response):
    page = visitor.open(response.location) if response.location else Page(visitor, response)
    return page.html.select_one(".notice.error").text


def test_a_member_gets_an_account_and_the_same_one_under_any_later_name(app, ada, cy, come_back):
    phone = Visitor(app)
    button = phone.open("/memory").html.find("a", string=CONTINUE)["href"]

    back = come_back(phone, "c-1", phone.get(button), **CY | {"preferred_username": "ada", "email": "c@x.cn"})

    assert back.location == "/memory"
    assert (name_of(phone), count(app, User)) == ("cy", 2)
    assert "c@x.cn" in admin_page(ada, cy).text
    assert phone.get("/admin").status_code == 404
    assert try_password(Visitor(app), "cy", "").status_code == 422


def test_nobody_new_gets_in_without_an_invitation_a_named_group_or_a_verified_domain(
    start_app, add_user, come_back
):
    add_user("ada")
    app = start_app(open_signup=True)
    outsiders = [
        {"groups": ["sales", "Staff", ["staff"]]},
        {"groups": "staffroom"},
        {"email": "x@work.example"},
        {"email": "x@work.example", "email_verified": "false"},
        *({"email": email, "email_verified": True} for email in ("x@homework.example", "x@a.work.example")),
        *({"email": email, "email_verified": True} for email in ("work.example", "x@wor\u212a.example")),
    ]
    members = [{"groups": "board"}, {"email": "Di@WORK.example", "email_verified": True}]

    statuses = [
        come_back(Visitor(app), f"p-{number}", name=f"person {number}", **claims).status_code
        for number, claims in enumerate(outsiders + members)
    ]

    assert statuses == [403] * len(outsiders) + [303] * len(members)
    assert count(app, User) == 1 + len(members)


def test_groups_may_be_nested_and_only_in_userinfo(start_app, add_user, openid, come_back):
    add_user("ada")
    visitor = Visitor(start_app(oidc_groups_claim="realm_access.roles"))
    openid.additions["/userinfo"] = {"realm_access": {"roles": ["staff"]}, "sub": "someone else"}
    assert come_back(visitor, "d-1", name="王小明").status_code == 400

    del openid.additions["/userinfo"]["sub"]
    come_back(visitor, "d-1", name="王小明")

    assert name_of(visitor) == "王小明"


def test_the_groups_scope_is_asked_for_only_where_it_is_offered(stranger, openid):
    def scope():
        return parse_qs(urlsplit(stranger.get("/login/sso").location).query)["scope"]

    assert scope() == ["openid profile email"]
    openid.additions[DISCOVERY] = {"scopes_supported": ["openid", "groups"]}
    assert scope() == ["openid profile email groups"]


@pytest.mark.parametrize("method", ["client_secret_post", "none"])
def test_a_client_may_post_its_secret_or_have_none(start_app, add_user, openid, come_back, method):
    add_user("ada")
    visitor = Visitor(start_app(**openid.register(auth_method=method)))
    openid.additions[DISCOVERY] = {"token_endpoint_auth_methods_supported": [method]}

    come_back(visitor, "c-1", **CY)

    assert is_signed_in(visitor)


@pytest.mark.both_databases
def test_an_account_is_never_matched_by_name_or_email(app, ada, stranger, come_back):
    claims = {"preferred_username": "ADA@work.example", "email": "ada@work.example", "email_verified": True}

    page = stranger.open(come_back(stranger, "a-2", **claims).location)

    assert "already an account named ADA" in page.text
    assert not is_signed_in(stranger)
    assert "is taken" in page.form("Create account").submit(username="Ada").text
    form = page.form("Create account")
    send = partial(form.submit, username="Ada L")
    second_click = partial(stranger.on(app).post, form.action, data=form.fields | {"username": "Ada L"})
    sent = together(send, second_click)
    assert [response.status_code for response in sent] == [303, 303]
    assert (name_of(stranger), count(app, User)) == ("Ada L", 2)

    other_case = Visitor(app)
    assert come_back(other_case, "A-2").status_code == 403


def test_the_same_subject_at_another_issuer_is_someone_else(app, cy, stranger, come_back):
    change_all(app, Identity, issuer="https://earlier.example")

    assert come_back(stranger, "c-1", **CY).location == "/login/sso/name"
    assert not is_signed_in(stranger)


def test_a_wrong_state_or_another_browsers_opens_nothing(app, cy, stranger, openid):
    back = openid.approve(stranger.get("/login/sso").location, "c-1", **CY)

    for visitor, url in [
        (stranger, f"{back}x"),
        (stranger, back.partition("&state")[0]),
        (Visitor(app), back),
    ]:
        response = visitor.get(url)
        assert (response.status_code, is_signed_in(visitor)) == (400, False)
        assert "Start again" in error_on(visitor, response)
    stranger.get(back)
    assert is_signed_in(stranger)


def test_a_code_works_once_and_only_for_the_visit_that_asked_for_it(app, cy, stranger, openid):
    def state(url):
        return parse_qs(urlsplit(url).query)["state"][0]

    back = openid.approve(stranger.get("/login/sso").location, "c-1", **CY)
    copied_cookie, thief = stranger.on(app), Visitor(app)

    stolen = thief.get(back.replace(state(back), state(thief.get("/login/sso").location)))
    stranger.get(back)
    replayed = copied_cookie.get(back)

    assert "invalid_grant" in error_on(thief, stolen)
    assert "invalid_grant" in error_on(copied_cookie, replayed)
    assert list(map(is_signed_in, (stranger, thief, copied_cookie))) == [True, False, False]


def test_a_token_that_is_expired_forged_or_meant_for_another_is_refused(cy, stranger, openid, come_back):
    def complaint(**claims):
        response = come_back(stranger, "c-1", **CY | claims)
        assert (response.status_code, is_signed_in(stranger)) == (400, False)
        return error_on(stranger, response)

    assert "expired_token" in complaint(exp=int(time.time()) - 600)
    for claim in ({"aud": "another-app"}, {"iss": "https://other.example"}, {"nonce": "of another visit"}):
        assert "invalid_claim" in complaint(**claim)
    key = openid.key.as_dict(private=False)
    openid.additions["/jwks"] = {"keys": [key | {"n": key["n"][:20] + "A" * 20 + key["n"][40:]}]}
    assert "bad_signature" in complaint()
    openid.additions = {"/token": {"id_token": None}}
    complaint()


def test_no_secret_of_a_sign_in_is_logged_or_stored(start_app, add_user, openid, caplog):
    add_user("ada")
    client = openid.register()
    app = start_app(**client)
    visitor = Visitor(app)
    back = openid.approve(visitor.get("/login/sso").location, "c-1", **CY)
    copied_cookie = visitor.on(app)

    assert [browser.get(back).status_code for browser in (visitor, copied_cookie)] == [303, 400]

    kept = f"{everything_stored(app)} {caplog.text}"
    assert "invalid_grant" in kept
    code = parse_qs(urlsplit(back).query)["code"][0]
    assert [s for s in (client["oidc_client_secret"], code, *openid.subjects_by_token) if s in kept] == []


def test_cancelling_and_odd_errors_lead_back_to_the_sign_in_page(ada, stranger, openid, caplog):
    cancelled = stranger.get(openid.approve(stranger.get("/login/sso").location, None))
    state = parse_qs(urlsplit(stranger.get("/login/sso").location).query)["state"][0]
    odd = stranger.get("/login/sso/callback", query_string={"state": state, "error": "Call 555-0100"})

    assert "was cancelled" in error_on(stranger, cancelled)
    assert Page(stranger, cancelled).html.find("a", string=CONTINUE)
    assert "unknown_error" in odd.text
    assert "555" not in odd.text + caplog.text


def test_while_the_provider_is_down_passwords_and_sign_ins_go_on(app, cy, stranger, openid, cli, monkeypatch):
    back = openid.approve(stranger.get("/login/sso").location, "c-1", **CY)
    openid.is_down = True

    for response in (stranger.get("/login/sso"), stranger.get(back)):
        assert (response.status_code, "cannot be reached" in response.text) == (503, True)
    assert is_signed_in(cy)
    assert is_signed_in(Visitor(app, "ada"))
    monkeypatch.setenv("FORGETMENOT_OIDC_ISSUER", openid.url)
    monkeypatch.setenv("FORGETMENOT_OIDC_CLIENT_ID", "any")
    assert "FAIL  single sign-on" in cli("check").output

    openid.is_down = False
    assert stranger.get(back).location == "/"


def test_a_provider_that_names_another_issuer_or_no_web_page_is_refused(ada, stranger, openid):
    for lie in ({"issuer": "https://other.example"}, {"authorization_endpoint": "javascript:alert(1)"}):
        openid.additions[DISCOVERY] = lie
        assert stranger.get("/login/sso").status_code == 400


def test_an_issuer_may_end_in_a_slash(ada, stranger, openid, come_back):
    openid.additions[DISCOVERY] = {"issuer": f"{openid.url}/"}

    assert come_back(stranger, "c-1", **CY, iss=f"{openid.url}/").location == "/"


def test_two_tabs_both_end_signed_in_on_any_worker(start_app, cy, stranger, openid):
    first, second = (stranger.get("/login/sso", query_string={"next": page}) for page in ("/memory", "/bin"))
    stranger = stranger.on(start_app())

    assert stranger.get(openid.approve(first.location, "c-1", **CY)).location == "/memory"
    late = stranger.get(openid.approve(second.location, "c-1", **CY))

    assert "already signed in" in stranger.open(late.location).text


def test_next_stays_on_the_site_and_within_the_cookie(cy, app, come_back):
    for page in ("//evil.example", "https://evil.example", "/\\evil.example", "/" + "x" * 1500):
        visitor = Visitor(app)
        leaving = visitor.get("/login/sso", query_string={"next": page})
        assert come_back(visitor, "c-1", leaving, **CY).location == "/"


@pytest.mark.parametrize("settings", [{"proxies": 1}, {"public_url": "https://chat.example/ai/"}])
def test_the_redirect_uri_is_right_behind_a_proxy_and_under_a_path(start_app, add_user, openid, settings):
    add_user("ada")
    visitor = Visitor(start_app(**openid.register("https://chat.example/ai") | settings))
    forwarded = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "chat.example"}
    get = partial(visitor.get, base_url="https://localhost/ai", headers=forwarded)

    back = openid.approve(get("/login/sso").location, "c-1", **CY)

    assert get(back.removeprefix("https://chat.example/ai")).location == "/ai/"
    assert get("/account").status_code == 200


def test_the_first_admin_comes_only_by_the_setup_link(app, stranger, come_back):
    with app.app_context():
        link = f"/setup/{accounts.setup_token()}"
    assert come_back(stranger, "c-1", **CY).status_code == 403

    come_back(stranger, "a-1", use_link(stranger, link), name="Ada")

    assert "staff, board" in stranger.open("/admin").text
    assert Visitor(app).get(link).status_code == 404


def test_an_invitation_lets_one_outsider_in_for_good(app, ada, stranger, come_back):
    link, late, phone = make_link(ada.open("/admin"), "Invite someone"), Visitor(app), Visitor(app)
    leaving_late = use_link(late, link)

    nameless = come_back(stranger, "g-1", use_link(stranger, link))
    stranger.open(nameless.location).form("Create account").submit(username="Gran")

    assert "expired or been used" in error_on(late, come_back(late, "g-2", leaving_late, name="Late"))
    come_back(phone, "g-1")
    assert (name_of(stranger), name_of(phone), count(app, User)) == ("Gran", "Gran", 2)


def test_leaving_the_group_ends_sign_ins_and_tokens_until_an_invitation_comes(
    app, ada, cy, cys_token, stranger, come_back, cli
):
    token, by_command = cys_token, Visitor(app)
    by_command.post(urlsplit(cli("user", "sign-in", "cy").stdout.strip()).path)
    assert (is_signed_in(by_command), works(app, token)) == (True, True)

    assert "no longer in a group" in error_on(stranger, come_back(stranger, "c-1", name="cy", groups=[]))
    assert (is_signed_in(cy), is_signed_in(by_command), works(app, token)) == (False, False, False)

    link = make_link(ada.open("/admin"), "Invite someone")
    come_back(stranger, "c-1", use_link(stranger, link))
    come_back(cy, "c-1")

    assert (name_of(stranger), name_of(cy)) == ("cy", "cy")
    assert Visitor(app).get(link).status_code == 404


def test_a_reset_link_does_not_free_a_member_from_their_group(app, ada, cy, stranger, come_back):
    link = make_link(admin_page(ada, cy), "Make a password-reset link")
    assert come_back(stranger, "c-2", use_link(stranger, link), groups=[]).status_code == 403
    assert is_signed_in(cy)

    assert come_back(stranger, "c-2", use_link(stranger, link), **CY).location == "/"

    assert come_back(Visitor(app), "c-2", groups=[]).status_code == 403


def test_the_provider_is_asked_again_after_a_week(app, ada, cy):
    with app.app_context():
        (device,) = accounts.devices.of(accounts.find_user("cy"))
    assert (device.ends_at - device.created_at).total_seconds() == pytest.approx(7 * 24 * 3600, abs=60)

    change_all(app, SignIn, ends_at=now(), where=SignIn.ends_at.is_not(None))

    assert (is_signed_in(cy), is_signed_in(ada)) == (False, True)


@pytest.mark.both_databases
def test_tokens_pause_a_week_after_the_last_sign_in_unless_a_password_opens_the_account(
    start_app, app, ada, bo, cy, cys_token, come_back
):
    come_back(bo, "b-1", start_linking(bo))
    tokens = unlinked, _linked, members = new_token(ada), new_token(bo), cys_token
    assert ["tokens pause" in visitor.open("/account").text for visitor in (bo, cy)] == [False, True]
    change_all(app, Identity, checked_at=now() - timedelta(days=6, hours=23))
    assert works(app, members)

    change_all(app, Identity, checked_at=now() - timedelta(days=7))

    assert [works(app, token) for token in tokens] == [True, True, False]
    refusal = app.test_client().post("/mcp", headers=bearer(members))
    assert (refusal.status_code, "sign in again" in refusal.text) == (401, True)
    without_passwords = start_app(passwords=False)
    assert [token for token in tokens if works(without_passwords, token)] == [unlinked]
    assert not works(start_app(oidc_issuer="https://later.example"), members)
    come_back(Visitor(app), "c-1", **CY)
    assert works(app, members)


def test_unlinking_an_accounts_only_way_in_ends_its_tokens(app, bo, cys_token, come_back, cli):
    come_back(bo, "b-1", start_linking(bo))
    tokens = new_token(bo), cys_token

    for name in ("bo", "cy"):
        cli("user", "unlink", name)

    assert [works(app, token) for token in tokens] == [True, False]


def test_a_backup_keeps_links_and_second_factors_and_the_old_key_opens_them_elsewhere(
    start_app, app, bo, come_back, cli, mariadb, monkeypatch, tmp_path
):
    come_back(bo, "b-1", start_linking(bo))
    key, _recovery_codes = set_up_second_factor(bo)
    cli("backup", "all.zip")
    monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("DATABASE_URL", mariadb.new_database())
    monkeypatch.setenv("SECRET_KEY", "another signing key")

    assert "recovery codes work: bo" in cli("restore", "all.zip").output
    cli("rotate-key", "--old-key-stdin", input=app.config["SECRET_KEY"])

    visitor = Visitor(start_app())
    visitor.open(come_back(visitor, "b-1").location).form("Sign in").submit(code=code_from(key, 1))
    assert name_of(visitor) == "bo"


def test_a_disabled_account_stays_out(app, cy, cli, come_back):
    cli("user", "disable", "cy")

    assert "is disabled" in error_on(cy, come_back(cy, "c-1", **CY))
    assert (is_signed_in(cy), count(app, User)) == (False, 2)


@pytest.mark.both_databases
def test_a_user_links_and_unlinks_with_their_password(app, bo, cy, stranger, come_back):
    assert bo.open("/account").form(CONTINUE).submit(password="wrong").status_code == 422
    assert "another account" in error_on(bo, come_back(bo, "c-1", start_linking(bo), **CY))

    come_back(bo, "b-1", start_linking(bo), email="bo@home.example")
    come_back(stranger, "b-1", email="bo@home.example")
    assert name_of(stranger) == "bo"

    unlink = bo.open("/account").form("Unlink")
    assert unlink.submit(password="wrong").status_code == 422
    unlink.submit(password=PASSWORD)
    assert (is_signed_in(bo), is_signed_in(stranger)) == (True, False)
    assert come_back(stranger, "b-1").status_code == 403


def test_linking_ends_with_the_sign_in_that_began_it(app, bo, come_back):
    leaving = start_linking(bo)
    Visitor(app, "bo").post("/account/devices/delete")

    assert come_back(bo, "b-1", leaving).status_code == 400
    assert count(app, Identity) == 0


def test_someone_without_a_password_confirms_at_the_provider(app, cy, come_back):
    def confirm(subject, **claims):
        leaving = cy.get(cy.open("/account").html.select_one("details .notice a")["href"])
        assert "prompt=login" in leaving.location
        assert "max_age=0" in leaving.location
        return come_back(cy, subject, leaving, **CY | claims)

    def delete():
        return cy.open("/account").form("Delete my account").submit(password="")

    assert delete().status_code == 403
    assert cy.post("/account/password", data={"current": "", "password": PASSWORD}).status_code == 422
    assert "not the sign-in" in error_on(cy, confirm("someone-else"))
    assert "did not ask" in error_on(cy, confirm("c-1", auth_time=int(time.time()) - 3600))
    assert delete().status_code == 403

    confirm("c-1")
    assert "only way to sign in" in cy.post("/account/sso/delete").text
    let_session_values_expire(cy)
    assert delete().status_code == 403

    confirm("c-1")
    assert delete().status_code == 303
    assert (count(app, User), count(app, Identity)) == (1, 0)


def test_single_sign_on_does_not_get_round_a_second_factor(app, ada, bo, stranger, come_back):
    come_back(bo, "b-1", start_linking(bo))
    key, recovery_codes = set_up_second_factor(bo)

    page = stranger.open(come_back(stranger, "b-1").location)
    assert not is_signed_in(stranger)
    page.form("Sign in").submit(code=code_from(key, steps_ahead=1))
    assert name_of(stranger) == "bo"

    holder, link = Visitor(app), make_link(admin_page(ada, bo), "Make a password-reset link")
    page = holder.open(come_back(holder, "b-2", use_link(holder, link)).location)
    assert not is_signed_in(holder)
    page.form("Sign in").submit(code=recovery_codes[0])
    assert name_of(holder) == "bo"


def test_a_reset_link_can_make_single_sign_on_the_only_way_in(app, ada, bo, cy, stranger, come_back, cli):
    link = make_link(admin_page(ada, bo), "Make a password-reset link")
    assert "another account" in error_on(stranger, come_back(stranger, "c-1", use_link(stranger, link), **CY))
    token = new_token(bo)

    come_back(stranger, "b-1", use_link(stranger, link))

    assert (name_of(stranger), is_signed_in(bo), works(app, token)) == ("bo", False, False)
    assert try_password(bo, "bo").status_code == 422
    cli("user", "unlink", "bo")
    assert (is_signed_in(stranger), come_back(bo, "b-1").status_code) == (False, 403)


def test_with_passwords_off_none_works_and_a_command_is_the_way_in(start_app, add_user, cli, come_back):
    add_user("ada", admin=True)
    app = start_app(passwords=False, open_signup=True)
    visitor = Visitor(app)
    invitation = urlsplit(cli("user", "invite").stdout.strip()).path

    for page in ("/login", invitation):
        assert not visitor.open(page).html.select("[type=password]")
        assert visitor.post(page, data={"username": "ada", "password": PASSWORD}).status_code == 403
    assert visitor.get("/signup").status_code == 404

    link = urlsplit(cli("user", "sign-in", "ada").stdout.strip()).path
    Visitor(app).open(link)
    account = visitor.open(visitor.open(link).form("Sign in").submit().location)
    assert Visitor(app).get(link).status_code == 404
    assert "1 account is not linked" in visitor.open("/admin").text

    come_back(visitor, "a-1", account.form(CONTINUE).submit())
    assert visitor.post("/account/sso/delete").status_code == 409
    assert "not linked" not in visitor.open("/admin").text


def test_with_passwords_off_a_new_account_comes_with_its_link(
    app, openid, cli, stranger, come_back, monkeypatch
):
    for name, value in (openid.register() | {"passwords": "false"}).items():
        monkeypatch.setenv(f"FORGETMENOT_{name.upper()}", value)
    assert "turned off" in cli("user", "add", "ada", "--password-stdin", input=PASSWORD).output

    link = cli("user", "add", "ada", "--admin").stdout.split()[-1]
    come_back(stranger, "a-1", use_link(stranger, link))

    assert stranger.get("/admin").status_code == 200


def test_settings_that_cannot_work_are_refused_by_name():
    client = {"oidc_issuer": "https://login.example", "oidc_client_id": "app"}
    for name, settings in {
        "OIDC_CLIENT_ID and": {"oidc_issuer": "https://login.example"},
        "OIDC_ISSUER should be set": {"oidc_client_id": "app"},
        "OIDC_ISSUER should start with https": client | {"oidc_issuer": "http://login.example"},
        "the issuer alone": client | {"oidc_issuer": "https://a.example/.well-known/openid-configuration"},
        "OIDC_DOMAINS": client | {"oidc_domains": "*.example.com"},
        "PASSWORDS": {"passwords": False},
    }.items():
        with pytest.raises(UserError, match=name):
            load_settings(**settings)


def test_without_an_issuer_there_is_no_sign_of_it(start_app, add_user):
    visitor = Visitor(start_app(oidc_issuer=None, oidc_client_id=None), add_user("ada", admin=True))

    assert visitor.get("/login/sso").status_code == 404
    assert "sign-on" not in visitor.open("/account").text + visitor.open("/admin").text
