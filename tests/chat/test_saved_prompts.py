"""Saved prompts: their page, their list, and how they travel."""

import pytest
from sqlalchemy import func, select

import accounts
from chat import saved_prompts
from database import db
from models import SavedPrompt
from tests.visitor import PASSWORD, Page, Visitor


def save(visitor, name, text):
    return visitor.open("/prompts").form("Save").submit(name=name, text=text)


def offered(visitor):
    options = visitor.open("/prompts/menu").html.select("[role=option]")
    return [(option["data-name"], option["data-text"]) for option in options]


def editor(visitor):
    return visitor.open(visitor.open("/prompts").html.select_one("#saved-prompts a")["href"]).form("Save")


@pytest.mark.both_databases
def test_a_prompt_is_added_edited_and_deleted(ada):
    save(ada, " /翻译  成英文 ", '<b>"Translate"</b>:\r\n')
    save(ada, "brief", "Be brief")
    save(ada, "brief", "Be brief")
    assert offered(ada) == [("brief", "Be brief"), ("翻译 成英文", '<b>"Translate"</b>:\n')]

    editor(ada).submit(name="Short", text="Be short")
    assert offered(ada)[0] == ("Short", "Be short")

    page = ada.open("/prompts")
    page.form("Delete", page.html.select_one("#saved-prompts")).submit()
    assert [name for name, _ in offered(ada)] == ["翻译 成英文"]


def test_neither_of_two_tabs_loses_its_wording(ada):
    save(ada, "brief", "Be brief")
    first, second = editor(ada), editor(ada)

    first.submit(name="brief", text="One")
    second.submit(name="brief", text="Two")

    assert offered(ada) == [("brief", "One"), ("brief", "Two")]


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("/", "words", "needs both"),
        ("n" * 81, "words", "the limit is 80"),
        ("name", "w" * 10_001, "the limit is 10,000"),
        ("second", "words", "1 saved prompts, which is the limit"),
    ],
    ids=["no name", "long name", "long text", "too many"],
)
def test_a_refused_prompt_stays_in_its_form(ada, monkeypatch, name, text, complaint):
    monkeypatch.setattr(saved_prompts, "MOST_PROMPTS", 1)
    save(ada, "first", "words")

    form = Page(ada, save(ada, name, text)).html.select_one("form[action='/prompts']")

    assert complaint in form.select_one("[role=alert]").text
    assert (form.select_one("[name=name]")["value"], form.textarea.text) == (name, text)
    assert offered(ada) == [("first", "words")]


def test_prompts_go_with_their_account(app):
    with app.app_context():
        accounts.add_user("cy", PASSWORD)
    cy = Visitor(app, "cy")
    save(cy, "brief", "Be brief")

    assert cy.post("/account/delete", data={"password": PASSWORD}).status_code == 303

    with app.app_context():
        assert db.session.scalar(select(func.count(SavedPrompt.id))) == 0
