"""Promises that hold for every route of the API. They walk the URL map, as `tests/test_routes.py` does."""

import copy

import pytest

from tests.api.openai_client import GEMINI
from tests.api.test_completions import PNG, TOOLS, calling, data_url, image, result
from tests.api.tokens import bearer, new_token
from tests.route_walk import Household, api_routes, routes
from tests.visitor import Visitor

pytestmark = pytest.mark.slow

ODD_VALUES = [None, "", "a\0🦊<x>{{7*7}}%s", -1, 10**30, True, [[]], {"": {}}]
FULL_REQUEST = {
    "model": GEMINI,
    "messages": [
        {"role": "system", "content": "Hi"},
        image(data_url(PNG)),
        calling("c"),
        result("c", "Sunny"),
    ],
    "tools": TOOLS[:1],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {}}},
    "stream_options": {"include_usage": True},
    "stream": True,
    "seed": 1,
    "max_tokens": 9,
    "stop": ["x"],
    "n": 1,
}


def places_in(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places_in(child, (*path, key))


def changed(body, path, value):
    inner = body = copy.deepcopy(body)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return body


def test_a_cookie_opens_no_route_of_the_api_and_a_token_no_page(app):
    home, stranger = Household(app), Visitor(app)
    home.records["model_id"], headers = GEMINI, bearer(home.records["api_token"])

    assert {route.pattern for route in api_routes(app)} >= {"/v1/models", "/v1/chat/completions", "/mcp"}
    for route in api_routes(app):
        assert home.visit(route).status_code == 401, route
        assert home.visit(route, visitor=stranger, headers=headers).status_code not in {401, 404, 500}, route
    for route in routes(app):
        without, with_token = (home.visit(route, visitor=stranger, headers=each) for each in ({}, headers))
        if (without.location or "").startswith("/login"):
            assert with_token.location == without.location, route


def test_an_odd_value_in_any_place_is_answered_or_refused_by_name(app, ada, caplog):
    headers = bearer(new_token(ada, "none"))

    for path in places_in(FULL_REQUEST):
        for value in ODD_VALUES:
            body = changed(FULL_REQUEST, path, value)
            response = ada.post("/v1/chat/completions", json=body, headers=headers, buffered=True)
            if response.status_code != 200:
                assert response.status_code in {400, 404}, (path, value, response.text)
                assert response.json["error"]["param"], (path, value)

    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
