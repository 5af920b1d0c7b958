"""What is stored of a model's reasoning and of a service's refusal, and what is sent back."""

import io
import logging
from threading import Event

import pytest
from PIL import Image
from sqlalchemy import select

from database import db
from models import Turn
from parts import Text, Thought
from tests import stand_in as steps
from tests.providers.asking import error
from tests.servers import eventually
from tests.visitor import HTMX

NO_IMAGE_INPUT = error(404, "No endpoints found that support image input")


@pytest.fixture
def only_openai(environment, monkeypatch, stand_in):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{stand_in.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "our-own-key")


def cat():
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    return io.BytesIO(picture.getvalue()), "cat.png"


def stored_parts(visitor):
    with visitor.app.app_context():
        turn = db.session.scalar(select(Turn).order_by(Turn.id.desc()))
        return [(type(part), part.text, bool(part.signature)) for part in turn.parts]


@pytest.mark.both_databases
def test_thoughts_are_saved_as_they_come_and_apart_from_the_answer(ada, stand_in):
    thought, written = Event(), Event()
    stand_in.will(steps.Thought("嗯 🤔"), steps.Thought(" so"), thought, "Tro", written, "msø")

    ada.send("Where?")
    eventually(lambda: stored_parts(ada) == [(Thought, "嗯 🤔 so", False)])
    thought.set()
    eventually(lambda: stored_parts(ada) == [(Thought, "嗯 🤔 so", False), (Text, "Tro", False)])
    written.set()

    assert ada.settled().turns[0].answer == "Tromsø"
    assert stored_parts(ada) == [(Thought, "嗯 🤔 so", False), (Text, "Tromsø", True)]


def test_a_backup_carries_the_parts(ada, stand_in, cli, start_app, monkeypatch, tmp_path):
    stand_in.will(steps.Thought("嗯"), "Tromsø")
    ada.ask("Where?")

    assert cli("backup", "all.zip").exit_code == 0
    monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / "restored"))
    assert cli("restore", "all.zip").exit_code == 0

    assert stored_parts(ada.on(start_app())) == [(Thought, "嗯", False), (Text, "Tromsø", True)]


def test_nothing_of_an_older_turns_reasoning_is_sent_back(ada, stand_in):
    stand_in.will(steps.Thought("A guess"), "Tromsø")
    ada.ask("Where?")

    ada.ask("Sure?")

    assert stand_in.last.body["contents"][1]["parts"] == [{"text": "Tromsø"}]


def test_continue_keeps_the_parts_and_sends_back_the_signature(ada, stand_in):
    stand_in.will(steps.Thought("First"), "Half", steps.Finish("MAX_TOKENS"))
    stand_in.will(steps.Thought("Then"), " more")

    ada.ask("Go").press("Continue")

    assert ada.settled().turns[0].answer == "Half more"
    assert stand_in.last.body["contents"][1]["parts"] == [{"text": "Half", "thoughtSignature": "c2lnbmVk"}]
    assert [text for _, text, _ in stored_parts(ada)] == ["First", "Half", "Then", " more"]


def test_a_signature_is_not_sent_back_once_something_that_it_saw_is_forgotten(ada, stand_in):
    secret = ada.ask("My salary is 91,000")
    stand_in.will("Half", steps.Finish("MAX_TOKENS"))
    ada.ask("Write a poem")
    ada.post(f"{secret.url}/forget")

    ada.open().turns[-1].press("Continue")
    ada.settled()

    assert stand_in.last.messages[:2] == [("user", "Write a poem"), ("model", "Half")]
    assert stand_in.last.signatures == []


def test_the_thoughts_of_a_failed_attempt_are_not_kept(ada, stand_in, monkeypatch):
    monkeypatch.setattr("replies.reply.RETRY_WAITS", (0.01,))
    stand_in.will(steps.Thought("Lost"), steps.CUT)
    stand_in.will(steps.Thought("Kept"), "Yes")

    ada.ask("Well?")

    assert [text for _, text, _ in stored_parts(ada)] == ["Kept", "Yes"]


def test_endless_reasoning_is_cut_and_the_answer_is_not(ada, stand_in, monkeypatch):
    monkeypatch.setattr("replies.answer.REASONING_CHARACTERS", 5)
    stand_in.will(*[steps.Thought("abc")] * 3, "The whole answer")

    ada.ask("Well?")

    assert stored_parts(ada) == [(Thought, "abcab", False), (Text, "The whole answer", False)]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_reasoning_with_no_opening_tag_leaves_the_page(only_openai, ada, start_app, stand_in, elsewhere):
    shown, redrawn = Event(), Event()
    stand_in.will("Pondering", shown, "\n</think>\n\nCertainly, and at some length", redrawn)
    ada.send("Well?")
    watcher = ada.on(start_app()) if elsewhere else ada

    with watcher.get(f"{ada.chat_url}/updates?unfinished=1", headers=HTMX) as stream:
        events = map(bytes.decode, stream.response)
        next(event for event in events if "Pondering" in event)
        shown.set()
        afresh = next(event for event in events if "<article" in event)
        redrawn.set()

    assert 'data-status="streaming"' in afresh
    assert "Pondering" not in afresh.partition('class="answer"')[2]
    assert ada.settled().turns[0].answer == "Certainly, and at some length"
    assert stored_parts(ada)[0] == (Thought, "Pondering\n", False)


@pytest.mark.both_databases
def test_an_unknown_refusal_shows_the_services_words_without_the_key(only_openai, ada, stand_in, caplog):
    caplog.set_level(logging.INFO)
    stand_in.will(error(400, "<b>No seat</b> for our-own-key in 工作区 🪑"))

    turn = ada.ask("Hello")

    assert "The service said: <b>No seat</b> for … in 工作区 🪑" in turn.text
    assert "fault=rejected" in eventually(lambda: "fault=" in caplog.text and caplog.text)
    assert "No seat" not in caplog.text
    turn.press("Retry")
    assert "No seat" not in ada.settled().text


def test_an_image_that_the_model_cannot_read_is_named_and_spoils_nothing(only_openai, ada, stand_in):
    stand_in.default = lambda received: [NO_IMAGE_INPUT if received.files else "Fine"]

    turn = ada.ask("What is this?", files=[cat()])

    notice = turn.element.select_one(".outcome").text
    assert "cannot read images" in notice
    assert "cat.png" in notice
    assert ada.ask("Never mind").answer == "Fine"


def test_an_earlier_image_does_not_stop_a_model_that_cannot_read_it(only_openai, ada, stand_in):
    eventually(lambda: "llama3.2" in ada.open("/new").response.text)
    ada.ask("What is this?", files=[cat()])
    stand_in.default = lambda received: [NO_IMAGE_INPUT if received.files else "Fine"]

    assert ada.ask("And in words?").answer == "Fine"
    assert "What is this?" in stand_in.last.text
    assert "of a type that it cannot read: cat.png" in ada.open().text
