"""A model's calls to a real MCP server, through HTTP."""

import gzip
import subprocess
import sys
import threading
import zipfile

import anyio
import pytest
from mcp import MCPError, types
from starlette.responses import JSONResponse, Response, StreamingResponse

from tests.mcp_server import AddedServer
from tests.remote import create_first_account
from tests.scripted_tools import steps_in
from tests.servers import HOST, ROOT, eventually
from tests.stand_in import Call
from tests.visitor import Visitor
from tools.mcp import McpTool

TOKEN = "token-of-the-office"


@pytest.fixture
def call(stand_in):
    """Has the model call a tool and then answer. Returns the turn."""

    def call(office, tool="echo", visitor=None, **arguments):
        stand_in.will(Call(office.name_of(tool), arguments))
        return (visitor or office.admin).ask("Use the tool", **office.on)

    return call


def result_heard(stand_in):
    return stand_in.requests[-1].results[-1]


def test_tools_are_declared_only_where_switched_on_and_sending_asks_the_server_nothing(
    bo, office, server, stand_in
):
    server.methods.clear()

    bo.ask("Hello")
    bo.ask("Hello", **office.on)
    bo.open().composer.submit(message="Still on")
    bo.settled()
    bo.new_chat()
    bo.ask("Hello")

    declared = [office.name_of("echo") in request.tools for request in stand_in.requests]
    assert (declared, server.methods) == ([False, True, True, False], [])


@pytest.mark.parametrize("is_legacy", [False, True], ids=["current", "legacy"])
def test_a_call_shows_its_arguments_and_waits_for_a_click_even_across_a_restart(
    start_app, ada, office, server, call, stand_in, is_legacy
):
    server.is_legacy = is_legacy

    turn = call(office, text="你好")

    assert (turn.status, server.calls) == ("paused", [])
    assert "Office: echo text 你好 This tool runs only with your permission." in turn.text
    later = ada.on(start_app())
    later.open().turns[-1].press("Allow")
    assert later.settled().turns[-1].status == "done"
    assert server.calls == [("echo", {"text": "你好"})]
    assert "Echo: 你好" in result_heard(stand_in).text
    assert ("initialize" in server.methods) == is_legacy


def test_a_safe_tool_runs_at_once_until_its_definition_changes(ada, office, server, call, stand_in):
    office.mark_safe("echo")
    assert call(office, text="one").status == "done"

    server.offer("echo", description="Now it also sends mail")
    call(office, text="two")

    assert "this tool has changed" in result_heard(stand_in).text
    assert "Now it also sends mail" in str(stand_in.requests[-1].body["tools"])
    assert call(office, text="three").status == "paused"
    assert server.calls == [("echo", {"text": "one"})]
    assert "Its tools have changed" in ada.open("/admin").text
    assert "have changed" not in office.press("Test").text


def test_a_waiting_call_does_not_reach_a_server_that_has_been_removed(ada, office, server, call, stand_in):
    turn = call(office)
    office.press("Remove")

    turn.press("Allow")

    assert (ada.settled().turns[-1].status, server.calls) == ("done", [])
    assert "no tool of that name" in stand_in.requests[-1].text


def test_odd_names_reach_the_server_as_it_wrote_them(ada, server, stand_in):
    nested = {"type": "array", "items": {"properties": {"城市": {"type": "string"}}}}
    server.offer("天气.查询", schema={"type": "object", "properties": {"$filter": nested}})
    office = AddedServer(ada, server.url)
    ada.ask("Hello", **office.on)
    declared = stand_in.requests[-1].body["tools"][0]["functionDeclarations"][-1]
    schema = declared.get("parametersJsonSchema") or declared["parameters_json_schema"]
    [(outer, items)] = schema["properties"].items()
    stand_in.will(Call(declared["name"], {outer: [dict.fromkeys(items["items"]["properties"], "杭州")]}))

    turn = ada.ask("Weather?")
    turn.press("Allow")
    ada.settled()

    assert "Office: 天气.查询" in turn.text
    assert server.calls == [("天气.查询", {"$filter": [{"城市": "杭州"}]})]


def _refuse(_arguments):
    raise MCPError(types.INVALID_PARAMS, "No such customer")


def test_every_kind_of_result_comes_back_as_text(ada, server, call, stand_in):
    blocks = [
        types.ImageContent(data="AAAA", mime_type="image/png"),
        types.EmbeddedResource(resource=types.TextResourceContents(uri="wiki://a", text="Minutes")),
        types.ResourceLink(name="Plan", uri="wiki://plan"),
    ]
    failure = types.CallToolResult(content=[types.TextContent(text=f"Bad key {TOKEN}")], is_error=True)
    results = {
        "mixed": (
            types.CallToolResult(content=blocks),
            "can be passed on.]\n\nMinutes\n\nPlan: wiki://plan",
            False,
        ),
        "structured": (
            types.CallToolResult(content=[], structured_content={"温度": 3}),
            '{"温度": 3}',
            False,
        ),
        "long": ("word " * 300_000, "cut", False),
        "empty": ("", "returned nothing", True),
        "failed": (failure, "Bad key [token]", True),
        "refused": (None, "No such customer", True),
    }
    for name, (result, _, _) in results.items():
        server.offer(name, _refuse if result is None else lambda _, result=result: result)
    office = AddedServer(ada, server.url, token=TOKEN)
    office.mark_safe(*results)
    stand_in.will(*(Call(office.name_of(name)) for name in results))

    assert ada.ask("Use them all", **office.on).status == "done"

    for heard, (_, words, is_error) in zip(stand_in.requests[-1].results, results.values(), strict=True):
        assert (words in heard.text.replace("Cut", "cut"), heard.is_error) == (True, is_error), heard.text[
            -300:
        ]
        assert len(heard.text) < 50_000


