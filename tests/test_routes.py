"""Promises that hold for every route. Each test walks the URL map, so a new route is tested unasked."""

from itertools import product

import pytest

from tests.route_walk import Household, everything_stored, forms, routes
from tests.visitor import HTMX, Visitor

pytestmark = pytest.mark.slow

PUBLIC = {
    "static",
    "appearance.manifest",
    "assets.show",
    "health.show",
    "long_jobs.show",
    "previews.dialog",
    "previews.frame",
    "sign_ins.new",
    "sign_ins.enter_code",
    "single_sign_on.start",
    "single_sign_on.start_with_link",
    "single_sign_on.callback",
    "single_sign_on.choose_name",
    "account_links.sign_in",
    "account_links.new",
    "account_links.invitation",
    "account_links.reset",
    "account_links.sign_up",
}

FROM_ANOTHER_SITE = [
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Origin": "http://localhost.evil.example"},
    {"Origin": "null"},
    {"Referer": "http://evil.example/localhost"},
]

MARKUP = "\"'></textarea><x-odd y=z>{{7*7}}%s"
HUGE = "长" * 300 + "x" * 200_000
UPLOAD = (b"\xff\0", f"../{MARKUP}\0.png")
ODD_VALUES = ["", HUGE, "a\0🦊", MARKUP, "-1", "9" * 30, "0001-01-01", UPLOAD]
#: Those that one database may take and the other refuse.
ODD_FOR_A_COLUMN = [HUGE, "a\0🦊", "9" * 30, "0001-01-01"]
ODD_BODIES = [
    {"data": b"message=\xff%ff%&=&;", "content_type": "application/x-www-form-urlencoded"},
    {
        "data": b"--x\r\nContent-Disposition: form-data\r\n\r\ncut",
        "content_type": "multipart/form-data; boundary=x",
    },
    {"data": b'{"message": [1]}', "content_type": "application/json"},
]


@pytest.fixture
def app(start_app, openid):
    return start_app(**openid.register())


def flaws(response):
    """What is wrong with an answer to odd input."""
    if response.status_code >= 500:
        yield response.status
    if response.mimetype in {"text/html", "text/event-stream"} and b"<x-odd" in response.data:
        yield "markup"


def errors_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]


def test_every_route_but_a_short_list_needs_a_sign_in(app):
    home, public = Household(app), set()

    for route in routes(app):
        plain, by_htmx = (home.visit(route, visitor=Visitor(app), headers=headers) for headers in ({}, HTMX))
        if not (plain.location or "").startswith("/login") or by_htmx.status_code != 401:
            public.add(route.endpoint)

    assert public == PUBLIC


def test_only_a_post_from_this_site_changes_anything(app):
    home = Household(app)
    before = everything_stored(app)
    assert {route.method for route in routes(app)} == {"GET", "POST"}

    for route in routes(app, "GET"):
        for headers in ({}, HTMX):
            assert home.visit(route, headers=headers).status_code < 500, route
    for route in routes(app, "POST"):
        for headers in FROM_ANOTHER_SITE:
            assert home.visit(route, headers=headers).status_code == 403, (route, headers)

    assert everything_stored(app) == before


def test_no_page_is_cached_framed_or_allowed_inline_script(app):
    home = Household(app)

    for route in routes(app, "GET"):
        headers = home.visit(route).headers
        assert headers["Cache-Control"] == "no-store" or route.endpoint in {"static", "assets.show"}, route
        policy = headers["Content-Security-Policy"]
        if route.endpoint == "previews.frame":
            assert policy.startswith("sandbox allow-scripts; default-src 'none'; script-src 'nonce-")
        else:
            assert "frame-ancestors 'none'" in policy, route
            assert "unsafe" not in policy, route


