"""Providers that an admin adds, on the page or by command."""

import zipfile
from contextlib import ExitStack
from threading import Event

import pytest
from sqlalchemy import event, select

from app import close_app, create_app
from database import db
from models import UNFINISHED, Turn
from providers.configuration import PRESETS
from tests.route_walk import everything_stored
from tests.servers import eventually, free_port
from tests.stand_in import Fail, Finish, Http, StandIn
from tests.visitor import Visitor

KEY = "key-of-the-first-service"
LLAMA = "first:llama3.2"


@pytest.fixture
def first():
    with StandIn() as service:
        yield service


@pytest.fixture
def second():
    with StandIn() as service:
        yield service


@pytest.fixture
def added(ada, first):
    response = ada.post("/admin/providers", data={"name": "first", "url": f"{first.url}/v1", "api_key": KEY})
    assert response.status_code == 303, response.text


def change(admin, service, **fields):
    return admin.post("/admin/providers/first", data={"url": f"{service.url}/v1"} | fields)


def press_test(admin, url="/admin/providers/first"):
    return admin.open(admin.open(url).form("Test").submit().location).html.select_one(".flash").text


def models_shown(visitor):
    return [option["value"] for option in visitor.open("/new").html.select("#composer [name=model] option")]


@pytest.mark.both_databases
def test_another_worker_uses_a_provider_as_soon_as_it_is_added(ada, start_app, cli, first):
    elsewhere = ada.on(start_app())

    assert (
        cli(
            "provider", "add", "first", "--url", f"{first.url}/v1/", "--key-stdin", input=f"{KEY}\n"
        ).exit_code
        == 0
    )

    assert elsewhere.ask("Hello", model=LLAMA).status == "done"
    assert (first.last.key, first.last.model, first.last.path) == (KEY, "llama3.2", "/v1/chat/completions")
    assert f"first\topenai\t{first.url}/v1\tkey\tall models" in cli("provider", "list").output
    assert cli("provider", "remove", "first").exit_code == 0
    assert elsewhere.send("Again", model=LLAMA).status_code == 422


def test_noticing_a_change_costs_an_ordinary_request_no_query(ada, added):
    with ExitStack() as stack:
        app, statements = create_app(serving=False), []
        stack.callback(close_app, app)
        visitor = ada.on(app)
        visitor.ask("Hello", model=LLAMA)
        with app.app_context():
            event.listen(db.engine, "before_cursor_execute", lambda *args: statements.append(args[2]))

        visitor.ask("Again")

    assert any("FROM providers" in statement for statement in statements)
    assert not [s for s in statements if s.startswith("SELECT providers.") or "turns.provider !=" in s]


def test_an_admin_who_started_with_no_key_pastes_one(start_app, add_user, stand_in):
    admin = Visitor(start_app(GEMINI_API_KEY=None), add_user("ada", admin=True))
    page = admin.open(admin.open("/new").html.select_one("#dock .notice a")["href"])
    filled = {name: page.html.select_one(f"[name={name}]")["value"] for name in ("name", "url")}
    assert filled == {"name": "gemini", "url": PRESETS["gemini"].url}
    assert page.html.select_one("[name=protocol] [selected]")["value"] == "gemini"

    page.form("Add").submit(name="gemini", protocol="gemini", url=stand_in.url, api_key=f" {KEY} ")

    assert "trial model" not in admin.ask("Hello").page.text
    assert (stand_in.last.model, stand_in.last.key) == ("gemini-flash-latest", KEY)


def test_a_key_is_stored_encrypted_and_never_shown(app, ada, added, first, cli, caplog):
    first.will(Fail("bad_key"))
    refused = ada.post("/admin/providers", data={"name": "no good", "url": first.url, "api_key": KEY})
    shown = [refused.text, press_test(ada), cli("provider", "list").output, repr(everything_stored(app))]
    shown += [ada.get(url).text for url in ("/admin", "/admin/providers/first")]

    assert first.last.key == KEY
    assert [text for text in [*shown, caplog.text] if KEY in text] == []
    assert first.url in refused.text


