"""The memory that /v1 adds, and the chats that it keeps."""

from io import BytesIO
from threading import Event

import openai
import pytest

from tests.api.mcp_client import McpUser
from tests.api.openai_client import OPENAI, Program, assistant, user
from tests.api.test_completions import PNG, TOOLS, calling, data_url, image, result
from tests.route_walk import everything_stored
from tests.stand_in import Call, Fail, Finish, Thought

QUESTION = "What is my boat called?"


def tell(visitor, name, **where):
    visitor.new_chat(**where)
    return visitor.ask(f"My boat is called {name}.")


def names_in(text):
    return {name for name in ("Heron", "Kite", "Wren", "Swift", "Crane", "Robin", "Finch") if name in text}


def questions_in(visitor, memory):
    return visitor.open(f"/c/{memory['chat_id']}").questions


def test_memory_is_added_as_on_the_page_and_reported(app, ada, stand_in):
    ada.post("/settings", data={"instructions": "Call me captain."})
    ada.post("/memory/notes", data={"text": "I sail on Sundays."})
    ada.ask("I am allergic to peanuts.")
    told = tell(ada, "Heron")
    program, (before, _) = Program(ada), everything_stored(app)

    memory = program.complete(QUESTION).memory
    *_, last = program.complete(QUESTION, stream=True)

    after, _ = everything_stored(app)
    assert {table for table in after if after[table] != before[table]} == {"api_tokens", "usage_days"}
    assert last.memory == memory
    assert (memory["reach"], memory["instructions"], memory["chat_id"]) == ("all", True, None)
    assert [note["text"] for note in memory["notes"]] == ["I sail on Sundays."]
    assert "I am allergic to peanuts." in [said["text"] for said in memory["about_you"]]
    assert told.id in [quote["turn_id"] for quote in memory["quotes"]]
    through_api = stand_in.last
    ada.new_chat()
    ada.ask(QUESTION)
    assert stand_in.last.system.endswith(through_api.system)
    assert stand_in.last.messages == through_api.messages


def test_each_token_gets_its_reach_and_no_more_even_with_tools(ada, bo, stand_in):
    apart, grouped = ada.new_project(separate="1", instructions="Robin"), ada.new_project("Open")
    ada.post("/settings", data={"instructions": "Finch"})
    ada.post(f"/p/{apart}/files", data={"files": (BytesIO(b"Moored at pier 9"), "mooring.txt")})
    places = {
        "Heron": {},
        "Kite": {"project": apart},
        "Wren": {"project": grouped},
        "Swift": {"private": True},
    }
    stand_in.default = lambda _: ["Noted."]
    chats = [tell(ada, name, **where).url.split("/")[2] for name, where in places.items()]
    chats.append(tell(bo, "Crane").url.split("/")[2])
    programs = {reach: Program(ada, reach) for reach in ("all", "none", apart, grouped)}

    def reached(reach):
        stand_in.will(
            Call("search_memory", {"query": "boat"}), *(Call("read_chat", {"chat_id": c}) for c in chats)
        )
        memory = programs[reach].complete(QUESTION).memory
        assert names_in(str(memory)) == names_in(str(memory["looked_up"])) <= names_in(stand_in.last.text)
        return names_in(stand_in.last.text)

    assert reached("all") == {"Heron", "Wren", "Finch"}
    assert (reached("none"), stand_in.last.system, stand_in.last.tools) == (set(), "", [])
    assert reached(grouped) == {"Wren"}
    assert reached(apart) == {"Kite", "Robin"}
    assert "pier 9" in stand_in.last.text

    ada.post(f"/p/{apart}", data={"separate": "0"})
    ada.post(f"/p/{grouped}", data={"separate": "1"})
    assert reached(apart) == {"Kite", "Robin"}
    assert reached("all") == {"Heron", "Kite", "Finch"}


