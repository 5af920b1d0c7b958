"""Every form that is sent twice ends as if it was sent once. A new route is tested unasked."""

import secrets
from collections import Counter
from datetime import timedelta
from functools import cache, partial
from io import BytesIO
from pprint import pformat

import pytest
from bs4 import BeautifulSoup, SoupStrainer
from sqlalchemy import Boolean, Enum, Text, func, select, text

import accounts
from database import Base, db, now, writing
from models import UNFINISHED, OneTimeLink, SignIn, Submission, Turn, User
from tests.accounts.steps import change_all, count, is_signed_in, together
from tests.route_walk import SHORT_LIVED, Household, everything_stored, routes
from tests.servers import eventually
from tests.stand_in import Finish
from tests.visitor import HTMX, PASSWORD, Form, Page, Visitor


def once(home, send):
    return [send(home.visitor)]


def in_turn(home, send):
    return [send(home.visitor), send(home.visitor)]


def dropping_the_first_response(home, send):
    """As a browser does: the second click abandons the first request, and any cookie that it sets."""
    send(same_browser(home.visitor))
    return [send(home.visitor)]


def at_the_same_moment(home, send):
    return together(partial(send, same_browser(home.visitor)), partial(send, home.visitor))


def same_browser(visitor):
    return visitor.on(visitor.app) if visitor.name else Visitor(visitor.app)


def forms_on(home, page_route, headers):
    response = home.visit(page_route, headers=headers)
    if response.mimetype != "text/html":
        return []
    forms = BeautifulSoup(response.text, "html.parser", parse_only=SoupStrainer("form"))
    return [Form(home.visitor, form) for form in forms.select("form[method=post][action]")]


def is_for_strangers(route):
    return route.endpoint == "sign_ins.new" or route.endpoint.startswith("account_links.")


def household_for(app, route):
    home = Household(app)
    if is_for_strangers(route):
        home.visitor = Visitor(app)
    return home


def pages_by_form(app):
    """For each endpoint, a page on which a form posts to it."""
    found, addresses = {}, app.url_map.bind("")
    reader = Household(app)
    for route in routes(app, "GET"):
        home = household_for(app, route) if is_for_strangers(route) else reader
        for headers in ({}, HTMX):
            for form in forms_on(home, route, headers):
                endpoint, _ = addresses.match(form.action.partition("?")[0], "POST")
                found.setdefault(endpoint, (route, headers))
    return found


@cache
def counting(table):
    """Ids and times differ from run to run, so rows are told apart by their texts, flags and states."""
    kept = [c for c in table.c if isinstance(c.type, Boolean | Enum | Text) or c.name == "messages"]
    return select(func.count(), *kept).select_from(table).group_by(*kept)


def contents(app):
    """How many of each row there are, once no reply is running."""
    rows = Counter()
    with app.app_context():
        eventually(lambda: not db.session.scalar(select(Turn.id).where(Turn.status.in_(UNFINISHED))))
        for name, table in Base.metadata.tables.items():
            if name not in {*SHORT_LIVED, "changes"}:
                for number, *row in db.session.connection().execute(counting(table)):
                    rows[name, *row] += number
    return rows


def outcome(app, route, page, way):
    """What the database gained and lost, and what the sender is then shown."""
    home = household_for(app, route)
    url, addresses = home.url(route), app.url_map.bind("")
    fields = {}
    for form in forms_on(home, *page) if page else ():
        if addresses.match(form.action.partition("?")[0], "POST")[0] == route.endpoint:
            fields = form.fields
    fields |= home.sound_fields()
    if route.endpoint.startswith("account_links."):
        fields["username"] = secrets.token_hex(4)
    before = contents(app)

    responses = way(home, lambda visitor: home.visit(route, url, fields, visitor))

    after, last = contents(app), responses[-1]
    shown = Page(
        home.visitor, home.visitor.get(last.location, follow_redirects=True) if last.location else last
    )
    return {
        "gained": after - before,
        "lost": before - after,
        "statuses": {response.status_code for response in responses},
        "page": (shown.response.status_code, addresses.match(shown.url.partition("?")[0], "GET")[0])
        if last.location
        else None,
        "errors": len(shown.html.select(".notice.error")),
        "links": len(shown.html.select(".one-time-link")),
    }


@pytest.mark.both_databases
@pytest.mark.slow
@pytest.mark.longest
def test_every_form_sent_twice_ends_as_if_sent_once(start_app, database_url, openid):
    app = start_app(open_signup=True, **openid.register())
    pages, differing, accepted = pages_by_form(app), {}, 0
    ways = (
        [at_the_same_moment] if database_url else [in_turn, dropping_the_first_response, at_the_same_moment]
    )

    for route in routes(app, "POST"):
        page = pages.get(route.endpoint)
        expected = outcome(app, route, page, once)
        accepted += expected["statuses"] <= {204, 303}
        for way in ways:
            if (route.endpoint, way) == ("transfer.create", at_the_same_moment):
                # A second upload is refused before its file is read, so it cannot be told from another file.
                continue
            found = outcome(app, route, page, way)
            if wrong := {name: (expected[name], got) for name, got in found.items() if got != expected[name]}:
                differing[f"{route}, {way.__name__}"] = wrong

    assert not differing, pformat(differing)
    assert accepted > 30


def test_the_first_account_is_made_once_and_its_maker_is_let_in(app):
    with app.app_context():
        link = f"/setup/{accounts.setup_token()}"
    visitor, data = Visitor(app), {"username": "ada", "password": PASSWORD}
    Visitor(app).post(link, data=data)

    assert visitor.post(link, data=data).status_code == 303

    assert is_signed_in(visitor)
    assert (count(app, User), count(app, SignIn)) == (1, 1)
    assert Visitor(app).post(link, data=data | {"password": "another password"}).status_code == 404


def test_a_repeat_is_shown_the_one_invitation_for_a_minute_and_a_fresh_form_makes_another(app, ada):
    def link_from(form):
        return ada.open(form.submit().location).html.select_one(".one-time-link input")["value"]

    form = ada.open("/admin").form("Invite someone")
    first = link_from(form)

    assert link_from(form) == first
    assert link_from(ada.open("/admin").form("Invite someone")) != first
    change_all(app, Submission, expires_at=now() - timedelta(seconds=1))
    assert link_from(form) != first
    with app.app_context():
        assert len(db.session.scalars(select(OneTimeLink).filter_by(purpose="invite")).all()) == 3


def test_a_form_goes_ahead_when_there_is_no_room_to_record_it(app, ada):
    form = ada.open("/admin").form("Invite someone")
    with app.app_context(), writing():
        # Stands in for a full disk, for this table alone: the error is an OperationalError too.
        db.session.execute(
            text("CREATE TRIGGER full BEFORE INSERT ON submissions BEGIN SELECT * FROM nowhere; END")
        )

    assert ada.open(form.submit().location).html.select(".one-time-link")


def test_continue_sent_twice_goes_on_once_even_if_the_answer_is_cut_again_at_once(ada, stand_in):
    stand_in.default = lambda _: ["more ", Finish("MAX_TOKENS")]
    form = ada.ask("count").form("Continue")

    for _ in range(2):
        form.submit()
        page = ada.settled()

    assert page.turns[0].answer == "more more"


def test_a_message_sent_twice_with_its_file_stores_the_file_once(app, ada):
    form = ada.open("/new").composer

    for _ in range(2):
        form.submit(message="read", files=(BytesIO(b"text"), "a.txt"))

    assert len(everything_stored(app)[1]) == 1
