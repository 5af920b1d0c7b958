"""Instructions, private chats, forgetting, and showing what the model was given."""

from threading import Event

import pytest

from database import now
from tests.servers import eventually
from tests.stand_in import Fail


def ask_anew(visitor, text, private=False):
    visitor.new_chat(private)
    return visitor.ask(text)


def test_instructions_thinking_and_the_date_reach_the_model(ada, stand_in):
    ada.post(
        "/settings",
        data={"instructions": "Be brief.", "thinking": "low", "model": "gemini:gemini-pro-latest"},
    )
    ada.ask("hi")
    ada.open(f"{ada.chat_url}/settings").form("Save").submit(instructions="Talk like a sailor.")

    ada.ask("hi")
    assert all(text in stand_in.last.system for text in ("Be brief.", "sailor", f"{now():%Y-%m-%d}"))
    assert stand_in.last.model == "gemini-pro-latest"
    assert "low" in str(stand_in.last.body["generationConfig"]).lower()

    ask_anew(ada, "hi")
    assert "sailor" not in stand_in.last.text


def test_a_private_chat_keeps_its_window_and_nothing_else(ada, stand_in):
    ada.post("/memory/notes", data={"text": "I live in Tromsø"})
    ada.ask("My boat is painted green")

    turn = ask_anew(ada, "My boat is called Heron", private=True)
    ada.ask("What is my boat like?")
    assert "Private" in turn.page.html.header.text
    assert "Heron" in stand_in.last.text
    assert "green" not in stand_in.last.text
    assert "Tromsø" not in stand_in.last.text
    assert ada.post(f"{turn.url}/remember").status_code == 422

    ask_anew(ada, "What is my boat called?")
    assert "Heron" not in stand_in.last.text


@pytest.mark.both_databases
def test_forgetting_takes_a_turn_out_of_the_window_recall_and_notes_on_every_worker(ada, start_app, stand_in):
    turn = ada.ask("My locker code is 4471")
    ada.open(turn.url).form("Save to memory").submit()
    turn.press("Regenerate")
    turn = ada.settled().turns[0]
    other = ada.on(start_app())
    other.open()

    ada.open(turn.url).form("Forget this").submit()

    other.ask("What is my locker code?")
    assert "4471" not in stand_in.last.text
    ada.open().turns[0].press("Previous version")
    ask_anew(other, "What is my locker code?")
    assert "4471" not in stand_in.last.text


def test_forgetting_can_be_taken_back(ada, stand_in):
    turn = ada.ask("My locker code is 4471")
    ada.post(f"{turn.url}/forget")

    ada.open(turn.url).form("Remember again").submit()
    ada.ask("Which was it?")

    assert "4471" in stand_in.last.text


def test_what_it_remembered_links_to_each_source_and_shows_what_is_gone(ada, stand_in):
    stand_in.default = lambda _: ["Noted."]
    source = ada.ask("I am allergic to peanuts")
    ada.post("/memory/notes", data={"text": "Call me Captain"})
    ask_anew(ada, "Good morning")
    turn = ada.ask("Am I allergic to peanuts?")

    details = ada.open(turn.url)
    assert all(
        text in details.text for text in ("I am allergic to peanuts", "Call me Captain", "Good morning")
    )
    assert details.html.select(f"main a[href$='#turn-{source.id}']")

    ada.post(f"{source.url}/delete")
    after = ada.open(turn.url).text
    assert "I am allergic to peanuts" not in after
    assert "Forgotten" in after


def test_what_is_forgotten_during_a_wait_is_not_in_the_next_try(ada, stand_in):
    secret = ada.ask("my pin is 4711")
    stand_in.will(go_on := Event(), Fail("overloaded"))
    ada.send("hello")
    eventually(lambda: len(stand_in.requests) == 2)

    ada.post(f"{secret.url}/forget")
    go_on.set()
    ada.settled()

    assert stand_in.last.messages == [("user", "hello")]


def test_a_new_chat_can_start_with_instructions_and_without_recall(ada, stand_in):
    ada.ask("My boat is called Heron")
    ada.new_chat()

    ada.ask("What is my boat called?", instructions="Talk like a sailor.", recall_on="0")

    assert "sailor" in stand_in.last.system
    assert "Heron" not in stand_in.last.text