def test_a_projects_token_gets_no_answer_that_was_written_with_shared_memory(ada, stand_in):
    project = ada.new_project("Open")
    tell(ada, "Heron")
    chat = ada.new_chat(project=project).removeprefix("/c/")
    stand_in.will("Your boat is called Heron.")
    ada.ask(f"{QUESTION} Not the dinghy, Wren.")
    stand_in.will("Moor the dinghy at pier 9.")
    ada.ask("Where shall I moor the dinghy?")
    ada.post(f"/c/{chat}/settings", data={"title": "About Heron"})
    program = Program(ada, project)

    def reached():
        stand_in.will(Call("search_memory", {"query": "boat dinghy"}), Call("read_chat", {"chat_id": chat}))
        response = program.complete("What did you say of my boat and the dinghy?")
        return (
            f"{response} {stand_in.last.text} {McpUser(ada.app, program.token).everything(['boat'], [chat])}"
        )

    assert "About Heron" in ada.open("/new").chat_list
    assert names_in(reached()) == {"Wren"}

    ada.post(f"/c/{chat}/settings", data={"title": "Mooring"})
    ada.post(f"/p/{project}", data={"separate": "1"})
    assert (names_in(text := reached()), "pier 9" in text) == ({"Wren"}, True)


def test_memory_goes_to_another_provider_only_with_consent_and_nowhere_when_off(start_app, ada, stand_in):
    ada = ada.on(start_app(OPENAI_BASE_URL=f"{stand_in.url}/v1"))
    tell(ada, "Heron")
    program = Program(ada)

    def is_given():
        program.complete(QUESTION, model=OPENAI)
        return "Heron" in stand_in.last.text

    assert not is_given()
    ada.post("/settings", data={"recall_across_providers": "1"})
    assert is_given()
    ada.post("/settings", data={"memory_on": "0"})
    assert not is_given()


def test_memory_makes_way_and_a_search_shares_the_token_limit(ada, stand_in):
    tell(ada, "Heron")
    program = Program(ada)

    stand_in.will("Let me see.", Call("search_memory", {"query": "boat"}))
    stand_in.will("Heron.")
    response = program.complete(QUESTION, max_tokens=20)
    assert (response.choices[0].message.content, response.usage.completion_tokens) == (
        "Let me see.\n\nHeron.",
        5,
    )
    assert stand_in.last.body["generationConfig"]["maxOutputTokens"] == 17

    stand_in.default = lambda received: [Fail("too_long") if "Heron" in received.text else "No idea."]
    assert program.complete(QUESTION).memory["quotes"] == []


@pytest.mark.both_databases
def test_a_conversation_is_stored_once_however_the_client_sends_it(ada):
    program, history = Program(ada, stores_chats=True), []
    first = program.go_on(history, "one")
    program.go_on(history, "two")
    # Sent again, trimmed to its last turn, and with a step of the client's own.
    program.complete(*history[:3])
    program.go_on(trimmed := history[2:], "three")
    last = program.complete(*trimmed, "four", calling("c"), result("c", "Sunny"), tools=TOOLS).memory
    assert (last["chat_id"], questions_in(ada, last)) == (first["chat_id"], ["one", "two", "three", "four"])

    edited = program.complete(*history[:2], "two, again").memory
    assert (edited["chat_id"], questions_in(ada, edited)) == (first["chat_id"], ["one", "two, again"])

    examples = [user("cat"), assistant("chat")]
    assert questions_in(ada, program.complete(*examples, "dog").memory) == ["dog"]
    assert program.complete("unsaved", store=False).memory["chat_id"] is None
    assert [title for title in ada.open("/new").chat_list if title.islower()] == ["dog", "one"]


def test_a_stored_chat_is_an_ordinary_one_in_the_tokens_project(ada, stand_in):
    project = ada.new_project(separate="1")
    program = Program(ada, project, stores_chats=True)

    memory = program.go_on(history := [], "My boat is called Heron.")
    program.complete(*history, image(data_url(PNG)))

    ada.new_chat()
    ada.ask(QUESTION)
    assert "Heron" not in stand_in.last.text
    ada.open_chat(f"/c/{memory['chat_id']}")
    assert ada.ask("Go on").status == "done"
    assert ("Heron" in stand_in.last.text, len(stand_in.last.files)) == (True, 1)

    ada.move_chat(ada.chat_url, None)
    assert questions_in(ada, program.go_on(history, "And now?")) == ["And now?"]


