"""Tokens: how they are made, what they open, and when they end."""

import re
from datetime import timedelta

import pytest
from sqlalchemy import select

from accounts import api_tokens, find_user, links
from database import db, now
from models import ApiToken
from tests.accounts.steps import change_all
from tests.api.tokens import bearer, new_token
from tests.route_walk import everything_stored
from tests.visitor import PASSWORD, Page, Visitor


def works(app, token):
    return app.test_client().get("/v1/models", headers=bearer(token)).status_code != 401


def listed(visitor):
    return [" ".join(row.text.split()) for row in visitor.open("/account").html.select("#tokens li > div")]


def last_use(app):
    with app.app_context():
        return db.session.scalar(select(ApiToken.used_at))


@pytest.mark.both_databases
def test_a_token_is_shown_once_stored_hashed_and_works_until_it_is_revoked(app, ada):
    token = new_token(ada, label="My  editor")

    assert re.fullmatch("fmn_[0-9a-f]{40}", token)
    assert token not in ada.open("/account").response.text
    assert token[4:] not in str(everything_stored(app))
    assert listed(ada) == ["My editor All shared memory · Never used"]
    assert works(app, token)
    assert "Last used" in listed(ada)[0]

    ada.open("/account").form("Revoke").submit()

    assert not works(app, token)
    assert listed(ada) == []


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer fmn_0", "Bearer a=b", "Basic YTpi", "Bearer \xff"])
def test_anything_else_is_a_401_even_to_a_signed_in_browser(ada, header):
    response = ada.get("/v1/models", headers={"Authorization": header})

    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert response.json["error"]["code"] == "invalid_api_key"


def test_use_is_recorded_only_once_in_a_while(app, ada):
    token = new_token(ada)
    works(app, token)
    first = last_use(app)

    works(app, token)
    assert last_use(app) == first

    change_all(app, ApiToken, used_at=now() - timedelta(hours=1))
    works(app, token)
    assert last_use(app) > first


@pytest.mark.both_databases
@pytest.mark.parametrize("ending", [["disable"], ["delete", "--yes"]])
def test_tokens_end_with_the_account(app, ada, bo, cli, ending):
    hers, his = new_token(ada), new_token(bo)

    assert cli("user", *ending, "bo").exit_code == 0
    cli("user", "enable", "bo")

    assert (works(app, hers), works(app, his)) == (True, False)


def test_a_reset_link_ends_tokens_and_a_change_of_password_says_that_it_does_not(app, ada):
    token = new_token(ada)

    ada.open("/account").form("Change password").submit(current=PASSWORD, password=PASSWORD + "!")
    assert "tokens still work" in ada.open("/account").response.text
    assert works(app, token)

    with app.app_context():
        link = links.reset_token(find_user("ada"))
    assert Visitor(app).post(f"/reset/{link}", data={"password": PASSWORD}).status_code == 303
    assert not works(app, token)


@pytest.mark.both_databases
@pytest.mark.parametrize("chats", ["keep", "bin"])
def test_a_token_stops_working_when_its_project_is_deleted(app, ada, chats):
    project = ada.new_project(separate="1")
    ada.new_chat(project=project)
    ada.ask("hello")
    token = new_token(ada, project)
    assert works(app, token)

    assert ada.post(f"/p/{project}/delete", data={"chats": chats}).status_code == 303

    assert not works(app, token)
    assert ["in the bin" in row for row in listed(ada)] == ([True] if chats == "bin" else [])


def test_making_a_token_needs_the_password(ada):
    form = ada.open("/account").form("Create token")

    for fields in ({}, {"password": "wrong"}):
        page = Page(ada, form.submit(label="Editor", **fields))
        assert "not your current password" in page.html.select_one("#tokens details[open] .error").text
        assert page.html.select_one("#tokens [name=label]")["value"] == "Editor"

    assert page.html.select("#tokens [type=password]")
    assert listed(ada) == []


def test_a_bad_form_makes_no_token(ada, bo, monkeypatch):
    form = ada.open("/account").form("Create token")
    form.fields["password"] = PASSWORD

    for fields in ({"label": " "}, {"label": "x" * 81}, {"reach": bo.new_project()}, {"reach": "project"}):
        assert form.submit(**{"label": "Editor"} | fields).status_code in {413, 422}
    monkeypatch.setattr(api_tokens, "MOST_TOKENS", 0)
    assert "which is the limit" in form.submit(label="Editor").text

    assert listed(ada) == []


def test_the_command_adds_lists_and_revokes(app, ada, cli):
    ada.new_project("Thesis")

    token = cli("token", "add", "Script", "--user", "ada").stdout.removesuffix("\n")
    cli("token", "add", "Notes", "--user", "ada", "--reach", "Thesis", "--store-chats")
    cli("token", "add", "Notes", "--user", "ada", "--reach", "none")

    assert cli("token", "list", "--user", "ada").stdout.splitlines() == [
        "3\tNotes\tnone\tstores nothing\tnever used",
        "2\tNotes\tproject Thesis\tstores chats\tnever used",
        "1\tScript\tall\tstores nothing\tnever used",
    ]
    assert works(app, token)
    assert "0 projects called" in cli("token", "add", "x", "--user", "ada", "--reach", "Novel").stderr
    assert "2 tokens called" in cli("token", "revoke", "Notes", "--user", "ada").stderr
    assert [cli("token", "revoke", which, "--user", "ada").exit_code for which in ("Script", 3)] == [0, 0]
    assert not works(app, token)
    assert len(listed(ada)) == 1
