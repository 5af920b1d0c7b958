"""However slowly a client sends or reads, it holds no connection, and running replies are still saved."""

from contextlib import ExitStack
from io import BytesIO
from threading import Event, get_ident

import pytest
from flask import stream_with_context
from sqlalchemy import event, select
from werkzeug.test import encode_multipart

from database import POOL_SIZE, db
from models import Turn
from tests.route_walk import Household, routes
from tests.servers import eventually
from tests.visitor import HTMX


@pytest.fixture
def engine(app):
    with app.app_context():
        return db.engine


@pytest.fixture
def holds_connection(engine):
    """Whether the calling thread, which serves the test's requests, has one checked out."""
    holders = {}
    event.listen(engine, "checkout", lambda _, record, __: holders.update({record: get_ident()}))
    event.listen(engine, "checkin", lambda _, record: holders.pop(record, None))
    return lambda: get_ident() in list(holders.values())


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.slow
def test_no_route_holds_a_connection_while_it_reads_the_body(app, holds_connection, chunked):
    reading, holding = set(), set()

    class Body(BytesIO):
        def readinto(self, buffer):
            reading.add(route.endpoint)
            if holds_connection():
                holding.add(route.endpoint)
            return super().readinto(buffer)

    for route in routes(app, "POST"):
        home = Household(app)
        boundary, body = encode_multipart(home.sound_fields())
        unmeasured = {
            "CONTENT_LENGTH": "",
            "HTTP_TRANSFER_ENCODING": "chunked",
            "wsgi.input_terminated": True,
        }
        home.visit(
            route,
            data=None,
            input_stream=Body(body),
            content_type=f"multipart/form-data; boundary={boundary}",
            environ_overrides=unmeasured if chunked else {},
        )

    assert {"attachments.create", "turns.create", "transfer.create", "settings.update"} <= reading
    assert holding == set()


@pytest.mark.slow
def test_no_route_holds_a_connection_while_its_response_is_read(app, holds_connection):
    @app.get("/careless")
    @stream_with_context
    def careless():
        yield from db.session.scalars(select(Turn.answer)).all()

    home, holding = Household(app), set()

    for route in routes(app, "GET"):
        for headers in ({}, HTMX):
            with home.visitor.get(home.url(route), headers=headers) as response:
                holding |= {route.endpoint for _ in response.response if holds_connection()}

    assert holding == set()


@pytest.mark.both_databases
def test_a_running_reply_is_saved_while_the_pool_is_used_up(ada, engine, stand_in):
    stand_in.will("One ", pool_used_up := Event(), "two", finish := Event())
    ada.send("Count")
    ada.until(lambda page: page.turns[0].answer == "One")

    with ExitStack() as connections:
        for _ in range(POOL_SIZE):
            connection = connections.enter_context(engine.connect())
        pool_used_up.set()

        eventually(lambda: connection.scalar(select(Turn.answer)) == "One two", 10)
    finish.set()
