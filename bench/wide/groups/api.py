"""`/v1`, for a token that reaches all of a large memory."""

import base64
import random

from PIL import Image

from accounts import api_tokens, find_user
from bench.wide.stopwatch import FLAT, LINEAR
from bench.wide.visit import FEW, SAMPLES
from tests.api.tokens import bearer
from tests.pictures import saved
from tests.stand_in import Call

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


def run(visit):
    with visit.server.installation():
        ada = find_user("ada")
        plain = bearer(api_tokens.create(ada, "Editor"))
        storing = bearer(api_tokens.create(ada, "Diary", stores_chats=True))
    writer = visit.writer

    def complete(job, messages, growth=FLAT, headers=plain, **options):
        body = {"messages": messages, **options}
        request = visit.client.build_request("POST", "/v1/chat/completions", json=body, headers=headers)
        with visit.timing(job, growth):
            response = visit.client.send(request)
        assert '"finish_reason":"' in response.text.replace(" ", ""), response.text[:400]
        return response

    model = visit.read("list models", "/v1/models", headers=plain).json()["data"][0]["id"]
    visit.read("one model", f"/v1/models/{model}", headers=plain)
    for _ in range(SAMPLES):
        complete("a whole answer", [_said(visit.writer.sentence())])
        complete("a streamed answer", [_said(visit.writer.sentence())], stream=True)
        complete("a stored answer", [_said(visit.writer.sentence())], headers=storing)
    for _ in range(FEW):
        history = _history(writer, 50 * visit.size)
        complete("after 500 turns of history", history, LINEAR)
        answer = complete("the same, stored", history, LINEAR, storing).json()["choices"][0]["message"]
        complete("and its next turn", [*history, answer, _said(writer.sentence())], LINEAR, storing)
        visit.model.will(Call("tool0", {"path": "README"}))
        tools = [_tool(number, writer) for number in range(10 * visit.size)]
        complete("100 tools, after 200 calls", _calls(writer, 20 * visit.size), LINEAR, tools=tools)
        complete("an image of 5 MB", [_said([_image(visit.size)])], LINEAR)
        visit.model.will(*["word "] * 500 * visit.size)
        complete("stream 5,000 chunks", [_said("Go on")], LINEAR, stream=True)


def _said(content, role="user", **more):
    return {"role": role, "content": content, **more}


def _history(writer, turns):
    pairs = ((_said(question), _said(answer, "assistant")) for question, answer in writer.turns(turns))
    return [*(message for pair in pairs for message in pair), _said(writer.sentence())]


def _tool(number, writer):
    function = {"name": f"tool{number}", "description": writer.lines(3), "parameters": SCHEMA}
    return {"type": "function", "function": function}


def _calls(writer, count):
    """A coding agent's work so far."""
    messages = [_said("Fix the failing test")]
    for number in range(count):
        call = {"id": f"c{number}", "type": "function", "function": {"name": "tool0", "arguments": "{}"}}
        messages.append(_said(None, "assistant", tool_calls=[call]))
        messages.append(_said(writer.lines(40), "tool", tool_call_id=call["id"]))
    return messages


def _image(size):
    picture = saved(Image.frombytes("RGB", (2000, 85 * size), random.randbytes(6000 * 85 * size)), "PNG")
    url = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
