"""Single sign-on against a provider that shares no code with the app, and insists on PKCE."""

import time
from functools import partial

import pytest

from models import User
from tests.accounts.steps import count, is_signed_in
from tests.real_servers.glewlwyd import TOKEN_SECONDS, Glewlwyd
from tests.visitor import Visitor

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Glewlwyd(tmp_path_factory.mktemp("glewlwyd")) as provider:
        provider.add_user("王小明", groups=["sales", "staff"])
        provider.add_user("di", groups=["sales"])
        yield provider


@pytest.fixture(scope="module")
def client_settings(provider):
    return provider.register()


@pytest.fixture
def start_app(start_app, client_settings):
    return partial(start_app, oidc_groups="staff", **client_settings)


@pytest.fixture
def way_back(provider, ada):
    """Starts a sign-in, and returns the address to which the provider sends the visitor back."""
    return lambda visitor, name="王小明": provider.approve(visitor.get("/login/sso").location, name)


def assert_refused(visitor, url, status, reason):
    response = visitor.get(url)
    assert (response.status_code, is_signed_in(visitor)) == (status, False)
    assert reason in response.text


def test_a_member_joins_and_comes_back_to_the_same_account(app, way_back):
    for visitor in (Visitor(app), Visitor(app)):
        assert visitor.get(way_back(visitor)).location == "/"
        assert visitor.open("/account").html.select_one("#open-account-menu bdi").text == "王小明"
    assert count(app, User) == 2


def test_a_real_providers_code_is_refused_with_a_wrong_state(stranger, way_back):
    back = way_back(stranger)

    assert_refused(stranger, back.replace("state=", "state=x"), 400, "Start again")

    assert stranger.get(back).location == "/"


def test_a_real_providers_code_cannot_be_replayed(app, stranger, way_back):
    back = way_back(stranger)
    copied_cookie = stranger.on(app)
    assert stranger.get(back).location == "/"

    assert_refused(copied_cookie, back, 400, "did not work (invalid_code)")


def test_a_real_providers_token_is_refused_once_it_has_expired(stranger, way_back, monkeypatch):
    back, true_time = way_back(stranger), time.time
    # Clocks may differ by two minutes.
    monkeypatch.setattr(time, "time", lambda: true_time() + TOKEN_SECONDS + 180)

    assert_refused(stranger, back, 400, "did not work (expired_token)")


def test_a_real_providers_user_outside_the_group_is_refused(app, stranger, way_back):
    assert_refused(stranger, way_back(stranger, "di"), 403, "ask an admin for an invitation")

    assert count(app, User) == 1
