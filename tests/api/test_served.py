"""/v1 under gunicorn and behind nginx."""

import json
import ssl
from contextlib import closing
from http.client import HTTPConnection
from threading import Event

import httpx2
from openai import OpenAI

from tests.api.openai_client import GEMINI, user
from tests.api.tokens import bearer
from tests.servers import HOST, Nginx, eventually


def test_words_arrive_singly_and_a_client_that_leaves_ends_the_models_call(
    serve, add_user, cli, stand_in, tmp_path
):
    token = cli("token", "add", "Editor", "--user", add_user("ada")).stdout.strip()
    asked = {"model": GEMINI, "messages": [user("Count, Wolverine")]}
    with Nginx(tmp_path / "nginx", server := serve(), site=True) as nginx:
        http = httpx2.Client(verify=ssl.create_default_context(cafile=nginx.certificate), trust_env=False)
        client = OpenAI(api_key=token, base_url=f"{nginx.url}/v1", http_client=http, max_retries=0)
        stand_in.will("one", heard := Event(), "two", Event())

        with client.chat.completions.create(**asked, stream=True) as stream:
            words = filter(None, (chunk.choices[0].delta.content for chunk in stream))
            assert next(words) == "one"
            heard.set()
            assert next(words) == "two"
        assert stand_in.last.hung_up.wait(15)

    # Nothing has been written to this one, so only its socket can tell.
    stand_in.will(Event())
    with closing(HTTPConnection(HOST, server.port)) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(asked), bearer(token))
        eventually(lambda: len(stand_in.requests) == 2)
    assert stand_in.last.hung_up.wait(15)
    assert "Wolverine" not in server.output
    assert token not in server.output