def test_a_stored_answer_that_was_cut_off_says_so_and_can_be_continued(ada, stand_in):
    stand_in.will("Half", Finish("MAX_TOKENS"))

    memory = Program(ada, stores_chats=True).complete("Count", max_tokens=1).memory

    page = ada.open(f"/c/{memory['chat_id']}")
    assert [(turn.answer, turn.status) for turn in page.turns] == [("Half", "failed")]
    assert page.form("Continue").submit().status_code == 303


def test_a_projects_token_adds_nothing_to_a_chat_that_has_left_the_project(ada):
    program = Program(ada, ada.new_project("Open"), stores_chats=True)
    memory = program.go_on(history := [], "one")

    ada.move_chat(f"/c/{memory['chat_id']}", None)

    assert questions_in(ada, program.go_on(history, "two")) == ["two"]


def test_what_the_user_has_added_on_the_page_stays_when_the_client_goes_on(ada):
    program = Program(ada, stores_chats=True)
    memory = program.go_on(history := [], "one")
    ada.open_chat(f"/c/{memory['chat_id']}")
    ada.ask("two")

    assert questions_in(ada, program.go_on(history, "three")) == ["one", "two", "three"]


def test_what_is_forgotten_here_is_left_out_of_the_clients_history(ada, stand_in):
    program, history = Program(ada, stores_chats=True), []
    program.go_on(history, "hello")
    program.go_on(history, "My boat is called Heron.")
    stand_in.will("Your boat is called Heron.")
    memory = program.go_on(history, QUESTION)
    ada.post(f"{ada.open('/c/' + memory['chat_id']).turns[1].url}/forget")

    memory = program.go_on(history, "Are you sure?")
    program.complete(*history[2:4], "And out of order?")

    assert names_in(stand_in.requests[-2].text + stand_in.last.text) == set()
    assert QUESTION in stand_in.requests[-2].text
    assert memory["turns_left_out"] == 2


def test_an_answer_is_withheld_if_its_source_is_deleted_while_it_is_written(ada, stand_in):
    told, program, deleted = tell(ada, "Heron"), Program(ada, stores_chats=True), Event()
    stand_in.will("Your boat is called", deleted, " Heron.")

    stream = program.complete(QUESTION, stream=True)
    ada.post(f"{told.url}/delete")
    deleted.set()
    *_, last = stream

    ada.open_chat(f"/c/{last.memory['chat_id']}")
    assert ada.open().turns[0].answer == "Your boat is called Heron."
    ada.ask("Go on")
    assert "Heron" not in stand_in.last.text


def test_a_token_that_is_revoked_in_mid_answer_looks_up_nothing_more(ada, stand_in):
    program, revoked = Program(ada), Event()
    stand_in.will("Let me see.", revoked, Call("search_memory", {"query": "boat"}))

    stream = program.complete(QUESTION, stream=True)
    ada.open("/account").form("Revoke").submit()
    revoked.set()

    with pytest.raises(openai.APIError, match="revoked"):
        list(stream)
    assert len(stand_in.requests) == 1


def test_reasoning_goes_back_with_its_call_until_its_source_is_forgotten(start_app, ada, stand_in):
    stand_in.openai_models = [{"id": "deepseek-chat"}]
    ada = ada.on(start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1"))
    told, program = tell(ada, "Heron"), Program(ada)
    asked = {"model": "deepseek-chat", "tools": TOOLS}
    stand_in.will(Thought("It is Heron."), Call("weather", id="c"))
    message = program.complete(QUESTION, **asked).choices[0].message

    def reasoning_sent():
        program.complete(QUESTION, message, result("c", "Sunny"), **asked)
        return stand_in.last.body["messages"][-2]["reasoning_content"]

    assert reasoning_sent() == "It is Heron."
    ada.post(f"{told.url}/forget")
    assert reasoning_sent() == " "
