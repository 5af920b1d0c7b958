"""Several providers serve one user, and memory crosses between them only with consent."""

from contextlib import ExitStack

import psutil
import pytest

from chat import consent
from database import writing
from tests.accounts.steps import together
from tests.remote import Remote
from tests.servers import eventually
from tests.stand_in import StandIn
from tests.transfer.exports import chatgpt, encoded

GEMINI, LOCAL = "gemini:gemini-flash-latest", "local:llama3.2"
FACT, QUESTION = "My boat is called Heron", "What is my boat called?"


@pytest.fixture
def local(cli):
    with StandIn() as service:
        cli("provider", "add", "local", "--url", f"{service.url}/v1")
        yield service


def is_asked(page):
    return bool(page.html.select("[name=allow]"))


@pytest.mark.both_databases
@pytest.mark.parametrize(("answer", "crosses"), [("Share my memory", True), ("Don't share", False)])
def test_the_question_comes_once_and_holds_up_nothing(ada, local, answer, crosses):
    assert not is_asked(ada.ask(FACT).page)
    ada.new_chat()

    turn = ada.ask(QUESTION, model=LOCAL)

    assert turn.status == "done"
    assert "Heron" not in local.last.text
    assert turn.page.form(answer).submit().location == ada.chat_url
    ada.new_chat()
    assert not is_asked(ada.ask(QUESTION, model=LOCAL).page)
    assert not is_asked(ada.open("/new"))
    assert ("Heron" in local.last.text) is crosses


def test_picking_another_provider_asks_only_if_there_is_something_to_share(ada, bo, local):
    bo.ask(FACT)
    ada.new_chat(private=True)
    ada.ask(FACT)
    assert not is_asked(ada.open(f"/consent?model={LOCAL}"))

    ada.new_chat()
    ada.ask(FACT)

    assert is_asked(ada.open(f"/consent?model={LOCAL}"))
    assert not is_asked(ada.open("/consent?model=gemini:gemini-pro-latest"))
    ada.new_chat(private=True)
    assert not is_asked(ada.ask(QUESTION, model=LOCAL).page)


@pytest.mark.both_databases
def test_an_import_leads_to_the_question_only_if_a_provider_here_was_told_some_of_it(
    ada, bo, cli, local, tmp_path
):
    def asked_after_importing(content):
        (tmp_path / "export").write_bytes(content)
        assert cli("import", tmp_path / "export", "--user", "ada").exit_code == 0
        return {model for model in (GEMINI, LOCAL) if is_asked(ada.open(f"/consent?model={model}"))}

    assert asked_after_importing(encoded([chatgpt("Boats", "a", "b")])) == set()
    ada.new_chat()
    ada.ask(FACT)
    assert is_asked(ada.open(f"/consent?model={LOCAL}"))
    assert asked_after_importing(encoded([chatgpt("Cars", "c", "d")])) == {LOCAL}
    bo.ask(FACT, model=LOCAL)
    assert asked_after_importing(bo.get("/export").data) == {GEMINI, LOCAL}


@pytest.mark.both_databases
def test_a_chat_that_comes_back_from_the_bin_leads_to_the_question(ada, local):
    ada.ask(FACT, model=LOCAL)
    binned = ada.chat_url
    ada.post(f"{binned}/delete")
    ada.new_chat()
    assert not is_asked(ada.ask("Hello", model=GEMINI).page)

    ada.post(f"{binned}/restore")

    assert is_asked(ada.open(f"/consent?model={GEMINI}"))


@pytest.mark.both_databases
def test_a_message_sent_as_an_import_ends_leads_to_the_question(ada, cli, local, tmp_path, monkeypatch):
    def after_a_message():
        monkeypatch.setattr(consent, "writing", writing)
        # On another thread, because this one is inside the import's app context.
        together(lambda: ada.ask(FACT, model=LOCAL))
        return writing()

    ada.ask("Hello", model=GEMINI)
    ada.new_chat()
    (tmp_path / "export").write_bytes(encoded([chatgpt("Boats", "a", "b")]))
    monkeypatch.setattr(consent, "writing", after_a_message)

    assert cli("import", tmp_path / "export", "--user", "ada").exit_code == 0

    assert is_asked(ada.open(f"/consent?model={GEMINI}"))


def test_three_providers_serve_one_user_on_two_workers(serve, add_user, cli, stand_in):
    add_user("ada", admin=True)
    server = serve("--workers", "2")
    eventually(lambda: len(server.worker_pids()) == 2)
    with ExitStack() as stack:
        one, two = stack.enter_context(StandIn()), stack.enter_context(StandIn())
        tabs = one_connection_to_each_worker(server, Remote(server, "ada"))
        tabs[0].post("/admin/providers", data={"name": "one", "url": f"{one.url}/v1", "api_key": "key-1"})
        cli("provider", "add", "two", "--url", f"{two.url}/v1", "--key-stdin", input="key-2")
        services = {GEMINI: stand_in, "one:llama3.2": one, "two:llama3.2": two}
        boats = dict(zip(services, ("Heron", "Puffin", "Osprey"), strict=True))

        def boats_heard(tab, model, message):
            tab.new_chat()
            assert tab.ask(message, model=model).status == "done"
            return {boat for boat in boats.values() if boat in services[model].last.text}

        for tab, model in zip([*tabs, tabs[0]], services, strict=True):
            boats_heard(tab, model, f"I have a boat called {boats[model]}")
        for tab in one_connection_to_each_worker(server, tabs[0]):
            for model in services:
                assert boats_heard(tab, model, QUESTION) == {boats[model]}
        for model, service in services.items():
            everything = " ".join(str(request.body) for request in service.requests)
            assert {boat for boat in boats.values() if boat in everything} == {boats[model]}
        assert [{request.key for request in service.requests} for service in (one, two)] == [
            {"key-1"},
            {"key-2"},
        ]

        tabs[0].open().form("Share my memory").submit()

        for tab in one_connection_to_each_worker(server, tabs[0]):
            assert boats_heard(tab, "two:llama3.2", QUESTION) == set(boats.values())
        rows = tabs[1].open("/usage").html.select("#by-provider tbody tr")
        assert {row.th.text: row.td.text for row in rows} == {"gemini": "3", "one": "3", "two": "5"}


def one_connection_to_each_worker(server, visitor):
    """A kept connection stays with its worker, and only a worker that is not paused can accept one."""
    tabs = []
    for paused in map(psutil.Process, server.worker_pids()):
        paused.suspend()
        try:
            tabs.append(visitor.on(server))
            tabs[-1].open("/usage")
        finally:
            paused.resume()
    return tabs
