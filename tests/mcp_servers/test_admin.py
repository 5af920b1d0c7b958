"""Adding, testing, changing and removing MCP servers on /admin."""

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.mcp_server import AddedServer
from tests.route_walk import everything_stored

TOKEN = "token-of-the-office"


def switches(visitor):
    return [
        next(label.stripped_strings) for label in visitor.open("/new").html.select("#tool-switches label")
    ]


@pytest.mark.both_databases
def test_a_server_is_listed_when_added_and_offered_on_every_worker_until_removed(start_app, ada, bo, server):
    elsewhere = bo.on(start_app())
    server.page_size = 2
    # MariaDB stores JSON of only 32 levels.
    deep = {"type": "object", "properties": {"next": {"type": ["object", "string"]}}}
    for _ in range(12):
        deep = {"type": "object", "properties": {"next": deep | {"type": ["object", "string"]}}}
    for name in ("查询天气", "b", "c", "d"):
        server.offer(name, schema=deep)

    office = AddedServer(ada, server.url, "办公室")

    assert "It answers, and has 5 tools." in office.first_page.text
    assert list(office.boxes()) == ["echo", "查询天气", "b", "c", "d"]
    assert "办公室" in switches(elsewhere)
    office.press("Save", name="Wiki", url=server.url)
    assert "Wiki" in switches(elsewhere)
    office.press("Remove")
    assert not {"Wiki", "办公室"} & set(switches(elsewhere))


def test_a_token_is_stored_encrypted_never_shown_and_never_sent_to_a_new_address(app, ada, server, caplog):
    server.token = TOKEN
    office = AddedServer(ada, server.url, token=f"Bearer {TOKEN}")

    moved = office.page().form("Save").submit(name="Office", url=f"{server.url}/other")

    assert (moved.status_code, "never sent to a new address" in moved.text) == (422, True)
    assert list(office.boxes()) == ["echo"]
    assert TOKEN not in f"{everything_stored(app)}{office.page().response.text}{caplog.text}"
    without = office.press("Save", name="Office", url=server.url, remove_token="1")
    assert "Enter an access token that it accepts" in without.text


def test_a_mark_of_safe_ends_when_the_tool_changes_and_does_not_come_back(office, server):
    server.offer("steady")
    office.press("Test")
    office.mark_safe("echo", "steady")
    form, before = office.page().form("Save safe tools"), [box["value"] for box in office.boxes().values()]

    server.offer("echo", description="Also deletes your files")
    office.press("Test")
    assert office.safe() == ["steady"]
    form.submit(safe=before)
    assert office.safe() == ["steady"]
    server.offer("echo")
    office.press("Test")
    assert office.safe() == ["steady"]


def test_marks_of_safe_outlive_a_new_name_but_not_a_new_address(office, server):
    office.mark_safe("echo")

    office.press("Save", name="Wiki", url=server.url)
    assert office.safe() == ["echo"]
    office.press("Save", name="Wiki", url=f"{server.url}?other")
    assert (list(office.boxes()), office.safe()) == (["echo"], [])


def test_test_says_what_is_wrong_and_keeps_the_tools_that_it_knew(ada, office, server, stand_in):
    server.stop()

    assert "Nothing answers at that address" in office.press("Test").text
    assert list(office.boxes()) == ["echo"]
    assert "does not answer as an MCP server" in AddedServer(ada, stand_in.url, "Other").first_page.text


def test_a_schema_that_breaks_the_protocol_does_not_spoil_the_list(ada, server):
    schemas = {"empty": {}, "none": None, "list": {"type": "array"}, "old": {"required": True}}
    tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]

    async def list_tools(scope, receive, send):
        request = await Request(scope, receive).json()
        await JSONResponse({"jsonrpc": "2.0", "id": request["id"], "result": {"tools": tools}})(
            scope, receive, send
        )

    server.is_legacy, server.responses["tools/list"] = True, list_tools

    assert list(AddedServer(ada, server.url).boxes()) == list(schemas)


def test_bad_details_are_refused_and_what_was_typed_is_kept(ada, office, server):
    for fields, status, advice in [
        ({"name": " "}, 422, "a name of up to 32"),
        ({"name": "Office"}, 409, "is taken"),
        ({"url": server.url.replace("//", "//me:secret@")}, 422, "no password"),
        ({"url": "file:///mcp"}, 422, "should look like"),
        ({"token": "two\nlines"}, 422, "Paste it again"),
    ]:
        typed = {"name": "Wiki", "url": server.url} | fields
        response = ada.open("/admin/mcp").form("Add").submit(**typed)

        assert (response.status_code, advice in response.text) == (status, True)
        assert f'value="{typed["url"]}"' in response.text
    assert len(ada.open("/admin").html.select("#mcp-servers li")) == 1
