"""What /v1 adds to the time to a first token, with the memory of a 60-turn user. See docs/api.md.

python -m bench.api [--samples N]
"""

import time
from statistics import median, quantiles

import click
import httpx2

import accounts
from accounts import api_tokens
from bench.histories import Author
from bench.model import Model, first_word
from bench.ours import Ours
from chat import preferences
from tests.visitor import PASSWORD

TARGET_MS = 25
CHATS, TURNS = 6, 10
WARM_UPS = 10
#: People and agents leave at least this between an answer and their next request.
PAUSE_SECONDS = 0.05
MODELS = {"Gemini's protocol": "gemini:gemini-flash-latest", "OpenAI's protocol": "openai:llama3.2"}
LASTING = [
    "I am allergic to peanuts.",
    "I live in Tromsø with my daughter.",
    "I work as a nurse on night shifts.",
    "Always give measurements in metric units.",
    "我不吃辣，平时喜欢骑自行车。",
    "My laptop runs Debian, and I write most things in Python.",
]


def connect(url, token=""):
    headers = {"Authorization": f"Bearer {token or 'none'}"}
    return httpx2.Client(base_url=f"{url}/v1", headers=headers, timeout=120, trust_env=False)


def hold_chats(client):
    """Through a token that stores them, so that they are indexed and embedded as any others are."""
    for number in range(CHATS):
        messages = []
        for place in range(TURNS):
            ticket = 10**6 + number * TURNS + place
            opening = "" if place else f"{LASTING[number]} "
            messages.append({"role": "user", "content": f"{opening}{Author(ticket).question()} (#{ticket})"})
            answer = client.post("/chat/completions", json={"messages": messages}).raise_for_status().json()
            messages.append(answer["choices"][0]["message"])


def first_token(client, model_id, question, ticket):
    """The milliseconds until it came, and the whole response."""
    body = {"model": model_id, "messages": [{"role": "user", "content": question}], "stream": True}
    time.sleep(PAUSE_SECONDS)
    received, came, began = "", None, time.perf_counter()
    with client.stream("POST", "/chat/completions", json=body) as response:
        for text in response.raise_for_status().iter_text():
            received += text
            if came is None and first_word(ticket) in received:
                came = time.perf_counter()
    return (came - began) * 1000, received


def measure(name, model_id, model, server, token, samples):
    direct, through, recalled = [], [], 0
    with connect(model.url) as to_model, connect(server.url, token) as to_us:
        for _ in range(WARM_UPS):
            first_token(to_us, model_id, *model.question())
        cpu_before = server.settle(1)
        for _ in range(samples):
            direct.append(first_token(to_model, "llama3.2", *model.question())[0])
            milliseconds, received = first_token(to_us, model_id, *model.question())
            through.append(milliseconds)
            assert '"about_you":[{' in received, "The request held no memory"
            recalled += '"quotes":[{' in received
    cpu = (server.cpu_seconds() - cpu_before) * 1000 / samples
    added = median(through) - median(direct)
    click.echo(
        f"{name}: direct {median(direct):.1f} ms, through /v1 {median(through):.1f} ms "
        f"(90th percentile {quantiles(through, n=10)[-1]:.1f}), added {added:.1f} ms, "
        f"target {TARGET_MS} {'met' if added <= TARGET_MS else 'MISSED'}. "
        f"{cpu:.1f} ms of CPU for each whole request; {recalled} of {samples} had quotes."
    )


@click.command()
@click.option("--samples", default=100, type=click.IntRange(2))
def main(samples):
    with Model() as model, _server(model) as server:
        with server.installation():
            user = accounts.add_user("ada", PASSWORD)
            storing = api_tokens.create(user, "Storing", stores_chats=True)
            token = api_tokens.create(user, "Measured")
            preferences.update_user(user, {"recall_across_providers": "1"})
        server.fetch_embedder()
        with connect(server.url, storing) as client:
            hold_chats(client)
        server.settle()
        for name, model_id in MODELS.items():
            measure(name, model_id, model, server, token, samples)


def _server(model):
    # The limit is counted, as it is by default, but never reached.
    server = Ours(model, messages_per_minute=10**6)
    server.environment["OPENAI_BASE_URL"] = f"{model.url}/v1"
    return server


if __name__ == "__main__":
    main()
