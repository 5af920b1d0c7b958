"""A model writes each chat's title, once, after the first answer."""

import json
from threading import Event

import pytest
from sqlalchemy import select

from database import db
from models import Usage
from replies.title_text import INSTRUCTIONS, title_in
from tests.servers import eventually
from tests.sharing.links import share
from tests.stand_in import Fail, Thought
from tests.stand_in.script import echo
from tests.visitor import Visitor

QUESTION, TITLE = "Hi, could you help me paint my boat?", "Marine enamel tips"


@pytest.fixture
def app(start_app):
    return start_app(titles=True, history_pairs=2)


@pytest.fixture(autouse=True)
def title_script(stand_in):
    script = [TITLE]
    stand_in.default = lambda received: script if received.system == INSTRUCTIONS else echo(received)
    return script


def title_requests(stand_in):
    return [request for request in stand_in.requests if request.system == INSTRUCTIONS]


def title_of(visitor):
    """Once every title that has been claimed is written."""
    runner = visitor.app.extensions["replies"]
    eventually(lambda: not runner._running)
    runner.titles.wait(15)
    return visitor.open().html.select_one("#chat-header h1").text


def recalled_for(visitor, stand_in):
    chat_url = visitor.chat_url
    visitor.new_chat()
    visitor.ask("What colour is my boat?")
    title_of(visitor)
    visitor.open_chat(chat_url)
    return next(request for request in reversed(stand_in.requests) if request.system != INSTRUCTIONS).text


@pytest.mark.both_databases
def test_flash_lite_is_asked_once_with_the_first_turn_alone_and_counted(ada, start_app, stand_in):
    ada.post("/memory/notes", data={"text": "I live in Tromsø"})
    first = ada.ask(QUESTION)
    assert title_of(ada) == TITLE

    elsewhere = ada.on(start_app(titles=True))
    first.press("Regenerate")
    elsewhere.settled()
    elsewhere.ask("And the mast?")

    assert title_of(elsewhere) == title_of(ada) == TITLE
    assert TITLE in ada.open().chat_list
    assert TITLE in ada.open("/search?q=enamel").text
    [request] = title_requests(stand_in)
    assert (request.model, request.tools) == ("gemini-flash-lite-latest", [])
    assert json.loads(request.messages[0][1]) == {"question": QUESTION, "answer": f"Answer to: {QUESTION}"}
    with ada.app.app_context():
        rows = db.session.scalars(select(Usage)).all()
        assert sum(row.messages for row in rows) == 3
        assert [row.messages for row in rows if "lite" in row.model and row.tokens_in and row.tokens_out] == [
            0
        ]


@pytest.mark.parametrize(("named", "asked"), [(None, "llama3.2"), ("gemini:x, openai:qwen3:8b", "qwen3:8b")])
def test_elsewhere_it_is_the_chats_own_model_or_the_one_named(start_app, add_user, stand_in, named, asked):
    app = start_app(titles=True, title_models=named, OPENAI_BASE_URL=f"{stand_in.url}/v1")
    ada = Visitor(app, add_user("ada"))

    ada.ask(QUESTION, model="openai:llama3.2")

    assert title_of(ada) == TITLE
    assert [(each.model, each.path) for each in title_requests(stand_in)] == [(asked, "/v1/chat/completions")]


def test_an_admin_names_the_title_model_of_an_added_provider(ada, stand_in):
    details = {"name": "local", "url": f"{stand_in.url}/v1"}
    ada.post("/admin/providers", data=details)
    ada.post("/admin/providers/local", data=details | {"title_model": "qwen3:8b"})

    ada.ask(QUESTION, model="local:llama3.2")

    assert title_of(ada) == TITLE
    assert title_requests(stand_in)[0].model == "qwen3:8b"


def test_the_trial_model_writes_no_title(start_app):
    models = start_app(titles=True, GEMINI_API_KEY=None).extensions["models"]

    assert models.find(None).provider.name == "trial"
    assert models.title_model(models.find(None)) is None


@pytest.mark.parametrize("script", [[Fail("overloaded")], [Thought("Hmm")], ["It is a chat. " * 30]])
def test_a_failure_leaves_the_first_question_and_is_not_tried_again(ada, stand_in, title_script, script):
    title_script[:] = script
    ada.ask(QUESTION)
    assert title_of(ada) == QUESTION

    ada.ask("And the mast?")

    assert (title_of(ada), len(title_requests(stand_in))) == (QUESTION, 1)


