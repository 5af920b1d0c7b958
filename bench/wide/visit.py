"""What the jobs are written in: one person's requests to one installation, and the commands of its shell."""

import copy
import re
import secrets
import subprocess
import sys
import time
from datetime import timedelta

from bs4 import BeautifulSoup
from sqlalchemy import insert, select

from accounts import find_user
from bench.ours import store_chat
from bench.recall_scale import random_embedding
from bench.wide.inputs import Writer
from bench.wide.stopwatch import FLAT
from database import db, now, writing
from local import EMBEDDING_MODEL
from models import Change, Chat
from recall import indexed_turns
from recall.tables import Embedding
from tests.servers import ROOT
from tests.visitor import HTMX

SAMPLES = 5
#: Of a job that is slow, or has to be set up anew each time.
FEW = 3


class Visit:
    def __init__(self, server, services, stopwatch, person, size, new_database):
        self.server, self.services, self.stopwatch = server, services, stopwatch
        self.size, self.new_database = size, new_database
        self.timing, self.model = stopwatch.timing, services.model
        self.writer = Writer(f"jobs {size}")
        *self.short_chats, self.chat = person.chats
        self.middle_id = self.chat.last - 500 * size
        self.middle = f"{self.chat.path}/turns/{self.middle_id}"
        self._use(person.client)

    def _use(self, client):
        self.client = client
        client.event_hooks["request"].append(lambda sent: self.stopwatch.note(sent.method, sent.url.path))

    def in_new_browser(self, client=None):
        """Without a client, nobody is signed in there."""
        other = copy.copy(self)
        other._use(client or self.server.new_client())
        return other

    def newcomer(self, name, chats=None):
        [person] = self.server.add_people({name: chats or [self.writer.turns(1)]})
        return self.in_new_browser(person.client)

    def get(self, path, **options):
        return _succeeded(self.client.get(path, **options))

    def post(self, path, files=None, **form):
        """As htmx does, to which a refusal is an error and never a redirect."""
        return _succeeded(self.client.post(path, data=form, files=files, headers=HTMX))

    def html(self, path, **options):
        return soup(self.get(path, **options))

    def read(self, job, path, growth=FLAT, samples=SAMPLES, **options):
        for _ in range(samples):
            with self.timing(job, growth):
                response = self.get(path, **options)
        return response

    def submit(self, job, path, growth=FLAT, /, **form):
        """One sample."""
        with self.timing(job, growth):
            return self.post(path, **form)

    def send(self, path, message=None, status="done", **form):
        """Ask, read the reply to its end, and return the turn's address."""
        stream = self.post(f"{path}/turns", message=message or self.writer.sentence(), key=new_key(), **form)
        return self._ended(path, stream, status)

    def catch_up(self, path, status="done"):
        """Read to the end of a reply that a button has started."""
        return self._ended(path, self.get(f"{path}/updates", headers=HTMX), status)

    def _ended(self, path, stream, status):
        ended = re.findall(r'data-status="(\w+)"', stream.text)[-1]
        assert ended == status, f"The reply is {ended}: {soup(stream).text[-400:]}"
        return f"{path}/turns/{newest_turn_id(stream.text)}"

    def finish(self, response):
        """Wait for the long job that this response may lead to."""
        if "/progress/" in (page := response.headers.get("Location", "")):
            self.wait_for(page)
            assert not self.html(page).select(".error"), "The job failed"

    def wait_for(self, progress_page):
        while self.get(progress_page, headers=HTMX).status_code != 204:
            time.sleep(0.1)

    def add_chats(self, histories, project_id=None):
        """More of ada's, from yesterday."""
        with self.server.installation(), writing():
            user = find_user("ada")
            chats = [store_chat(user.id, turns, now() - timedelta(days=1)) for turns in histories]
            for chat in chats:
                db.session.get(Chat, chat.id).project_id = project_id
            Change.log(user.id, [(chat.id, None) for chat in chats])
            # With random vectors, or the server would be embedding them throughout the later jobs.
            ids = range(chats[0].last - len(histories[0]) + 1, chats[-1].last + 1)
            key = {"user_id": user.id, "model": EMBEDDING_MODEL, "batch": 1}
            for batch in filter(None, list(indexed_turns.turns(user.id, ids))):
                db.session.connection().execute(
                    insert(Embedding).values(key), [*map(random_embedding, batch)]
                )
        self.get("/search?q=budget")
        return chats

    def ids(self, table, *conditions):
        """The newest first."""
        with self.server.installation():
            return db.session.scalars(select(table.id).where(*conditions).order_by(table.id.desc())).all()

    def command(self, line, growth=FLAT, *, job=None, typed=None, **environment):
        """One sample, in a new process. Returns what it printed."""
        arguments = [sys.executable, ROOT / "launcher.py", *line.split()]
        place = {"env": self.server.environment | environment, "cwd": self.server.folder}
        with self.timing(job or " ".join(line.split()[:2]), growth):
            self.stopwatch.note("command", line)
            ended = subprocess.run(arguments, **place, input=typed, text=True, capture_output=True)
        assert ended.returncode == 0, f"{line}: {ended.stdout}{ended.stderr}"
        return ended.stdout


def _succeeded(response):
    assert not response.is_error, f"{response.url.path}: {response.status_code} {soup(response).text[-400:]}"
    assert "/login?" not in response.headers.get("Location", ""), f"{response.url.path}: signed out"
    return response


def soup(response):
    return BeautifulSoup(response.text, "html.parser")


def newest_turn_id(html):
    return max(map(int, re.findall(r'id="turn-(\d+)"', html)))


def new_key():
    return secrets.token_hex(12)


def new_chat():
    """The address of a chat that its first message, with `new=1`, will make."""
    return f"/c/{Chat.new_id()}"
