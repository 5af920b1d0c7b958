"""People who reach a real server over HTTP: with plain forms, or as a tab with htmx does."""

import re
import secrets
import ssl
from dataclasses import dataclass
from functools import cache

import httpx2
from bs4 import BeautifulSoup

from tests.scripted_tools import arguments_in
from tests.servers import eventually
from tests.visitor import HTMX, PASSWORD, Visitor


@cache
def _trusting(certificate):
    return ssl.create_default_context(cafile=certificate)


class Remote(Visitor):
    def __init__(self, server, name=None):
        self.client = httpx2.Client(
            base_url=server.url,
            verify=server.url.startswith("https") and _trusting(server.certificate),
            timeout=30,
            trust_env=False,
            event_hooks={"request": [self._name_the_path]},
        )
        self.get, self.post = self.client.get, self.client.post
        self.name, self.chat_url, self._blank = name, None, None
        if name:
            assert self.post("/login", data={"username": name, "password": PASSWORD}).status_code == 303

    @staticmethod
    def _name_the_path(request):
        """As Flask's test client does, which is what `Page` reads."""
        request.full_path = request.url.raw_path.decode()

    def _let_replies_end(self):
        """Only the page shows what another process is doing."""

    def on(self, server):
        """The same browser, cookie and all, on a new connection."""
        other = Remote(server)
        other.name, other.chat_url = self.name, self.chat_url
        other.client.cookies = self.client.cookies
        return other

    def tab(self):
        """A tab on the chat in progress, or on a new one."""
        self.chat_url = self.chat_url or f"/c/{secrets.token_hex(12)}"
        return Tab(self.client, self.chat_url)


def create_first_account(server):
    """Follow the link that the server printed."""
    link = eventually(lambda: re.search(r"/setup/\w+", server.output))[0]
    visitor = Remote(server)
    assert visitor.post(link, data={"username": "ada", "password": PASSWORD}).status_code == 303
    return visitor


@dataclass
class LiveTurn:
    id: int
    status: str
    question: str
    settled: str
    tail: str
    activity: str
    #: For each call that has its buttons showing, its number and its arguments.
    asking: dict[str, dict[str, str]]

    @property
    def words(self):
        return f"{self.settled} {self.tail}".split()

    @property
    def unfinished(self):
        return self.status in {"waiting", "streaming"}


class Tab:
    """Does what `static/updates.js` does. Its streams yield the newest turn after every event.

    They raise `httpx2.HTTPError` if the server refuses or goes away. Closing one drops the connection.
    """

    def __init__(self, client, chat_url):
        self.client, self.chat_url = client, chat_url
        self.turns = {}
        self._revision = 0
        self._tails = {}

    @property
    def last(self):
        return self.turns[max(self.turns)]

    def send(self, text, key=None):
        form = {"message": text, "key": key or secrets.token_hex(12), "new": 1}
        return self._stream("POST", "turns", data=form | self._seen())

    def catch_up(self):
        return self._stream("GET", "updates", params={"unfinished": 1} | self._seen())

    def _seen(self):
        first_unfinished = min((turn.id for turn in self.turns.values() if turn.unfinished), default=None)
        return {"revision": self._revision, "since": first_unfinished or max(self.turns, default=1)}

    def _stream(self, method, path, **request):
        with self.client.stream(method, f"{self.chat_url}/{path}", headers=HTMX, **request) as response:
            response.raise_for_status()
            data = []
            for line in response.iter_lines():
                field, _, value = line.partition(": ")
                if field == "id":
                    self._revision = int(value)
                elif field == "data":
                    data.append(value)
                elif not line:
                    self._apply("\n".join(data))
                    data.clear()
                    yield self.last

    def _apply(self, html):
        for partial in BeautifulSoup(html, "html.parser").find_all("hx-partial"):
            kind, _, name = partial["hx-target"].partition("-")
            swap = partial.get("hx-swap")
            if kind == "#turns":
                for article in partial.find_all("article"):
                    self._show(article)
            elif kind == "#activity":
                self._tails[name].activity = partial.text.strip()
            elif kind == "#tail" and swap == "beforebegin":
                self._tails[name].settled += partial.text
            elif kind == "#tail":
                turn = self._tails[name]
                turn.tail = turn.tail + partial.text if swap == "typed" else partial.text.rstrip("\n")

    def _show(self, article):
        answer = article.find(class_="answer")
        tail = answer.find(class_="tail")
        typing = tail.extract().text.rstrip("\n") if tail else ""
        number = int(article["id"].removeprefix("turn-"))
        question = article.find(class_="question").text
        steps = [step for step in article.find_all(class_="asking") if step.button]
        asking = {step.select_one("[name=step]")["value"]: arguments_in(step) for step in steps}
        turn = LiveTurn(number, article["data-status"], question, answer.text, typing, "", asking)
        self.turns[number] = turn
        if tail:
            self._tails[tail["id"].removeprefix("tail-")] = turn


def until(stream, word):
    """Read on until the newest turn shows this word, and return that turn."""
    return next(turn for turn in stream if word in turn.words)


def to_the_end(stream):
    *_, turn = stream
    return turn