def test_a_key_goes_to_a_new_address_only_if_it_is_entered_again(ada, added, first, second):
    assert change(ada, second).status_code == 422
    assert change(ada, first, context_tokens="64000").status_code == 303
    press_test(ada)
    assert (first.last.key, second.requests, second.listings) == (KEY, [], 0)

    assert change(ada, second, remove_key="1").status_code == 303
    press_test(ada)
    assert second.last.key == "none"
    change(ada, second, api_key="another")
    press_test(ada)
    assert second.last.key == "another"


@pytest.mark.parametrize(
    "wrong",
    [
        *({"name": name} for name in ("", "a:b", "trial", "gemini", "First", "x" * 33, "深度")),
        *({"url": url} for url in ("", "example", "http://a:b@localhost/v1", "http://localhost?key=1")),
        *({"url": url} for url in ("http://localhost:99999", "http://localhost:0", "http://[::1/v1")),
        {"protocol": "smoke"},
        {"protocol": "gemini"},
        {"api_key": "密钥"},
        {"more_models": "../files"},
        {"context_tokens": "12"},
    ],
    ids=str,
)
def test_wrong_details_are_refused(app, ada, added, second, wrong):
    before = everything_stored(app)

    response = ada.post("/admin/providers", data={"name": "second", "url": second.url} | wrong)

    assert response.status_code in {409, 422}
    assert everything_stored(app) == before


def test_the_test_button_says_what_is_wrong(ada, added, first):
    assert "qwen3:8b answered in" in press_test(ada)
    first.will(Fail("bad_key"))
    assert "the key was refused. Correct its API key." in press_test(ada)
    first.will(Http(404, "<html>Not found</html>"))
    assert "usually ends in /v1" in press_test(ada)
    ada.post("/admin/providers/first", data={"url": f"http://127.0.0.1:{free_port()}", "api_key": KEY})
    assert "cannot be reached" in press_test(ada)


def test_the_environments_provider_can_be_tested_but_not_changed(ada, stand_in, cli):
    assert "gemini Set by an environment variable" in ada.open("/admin").text
    assert "gemini-flash-latest answered" in press_test(ada, "/admin")

    assert ada.post("/admin/providers/gemini", data={"url": stand_in.url}).status_code == 404
    assert ada.post("/admin/providers/gemini/delete").status_code == 409
    assert "set by environment variables" in cli("provider", "remove", "gemini").output


def test_only_the_offered_models_are_listed_or_answer(ada, bo, added, first):
    turn = bo.ask("Hello", model="first:qwen3:8b")
    eventually(lambda: len(ada.open("/admin/providers/first").html.select("[name=offered]")) == 2)

    change(ada, first, offered=["llama3.2"], more_models="unlisted")

    assert [model for model in models_shown(bo) if model.startswith("first")] == [LLAMA, "first:unlisted"]
    for url in (f"{bo.chat_url}/turns", f"{bo.chat_url}/settings", f"{turn.url}/regenerate", "/settings"):
        assert bo.post(url, data={"message": "More", "model": "first:qwen3:8b"}).status_code == 422
    assert "no longer available" in bo.open().text
    bo.ask("More")
    assert [request.model for request in first.requests] == ["qwen3:8b", "llama3.2"]


@pytest.mark.parametrize("how", ["removed", "re-pointed", "added again"])
def test_a_chat_goes_to_another_recipient_only_from_a_page_that_says_so(
    ada, added, first, second, stand_in, how
):
    ada.ask("My boat is called Heron", model=LLAMA)
    first.will("It is", Finish("MAX_TOKENS"))
    turn = ada.ask("What is its name?")
    if how == "re-pointed":
        change(ada, second, api_key="another")
    else:
        ada.post("/admin/providers/first/delete")
    if how == "added again":
        ada.post("/admin/providers", data={"name": "first", "url": f"{second.url}/v1"})

    from_the_old_page = [
        turn.page.composer.submit(message="More"),
        turn.page.composer.submit(message="More", model=LLAMA),
        turn.page.composer.submit(message="More", model="first:qwen3:8b"),
        ada.post(f"{ada.chat_url}/turns", data={"message": "More"}),
        ada.post(f"{turn.url}/edit", data={"question": "More"}),
        *(ada.post(f"{turn.url}/{action}") for action in ("regenerate", "retry", "continue")),
    ]

    assert {response.status_code for response in from_the_old_page} <= {409, 422}
    assert stand_in.requests == second.requests == []
    assert "with the chat so far" in ada.open().text
    assert "with the chat so far" not in ada.ask("More").page.text
    assert "Heron" in (stand_in if how == "removed" else second).last.text