@pytest.mark.both_databases
def test_every_id_is_a_404_to_another_user_even_an_admin(app):
    owner, user, admin = Household(app), Household(app, "Kite", admin=False), Household(app, "Kite")
    before = everything_stored(app)

    for route in routes(app):
        for other in [user] if route.endpoint.startswith("admin.") else [user, admin]:
            # One borrowed id among their own is the subtler try.
            urls = {other.url(route, **{name: owner.record(route, name)}) for name in route.ids}
            for url in urls and urls | {owner.url(route)}:
                assert other.visit(route, url, {"new": "1"}).status_code == 404, route

    assert everything_stored(app) == before


def test_those_ids_do_lead_somewhere_for_their_owner(app):
    reader = Household(app)

    for route in routes(app):
        if route.ids or "share_token" in route.arguments:
            owner = reader if route.method == "GET" else Household(app)
            assert owner.visit(route).status_code in {200, 204, 303}, route


def test_every_admin_route_is_a_404_to_other_users(app):
    user = Household(app, admin=False)

    assert {user.visit(route).status_code for route in routes(app) if route.pattern.startswith("/admin")} == {
        404
    }


def test_another_users_id_in_a_field_shows_and_sends_nothing_of_theirs(app, stand_in, monkeypatch):
    owner = Household(app, "Heron")

    for route, headers, names, _once in forms(app, monkeypatch):
        if route.endpoint in PUBLIC or route.endpoint.startswith("admin."):
            continue
        other = Household(app, "Kite")
        for name, kind in product(names - other.sound_fields().keys(), ("chat_id", "turn_id", "file_id")):
            response = other.visit(route, fields={name: owner.records[kind]}, headers=headers)
            assert b"Heron" not in response.data, (route, name)

    assert [request for request in stand_in.requests if "Heron" in request.text] == []
    assert stand_in.requests


def test_stored_markup_is_text_on_every_page(app):
    home = Household(app, MARKUP)

    pages = {
        (route, bool(headers)): home.visit(route, headers=headers)
        for route in routes(app, "GET")
        for headers in ({}, HTMX)
    }

    assert [(page, flaw) for page, response in pages.items() for flaw in flaws(response)] == []
    assert sum(b"&lt;x-odd" in response.data for response in pages.values()) > 20


@pytest.mark.both_databases
@pytest.mark.longest
def test_odd_values_in_every_field_give_no_500_and_no_markup(app, database_url, monkeypatch, caplog):
    tried, found = set(), []

    for route, headers, names, once in forms(app, monkeypatch):
        tried |= names
        home = Household(app)
        for name, value in product(sorted(names), ODD_FOR_A_COLUMN if database_url else ODD_VALUES):
            stays_here = route.endpoint != "single_sign_on.start"
            response = home.visit(route, fields={name: value}, headers=headers, follow_redirects=stays_here)
            found += [f"{route} {name}={value!r:.30}: {flaw}" for flaw in flaws(response)]
            if once and response.status_code < 400:
                home = Household(app)

    assert found + errors_in(caplog) == []
    assert {"message", "files", "q", "next", "timezone", "until", "near"} <= tried


@pytest.mark.both_databases
def test_odd_paths_bodies_and_headers_give_no_500_and_no_markup(app, caplog):
    home, found = Household(app), []
    names = ["Accept-Language", "HX-Current-URL", "If-None-Match", "Range", "User-Agent", "X-Forwarded-For"]
    headers = dict.fromkeys(names, f"http://[{MARKUP}\xff" * 50)

    for route in routes(app):
        urls = [
            home.url(route, **{name: value})
            for name in route.arguments
            for value in ("a\0🦊", MARKUP, "9" * 30)
        ]
        responses = [home.visit(route, url) for url in urls]
        responses += [home.visit(route, headers=headers | HTMX, visitor=Visitor(app))]
        if route.method == "POST":
            fresh = Household(app)
            responses += [fresh.visit(route, **body) for body in ODD_BODIES]
        else:
            responses += [home.visit(route, headers=headers)]
        found += [f"{route}: {flaw}" for response in responses for flaw in flaws(response)]

    assert found + errors_in(caplog) == []
