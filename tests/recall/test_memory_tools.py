"""`search_memory` and `read_chat`, as a model calls them."""

import json
import re
from datetime import UTC, datetime
from io import BytesIO

import pytest
from sqlalchemy import select, update

import tools
from accounts import find_user
from database import db, writing
from models import Turn
from parts import ToolCall, ToolResult
from tests.stand_in import Call
from tools.base import CallContext, Caller

FACT = "My boat is called Heron"
MEMORY_TOOLS = {"search_memory", "read_chat", "remember"}


@pytest.fixture
def call(stand_in):
    """Has the model make one call in a new chat, which is then binned, and returns its result."""

    def call(visitor, name, **arguments):
        url = visitor.new_chat()
        stand_in.will(Call(name, arguments))
        stand_in.will("Done.")
        assert visitor.ask("Hello").status == "done"
        visitor.post(f"{url}/delete")
        return stand_in.last.results[-1]

    return call


def id_of(url):
    return url.removeprefix("/c/")


def test_a_hit_names_its_chat_and_is_listed_but_never_stored(app, ada, told, stand_in):
    chat = told(ada, FACT, title="Summer on the canal")
    told(ada, "The oven needs cleaning")
    stand_in.will(Call("search_memory", {"query": "boat"}))
    stand_in.will("Found it.")

    turn = ada.ask("Hello")

    found = stand_in.last.results[0].text
    assert f'[2024-03-05] Chat "Summer on the canal" chat_id={id_of(chat)}\nUser: {FACT}\n' in found
    assert "oven" not in found
    assert "Searched your chats" in turn.text
    assert "Used memory · past chats" in turn.text
    listed = ada.open(turn.url).html.select_one(".given")
    assert "Looked up in past chats" in listed.summary.text
    assert FACT in listed.text
    with app.app_context():
        stored = db.session.execute(select(Turn.stored_parts, Turn.given).filter_by(id=turn.id)).one()
    assert not re.search("Heron|canal", json.dumps(list(stored)))


def test_what_was_looked_up_is_listed_best_first(ada, told, stand_in):
    told(ada, "We saw a boat go by while we had lunch")
    told(ada, FACT)
    stand_in.will(Call("search_memory", {"query": "boat called Heron"}))

    listed = ada.open(ada.ask("Hello").url).html.select_one(".given").text

    assert listed.index(FACT) < listed.index("We saw a boat")


def test_dates_are_the_users_own_days_and_need_no_query(ada, told, call):
    ada.post("/settings", data={"timezone": "Asia/Shanghai"})
    for day, hour, name in [(4, 15, "Avocet"), (4, 16, "Bittern"), (6, 15, "Curlew"), (6, 16, "Dunlin")]:
        told(ada, f"I saw a boat called {name}", at=datetime(2024, 3, day, hour, tzinfo=UTC), title="Boats")

    def names(**arguments):
        return re.findall(r"called (\w+)", call(ada, "search_memory", **arguments).text)

    assert names(query="boat", since="2024-03-05", until="2024-03-06") == ["Bittern", "Curlew"]
    assert names(since="2024-03-07T00:00:00") == ["Dunlin"]
    assert names(query="", since="0001-01-01", until="2024-03-04") == ["Avocet"]


def test_a_document_is_found_under_its_name(ada, call):
    ada.ask("Keep this", files=(BytesIO(b"Mooring fees are due in April."), "harbour.txt"))

    assert 'Document "harbour.txt": Mooring fees' in call(ada, "search_memory", query="mooring fees").text


def test_bad_and_fruitless_calls_come_back_as_errors(ada, told, stand_in):
    chat_id = id_of(told(ada, FACT))
    calls = [
        (Call("search_memory", {}), "Give a query"),
        (Call("search_memory", {"since": "last week"}), "YYYY-MM-DD"),
        (Call("search_memory", {"since": "2024-03-02", "until": "2024-03-01"}), "later than"),
        (Call("search_memory", {"query": "giraffe"}), "Nothing in the user's chats"),
        (Call("read_chat", {"chat_id": "船\0"}), "nothing to read"),
        (Call("read_chat", {"chat_id": chat_id, "start": "2"}), "Leave `start` out"),
        (Call("read_chat", {"chat_id": chat_id, "start": "999999999:0"}), "nothing to read"),
    ]
    stand_in.will(*(call for call, _ in calls))

    assert ada.ask("Hello").status == "done"

    for result, (_, words) in zip(stand_in.last.results, calls, strict=True):
        assert result.is_error
        assert words in result.text