def test_the_notices_button_lets_the_chat_go_on_there(ada, added, second):
    turn = ada.ask("Hello", model=LLAMA)
    change(ada, second, api_key="another")

    ada.open().form("Use first").submit()

    turn.press("Regenerate")
    assert "with the chat so far" not in ada.settled().text
    assert second.last.model == "llama3.2"


def test_a_new_address_inherits_no_memory(ada, added, second):
    ada.ask("My boat is called Heron", model=LLAMA)
    change(ada, second, api_key="another")

    ada.new_chat()
    ada.ask("What is my boat called?", model=LLAMA)

    assert "Heron" not in second.last.text


def test_a_waiting_question_is_not_sent_to_its_providers_successor(app, ada, added, first, stand_in, cli):
    first.will(go_on := Event(), "Done")
    ada.send("Slow", model=LLAMA)
    ada.send("Waiting")
    eventually(lambda: first.requests)

    cli("provider", "remove", "first")
    go_on.set()
    # Not by loading the page, which would itself tell this worker of the change.
    with app.app_context():
        eventually(lambda: not db.session.scalar(select(Turn.id).where(Turn.status.in_(UNFINISHED))))

    running, waiting = ada.settled().turns
    assert (running.answer, waiting.status) == ("Done", "failed")
    assert "was not sent" in waiting.text
    assert (len(first.requests), stand_in.requests) == (1, [])


def test_check_tries_every_provider(added, first, cli):
    assert "ok    provider first: qwen3:8b answered" in cli("check").output
    first.will(Fail("bad_key"))

    result = cli("check")

    assert result.exit_code == 1
    assert "FAIL  provider first: qwen3:8b: the key was refused" in result.output


def test_rotate_key_keeps_the_keys_that_it_can_read_and_names_the_rest(
    added, first, cli, start_app, monkeypatch
):
    def key_sent():
        Visitor(start_app(), "ada").ask("Hello", model=LLAMA)
        return first.requests.pop().key

    monkeypatch.setenv("SECRET_KEY", "the second signing key")
    assert "now encrypted under it: first" in cli("rotate-key").output
    assert key_sent() == KEY

    monkeypatch.setenv("SECRET_KEY", "the third signing key")
    assert "another SECRET_KEY: first" in cli("rotate-key").output
    assert "another SECRET_KEY: first" in cli("rotate-key", "--old-key-stdin", input="a wrong one\n").output
    assert "another" not in cli("rotate-key", "--old-key-stdin", input="the second signing key\n").output
    assert key_sent() == KEY


def test_a_restored_key_works_or_is_asked_for_everywhere(
    add_user, first, stand_in, cli, start_app, monkeypatch, tmp_path
):
    add_user("ada", admin=True)
    cli("provider", "add", "first", "--url", f"{first.url}/v1", "--key-stdin", input=KEY)
    cli("backup", "all.zip")
    assert KEY.encode() not in zipfile.ZipFile("all.zip").read("database.sqlite")
    assert "SECRET_KEY" not in cli("restore", "all.zip", "--replace").output
    assert cli("check").exit_code == 0
    assert first.requests.pop().key == KEY
    first.requests.clear()

    monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / "another machine"))
    assert "another SECRET_KEY: first" in cli("restore", "all.zip").output

    ada = Visitor(start_app(), "ada")
    assert "provider set-key first" in cli("check").output
    assert "The key of first was saved under another SECRET_KEY" in ada.open("/admin").text
    stand_in.reset()
    assert "enter it again" in ada.ask("Hello", model=LLAMA).text
    assert first.requests == stand_in.requests == []
    cli("provider", "set-key", "first", input=KEY)
    assert ada.ask("Hello again").status == "done"
    assert first.last.key == KEY
