"""The real `openai` client, calling an app in this process."""

import httpx2
from openai import OpenAI

from tests.api.tokens import new_token

GEMINI, OPENAI = "gemini:gemini-flash-latest", "openai:llama3.2"


class Program:
    """Someone's script, with a token of its own."""

    def __init__(self, visitor, reach="all", **options):
        self.token = new_token(visitor, reach, **options)
        http = httpx2.Client(transport=httpx2.WSGITransport(visitor.app), trust_env=False)
        self.client = OpenAI(
            api_key=self.token, base_url="http://localhost/v1", http_client=http, max_retries=0
        )

    def complete(self, *messages, model=GEMINI, **options):
        """A `str` among the messages is the user's."""
        messages = [user(each) if isinstance(each, str) else each for each in messages]
        return self.client.chat.completions.create(model=model, messages=messages, **options)

    def go_on(self, history, text, **options):
        """Add a question and its answer to the history. Returns the response's `memory`."""
        response = self.complete(*history, text, **options)
        history += [user(text), response.choices[0].message]
        return response.memory


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}