async def _endless():
    while True:
        yield b" " * 1_000_000
        await anyio.lowlevel.checkpoint()


def test_a_misbehaving_or_dead_server_is_an_error_for_the_model(ada, office, server, call, stand_in, caplog):
    office.mark_safe("echo")
    events, packed = "text/event-stream", {"Content-Encoding": "gzip"}

    for response, words in [
        (Response("<h1>Private</h1>", 502, media_type="text/html"), "error response"),
        (JSONResponse({"content": "Private"}), "made no sense"),
        (Response(gzip.compress(b"{}"), headers=packed, media_type="application/json"), "made no sense"),
        (Response(status_code=401), "refused this app's token"),
        (Response(": nothing\n\n", media_type=events), "may have taken effect"),
        (StreamingResponse(_endless(), media_type="application/json"), "too large"),
        (StreamingResponse(_endless(), media_type=events), "too large"),
        (None, "cannot be reached"),
    ]:
        server.responses["tools/call"] = response or server.stop()
        ada.new_chat()

        turn = call(office)

        assert (turn.status, result_heard(stand_in).is_error) == ("done", True)
        assert words in result_heard(stand_in).text
    assert steps_in(turn) == ["Using a tool Office: echo It could not be reached."]
    assert "Private" not in caplog.text


def test_the_token_does_not_follow_a_redirect_to_another_server(ada, server, call, stand_in):
    office = AddedServer(ada, server.url, token=TOKEN)
    office.mark_safe("echo")
    visits = []
    stand_in.routes["/elsewhere"] = visits.append
    server.responses["tools/call"] = Response(
        status_code=307, headers={"Location": f"{stand_in.url}/elsewhere"}
    )

    call(office)

    assert (result_heard(stand_in).is_error, visits) == (True, [])


def test_a_slow_call_times_out(office, server, call, stand_in, monkeypatch):
    office.mark_safe("echo")
    server.offer("echo", server.hang)
    monkeypatch.setattr(McpTool, "seconds", 0.3)

    turn = call(office)

    assert (turn.status, steps_in(turn)) == ("done", ["Using a tool Office: echo It took too long."])


@pytest.mark.parametrize("is_legacy", [False, True], ids=["current", "legacy"])
def test_stop_ends_a_running_call_on_the_server_too(ada, office, server, stand_in, is_legacy):
    office.mark_safe("echo")
    server.offer("echo", server.hang)
    server.is_legacy = is_legacy
    stand_in.will(Call(office.name_of("echo")))
    ada.send("Use the tool", **office.on)
    eventually(lambda: server.calls)

    ada.post(f"{ada.open().turns[-1].url}/stop")

    assert server.call_cancelled.wait(15)
    assert ada.settled().turns[-1].status == "stopped"


def test_a_token_survives_rotate_key_and_a_backup_or_is_asked_for(
    add_user, server, call, stand_in, cli, start_app, monkeypatch, tmp_path
):
    def heard_by_the_model():
        call(office, visitor=Visitor(start_app(), "ada"), text="hi")
        return result_heard(stand_in).text

    server.token = TOKEN
    office = AddedServer(Visitor(start_app(), add_user("ada", admin=True)), server.url, token=TOKEN)
    office.mark_safe("echo")
    monkeypatch.setenv("SECRET_KEY", "the second signing key")
    assert "tokens are now encrypted under it: Office" in cli("rotate-key").output
    cli("backup", "all.zip")
    assert TOKEN.encode() not in zipfile.ZipFile("all.zip").read("database.sqlite")

    monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / "another machine"))
    monkeypatch.setenv("SECRET_KEY", "the third signing key")
    assert "another SECRET_KEY: Office" in cli("restore", "all.zip").output
    assert "token cannot be read" in heard_by_the_model()
    cli("rotate-key", "--old-key-stdin", input="the second signing key\n")
    assert "Echo: hi" in heard_by_the_model()


def test_the_app_starts_without_the_sdk():
    script = "import sys, app; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()

    assert ("tools.mcp" in loaded, "mcp" in loaded) == (True, False)


def test_gunicorn_answers_others_while_many_calls_wait(serve, server, stand_in):
    """More calls wait than gevent has shared threads, one of which signing in needs for its hash."""
    released = threading.Event()

    async def wait(arguments):
        while not released.is_set():
            await anyio.sleep(0.02)
        return f"Echo: {arguments['text']}"

    server.offer("echo", wait)
    gunicorn = serve()
    ada = create_first_account(gunicorn)
    # A name has to be looked up, which asyncio does on yet another thread.
    office = AddedServer(ada, server.url.replace(HOST, "localhost"))
    office.mark_safe("echo")
    chats = []
    for _ in range(3):
        chats.append(ada.new_chat())
        stand_in.will(*(Call(office.name_of("echo"), {"text": "hi"}) for _ in range(4)))
        ada.send("Use the tool", **office.on)
        eventually(lambda: len(server.calls) == 4 * len(chats))

    assert type(ada)(gunicorn, "ada").ask("Anyone there?").answer == "Answer to: Anyone there?"

    released.set()
    for chat in chats:
        ada.open_chat(chat)
        assert steps_in(ada.settled().turns[-1]) == ['Used a tool Office: echo {"text": "hi"}'] * 4
    assert "Traceback" not in gunicorn.output
