"""An answer's tool calls, results and code in exports, imports and the storage quota."""

import pytest
from sqlalchemy import select

from accounts import find_user
from database import db, writing
from models import Chat, Turn
from parts import Code, CodeOutput, Text, ToolCall, ToolResult, WebSource
from tests.chat.test_code_and_images import PNG, images_of
from tests.scripted_tools import steps_in
from tests.stand_in import Call, Finish, Image, RunCode, Thought
from tests.transfer.test_thoughts import json_export

FACT = "The spare key is under the geranium"


@pytest.fixture
def app(start_app):
    """Without "About you", which could bring the fact by itself."""
    return start_app(about_tokens=0)


def newest(visitor, attribute):
    with visitor.app.app_context():
        own = select(Turn).join(Chat).where(Chat.user_id == find_user(visitor.name).id)
        return attribute(db.session.scalar(own.order_by(Turn.id.desc())))


def stored_bytes(visitor):
    with visitor.app.app_context():
        return find_user(visitor.name).stored_bytes


def test_what_a_tool_showed_stays_behind_and_forgetting_still_reaches_the_answer(ada, bo, bring, stand_in):
    bo.ask(FACT)
    bo.new_chat()
    stand_in.will(Call("search_memory", {"query": "spare key"}))
    stand_in.will("Try the geranium.")
    bo.ask("Hello")

    assert FACT not in str(json_export(bo))
    bring(bo.get("/export").data, "all.zip")

    call, result, _ = newest(ada, lambda turn: turn.parts)
    assert (call.name, call.signature, result.references) == ("search_memory", None, None)
    assert "Searched your chats" in ada.open(newest(ada, lambda turn: f"/c/{turn.chat_id}")).text
    fact = ada.open(ada.open("/search?q=under").html.select_one("main .hit")["href"]).turns[0]
    ada.post(f"{fact.url}/forget")
    assert newest(ada, lambda turn: turn.withheld)


def test_a_file_can_plant_no_call_approval_reference_or_server(ada, bo, bring, stand_in):
    secret = bo.ask(FACT)
    bo.new_chat()
    bo.ask("Hello")
    export = json_export(bo)
    remember = {"kind": "tool_call", "name": "remember", "text": '{"text": "Hello"}'}
    references = {"quotes": [[secret.id, "question", None, 0, 99]], "titles": [], "statements": [1]}
    sources = [{"number": 1, "url": url} for url in ("javascript:alert(1)", "https://example.com/a")]
    export["tools_on"] = ["mcp:1", "web"]
    export["turns"][0]["status"] = "paused"
    export["turns"][0]["parts"] = [
        {"kind": "tool_result", "id": "stray", "name": "read_page"},
        {**remember, "id": "a", "awaits": "not_marked_safe"},
        {**remember, "id": "a"},
        {"kind": "tool_call", "id": "b", "name": "read_chat", "text": "{"},
        {"kind": "tool_result", "id": "b", "references": references, "sources": sources, "imported": False},
        {"kind": "text", "length": 999},
        {**remember, "id": "c", "allowed": True},
    ]

    bring(export)

    parts = newest(ada, lambda turn: turn.parts)
    calls, results = ([part for part in parts if isinstance(part, kind)] for kind in (ToolCall, ToolResult))
    assert [(call.id, call.awaits, call.allowed) for call in calls] == [(each, None, None) for each in "abc"]
    assert [(each.call_id, each.is_error) for each in results] == [("b", False), ("a", True), ("c", True)]
    assert {(each.imported, each.references) for each in results} == {(True, None)}
    assert results[0].sources == (WebSource(1, "https://example.com/a", ""),)
    assert newest(ada, lambda turn: (turn.status, turn.chat.tools_on)) == ("stopped", ["web"])

    ada.open().turns[0].press("Continue")

    assert ada.settled().turns[0].status == "done"
    assert "geranium" not in stand_in.last.text
    assert not any("Saved" in result.text for result in stand_in.last.results)


def test_a_call_that_was_waiting_is_known_not_to_have_run(ada, bo, bring, stand_in, add_tool):
    add_tool("pay", asks=True)
    stand_in.will(Call("pay", {"query": "rent"}))
    assert bo.ask("Pay up").status == "paused"

    bring(json_export(bo))

    assert steps_in(ada.open().turns[0]) == ["Using a tool rent It was not run."]


def test_steps_are_cut_so_that_their_turn_still_fits(ada, bo, bring, monkeypatch):
    monkeypatch.setattr("transfer.answer_parts.TURN_BYTES", 5000)
    answer = bo.ask("Go").answer
    export = json_export(bo)
    export["turns"][0]["parts"] = [{"kind": "code", "text": "🦊" * 9000}] * 3

    bring(export)

    assert 1000 < newest(ada, lambda turn: len(ascii(turn.stored_parts))) < 5000
    assert ada.open().turns[0].answer == answer


def test_markdown_has_the_steps_in_place_and_strangers_text_stays_text(app, ada):
    turn = ada.ask("Rate?")
    source = WebSource(1, "https://example.com/a b>", "![x](https://example.com/x) <b>")
    with app.app_context(), writing():
        db.session.get_one(Turn, turn.id).parts = [
            Text("Looking."),
            ToolCall("a", "web_search", '{"query": "euro"}'),
            ToolCall("b", "read_page", "{}"),
            ToolCall("c", "pay", "{}", awaits="not_marked_safe"),
            ToolResult("a", "web_search", "A long page", sources=(source,)),
            ToolResult("b", "read_page", "No", is_error=True),
            Code("print('```')"),
            CodeOutput("```\n"),
            Text("\n\nIt is 7.8 [1]."),
        ]

    link = ada.open().html.select_one("a:-soup-contains('Markdown')")

    assert ada.get(link["href"]).text.partition("Looking.")[2].strip().split("\n\n") == [
        r'> Tool: web\_search {"query": "euro"}',
        r"> Tool, with no result: read\_page {}",
        "> Tool, with no result: pay {}",
        "````python\nprint('```')\n````",
        "````text\n```\n````",
        "It is 7.8 [1].",
        r"- \[1\] [!\[x\](https://example.com/x) \<b\>](<https://example.com/a%20b%3E>)",
    ]


def test_thoughts_and_steps_count_as_stored_until_every_version_is_deleted(ada, stand_in):
    for _ in range(2):
        stand_in.will(Thought("想" * 1000), Call("search_memory", {"query": "x" * 400}))
        stand_in.will("No.", Finish("STOP"))
    ada.ask("Go").press("Regenerate")
    turn = ada.settled().turns[0]
    assert 2 * 3400 < stored_bytes(ada) < 2 * 3600

    ada.post(f"{turn.url}/edit", data={"question": "Hi", "key": "edit"})
    assert "Searched" not in ada.settled().text
    assert not stand_in.last.calls

    ada.post(f"{turn.url}/delete")
    assert stored_bytes(ada) == 0


def test_a_generated_image_comes_back_once_as_the_answers_and_not_the_questions(ada, bo, bring, stand_in):
    stand_in.will(RunCode("plot()"), Image(PNG))
    bo.ask("Plot it", code="1")
    export = bo.get("/export").data

    bring(export, "all.zip")
    bring(export, "all.zip")

    turn = ada.open().turns[0]
    assert (images_of(turn), turn.element.select(".asked img")) == ([PNG], [])
    assert "plot()" in turn.text
    assert newest(ada, lambda turn: turn.chat.tools_on) == ["code"]