def test_a_first_answer_that_failed_gets_its_title_after_the_retry(ada, stand_in):
    stand_in.will(Fail("bad_key"))
    failed = ada.ask(QUESTION)
    assert (title_of(ada), title_requests(stand_in)) == (QUESTION, [])

    failed.press("Retry")
    ada.settled()

    assert title_of(ada) == TITLE


@pytest.mark.parametrize(
    ("action", "fields", "title"),
    [
        ("{chat}/settings", {"title": "Mine"}, "Mine"),
        ("{chat}/settings", {"title": QUESTION}, QUESTION),
        ("{turn}/forget", {}, QUESTION),
        ("{turn}/delete", {}, "And the mast?"),
    ],
)
def test_a_slow_title_delays_no_reply_and_loses_every_race(
    ada, stand_in, title_script, action, fields, title
):
    title_script.insert(0, release := Event())
    first = ada.ask(QUESTION)
    eventually(lambda: title_requests(stand_in))
    assert ada.ask("And the mast?").status == "done"

    assert ada.post(action.format(chat=ada.chat_url, turn=first.url), data=fields).status_code == 303
    release.set()

    assert title_of(ada) == title


@pytest.mark.parametrize("action", ["regenerate", "edit"])
def test_a_new_version_of_the_first_turn_does_not_cost_the_title(ada, stand_in, title_script, action):
    title_script.insert(0, release := Event())
    first = ada.ask(QUESTION)
    eventually(lambda: title_requests(stand_in))

    assert ada.post(f"{first.url}/{action}", data={"question": "Paint my canoe"}).status_code == 303
    ada.settled()
    release.set()

    assert ada.open().turns[0].url != first.url
    assert (title_of(ada), len(title_requests(stand_in))) == (TITLE, 1)


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize("action", ["forget", "delete", "edit"])
def test_a_title_goes_with_the_turn_that_it_was_drawn_from(
    ada, bo, cli, stand_in, tmp_path, title_script, action, is_imported
):
    ada.ask(QUESTION)
    assert title_of(ada) == TITLE
    title_script[:] = ["Another chat"]
    ada.ask("My boat is green")
    ada.post(f"{ada.chat_url}/settings", data={"title": TITLE})
    if is_imported:
        (file := tmp_path / "export.zip").write_bytes(ada.get("/export").data)
        assert cli("import", file, "--user", "bo").exit_code == 0
        ada, bo = bo, ada
        ada.open_chat(ada.get("/").location)
    earlier_link = share(ada)
    assert TITLE in bo.open(earlier_link).text
    assert TITLE in recalled_for(ada, stand_in)

    ada.post(f"{ada.open().turns[0].url}/{action}", data={"question": "My boat is red"})
    ada.settled()

    assert ("boat is red" if action == "edit" else "boat is green") in (
        recalled := recalled_for(ada, stand_in)
    )
    assert TITLE not in recalled + bo.get(share(ada)).text
    # That link still shows the wording that was edited away.
    assert (TITLE in bo.get(earlier_link).text) == (action == "edit")
    assert (TITLE in ada.open().response.text) == (action != "delete")


def test_role_play_is_still_known_by_how_the_chat_began(ada):
    ada.ask("Let's role-play. You are an innkeeper.")
    assert title_of(ada) == TITLE

    ada.ask("I am allergic to walnuts.")

    assert "walnuts" not in ada.open("/memory").text


@pytest.mark.parametrize(
    ("reply", "title"),
    [
        ("Painting a boat.\n", "Painting a boat"),
        ('**Title:** "Painting a boat"', "Painting a boat"),
        ("<think>Short.\nYes.</think>\n# **Painting a boat**", "Painting a boat"),
        ("Here is a title:\n```text\nPainting a boat\n```", "Painting a boat"),
        ("<title>Painting\0 a boat</title>", "Painting a boat"),
        ("标题：《给船刷漆》。", "给船刷漆"),
        ("C# List<T> and `__init__`", "C# List<T> and __init__"),
        ('"Dune" versus "Emma"', '"Dune" versus "Emma"'),
        *((reply, None) for reply in ["", '""', "***", "One\nTwo", "word " * 13, "漆" * 40, "<think>Hmm"]),
        *((reply, None) for reply in ["<script>x</script>", '{"title": "A"}', "[A](http://a.example)"]),
        *((reply, None) for reply in ["I'm sorry, I can't help.", "好的。这是一个标题"]),
    ],
)
def test_only_a_title_is_taken_from_a_reply(reply, title):
    assert title_in(reply) == title
