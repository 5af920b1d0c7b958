"""A person at a browser without JavaScript: they read pages and submit the forms that they find there."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from bs4 import BeautifulSoup, Tag

from tests.servers import eventually

PASSWORD = "correct horse battery"
HTMX = {"HX-Request": "true"}
UNFINISHED_TURN = re.compile(r' data-status="(?:waiting|streaming)"')


class Form:
    def __init__(self, visitor, element):
        self.visitor, self.action = visitor, element["action"]
        self.fields = {
            field["name"]: field.get("value", "") for field in element.select("input[type=hidden]")
        }
        self.fields |= {field["name"]: field.text for field in element.select("textarea")}

    def submit(self, headers=None, **fields):
        return self.visitor.post(self.action, data=self.fields | fields, headers=headers)


@dataclass
class ShownTurn:
    page: "Page"
    element: Tag

    @property
    def id(self):
        return int(self.element["id"].removeprefix("turn-"))

    @property
    def url(self):
        return f"{self.page.url.partition('?')[0]}/turns/{self.id}"

    @property
    def status(self):
        return self.element["data-status"]

    @property
    def question(self):
        return self.element.select_one(".question").text

    @property
    def answer(self):
        return self.element.select_one(".answer").text.strip()

    @property
    def text(self):
        return " ".join(self.element.text.split())

    def form(self, label):
        return self.page.form(label, within=self.element)

    def press(self, label):
        """Submit the form behind one of this turn's buttons."""
        response = self.form(label).submit()
        assert response.status_code == 303, response.text
        return response


class Page:
    def __init__(self, visitor, response):
        self.visitor, self.response = visitor, response
        self.url = response.request.full_path.removesuffix("?")

    @cached_property
    def html(self):
        """Parsed only if it is read, because that takes longer than serving it."""
        return BeautifulSoup(self.response.text, "lxml")

    @cached_property
    def turns(self):
        return [ShownTurn(self, element) for element in self.html.select("[data-status]")]

    @property
    def text(self):
        return " ".join((self.html.main or self.html).text.split())

    @property
    def questions(self):
        return [turn.question for turn in self.turns]

    @property
    def composer(self):
        return Form(self.visitor, self.html.select_one("textarea[name=message]").find_parent("form"))

    @property
    def chat_list(self):
        return [entry.text for entry in self.html.select("#chat-list :is(h2, a)")]

    def form(self, label, within=None):
        buttons = (within or self.html).select("form button")
        button = next(button for button in buttons if label in (button.text.strip(), button.get("title")))
        form = Form(self.visitor, button.find_parent("form"))
        if button.has_attr("name"):
            form.fields[button["name"]] = button["value"]
        return form


class Visitor:
    def __init__(self, app, name=None):
        self.app, self.name, self.client = app, name, app.test_client()
        self.get, self.post = self.client.get, self.client.post
        if name:
            assert self.post("/login", data={"username": name, "password": PASSWORD}).status_code == 303
        self.chat_url = None
        self._blank = None

    def on(self, app):
        """The same browser, cookie and all, reaching another worker."""
        other = Visitor(app)
        other.name, other.chat_url = self.name, self.chat_url
        other.client.set_cookie("forgetmenot", self.client.get_cookie("forgetmenot").value)
        return other

    def open(self, url=None):
        response = self.get(url or self.chat_url or "/", follow_redirects=True)
        assert response.status_code == 200, response.text
        return Page(self, response)

    def new_chat(self, private=False, project=None):
        """Later messages go to a new chat. Returns the address that it will have."""
        self._blank = self.open(f"/new?private={int(private)}&project={project or ''}").composer
        self.chat_url = self._blank.action.removesuffix("/turns")
        return self.chat_url

    def new_project(self, name="Work", **fields):
        """Returns its id."""
        response = self.post("/projects", data={"name": name, **fields})
        assert response.status_code == 303, response.text
        return response.location.removeprefix("/p/")

    def move_chat(self, url, project):
        response = self.post("/chats/move", data={"chat": url.removeprefix("/c/"), "project": project or ""})
        assert response.status_code == 303, response.text

    def open_chat(self, url):
        """Later messages go to this chat."""
        self.chat_url, self._blank = url, None

    def send(self, text, **fields):
        """Send a message from a fresh view of the chat, without waiting for its answer."""
        if not self.chat_url:
            self.new_chat()
        response = (self._blank or self.open().composer).submit(message=text, **fields)
        if response.status_code < 400:
            self._blank = None
        return response

    def ask(self, text, **fields):
        """Send a message, and return its turn once the reply has ended."""
        response = self.send(text, **fields)
        assert response.status_code == 303, response.text
        return self.settled().turns[-1]

    def until(self, condition, seconds=15):
        """Reload the chat until `condition(page)` holds, and return that page."""
        return eventually(lambda: condition(page := self.open()) and page, seconds)

    def settled(self, seconds=15):
        self._let_replies_end()
        return self.until(lambda page: not UNFINISHED_TURN.search(page.response.text), seconds)

    def _let_replies_end(self):
        """Only saves reloads, each of which costs about as much as a reply. The page still decides."""
        running = self.app.extensions["replies"]._running

        def have_ended():
            return not any(reply.chat_id in (self.chat_url or "") for reply in list(running.values()))

        with suppress(AssertionError):
            eventually(have_ended, seconds=1, pause=0.002)