def test_a_long_chat_comes_whole_in_portions(ada, told, call, monkeypatch):
    monkeypatch.setattr("tools.read_chat.PORTION_BYTES", 900)
    monkeypatch.setattr("recall.tool_lookups.TURNS_AT_ONCE", 2)
    turns = [("船" * 400, "a" * 50), ("b" * 100, "c" * 1000), ("d", "e")]
    chat_id = id_of(told(ada, *turns))

    portions = [call(ada, "read_chat", chat_id=chat_id).text]
    while start := re.search(r'start="(.+?)"', portions[-1]):
        portions.append(call(ada, "read_chat", chat_id=chat_id, start=start[1]).text)

    assert len(portions) == 3
    assert "".join(re.findall(r"(?m)^(?:User|AI): (.*)", "\n".join(portions))) == "".join(map("".join, turns))


def hide_by(path, **fields):
    return lambda ada, chat, turn: ada.post(path.format(chat=chat, turn=turn), data=fields)


def set_column(**values):
    def change(ada, _chat, turn):
        with ada.app.app_context(), writing():
            db.session.execute(update(Turn).filter_by(id=int(turn.rpartition("/")[2])).values(values))

    return change


@pytest.mark.parametrize(
    "hide",
    [
        hide_by("{chat}/delete"),
        hide_by("{chat}/settings", recall_on="0"),
        hide_by("{turn}/forget"),
        set_column(provider="elsewhere:https://example.com"),
        set_column(on_branch=False),
    ],
    ids=["bin", "recall off", "forgotten", "another provider's", "another version"],
)
def test_neither_tool_returns_what_recall_may_not_nor_its_title(ada, told, call, hide):
    chat = told(ada, FACT, "My boat is green", title="Heron's papers")
    calls = {"search_memory": {"query": "boat"}, "read_chat": {"chat_id": id_of(chat)}}
    assert all(call(ada, name, **calls[name]).text.count("Heron") == 2 for name in calls)

    hide(ada, chat, ada.open(chat).turns[0].url)

    assert not any("Heron" in call(ada, name, **calls[name]).text for name in calls)


@pytest.mark.both_databases
def test_a_strangers_chat_and_a_private_one_are_like_one_that_does_not_exist(ada, bo, told, call):
    private = ada.new_chat(private=True)
    ada.ask(FACT)
    strangers = told(bo, FACT)

    results = {call(ada, "read_chat", chat_id=each) for each in (id_of(private), id_of(strangers), "0" * 24)}

    assert [result.is_error for result in results] == [True]
    assert call(ada, "search_memory", query="boat").is_error
    assert FACT in call(bo, "read_chat", chat_id=id_of(strangers)).text


def test_a_withheld_answer_is_left_out_and_its_question_is_not(ada, told, call):
    chat = told(ada, ("What is my boat called?", "Heron."))
    set_column(withheld=True)(ada, chat, ada.open(chat).turns[0].url)

    read = call(ada, "read_chat", chat_id=id_of(chat)).text

    assert "boat" in read
    assert "Heron" not in read


def test_the_tools_are_on_only_where_recall_is(ada, told, stand_in):
    told(ada, FACT)
    ada.ask("Hello")
    assert set(stand_in.last.tools) == MEMORY_TOOLS
    assert len(stand_in.requests) == 1

    ada.post(f"{ada.chat_url}/settings", data={"recall_on": "0"})
    ada.ask("Hello")
    ada.new_chat(private=True)
    ada.ask("Hello")
    ada.post("/settings", data={"recall_on": "0"})
    ada.new_chat()
    ada.ask("Hello")

    assert [request.tools for request in stand_in.requests[1:]] == [[], [], []]


def test_the_tools_need_no_chat(app, ada, told):
    chat_id = id_of(told(ada, FACT))
    with app.app_context():
        caller = Caller(find_user("ada").id, "a program")
        offered = {tool.declaration.name: tool for tool in tools.available(caller)}
        for name, arguments in {
            "search_memory": {"query": "boat"},
            "read_chat": {"chat_id": chat_id},
        }.items():
            output = offered[name].run(arguments, CallContext(caller, ToolCall("1", name, "{}")))
            result = ToolResult("1", name, output.text, references=output.references)

            assert FACT in offered[name].text_for_model(result, caller)
