"""`/mcp`, for a token that reaches all of a large memory, and what its suggestions leave to do."""

from accounts import api_tokens, find_user
from bench.wide.visit import FEW
from models import Suggestion
from tests.api.tokens import bearer

VERSION = "2025-06-18"
HELLO = {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def run(visit):
    with visit.server.installation():
        headers = bearer(api_tokens.create(find_user("ada"), "Agent"))
    headers |= {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": VERSION}

    def ask(method, job=None, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        with visit.timing(job or method):
            answer = visit.client.post("/mcp", json=body, headers=headers).json()
            if method == "tools/call":
                visit.stopwatch.note("MCP tool", params["name"])
        assert "result" in answer, answer
        assert not answer["result"].get("isError"), answer

    def call(name, **arguments):
        ask("tools/call", name, name=name, arguments=arguments)

    ask("initialize", "a worker's first request", **HELLO)
    for number in range(FEW):
        ask("initialize", **HELLO)
        ask("tools/list")
        ask("resources/read", uri="forgetmenot://about-you")
        call("about_you")
        call("search_memory", query="budget for the garden")
        call("read_chat", chat_id=visit.chat.id, start=f"{visit.middle_id}:0")
        for thing in "kayaks", "tents", "stoves":
            call("remember", text=f"I own {number + 2} {thing}.")
        for button, id in zip(["accept", "dismiss", "dismiss-all"], visit.ids(Suggestion), strict=False):
            visit.submit(f"{button} a suggestion", f"/memory/suggestions/{id}/{button}")
