"""The floor for server CPU and for many streams: `relay_app.py` under gunicorn, driven as the others are."""

import os
import sys
from contextlib import asynccontextmanager

from bench.contender import Contender, Conversation, Person
from bench.model import first_word
from tests.servers import HOST, ROOT, Program


class Relay(Contender, Program):
    name = "The floor: a bare relay"

    def __init__(self, model, folder, *, protocol, workers=1):
        super().__init__(folder)
        self.url, self._protocol = f"http://{HOST}:{self.port}", protocol
        self.environment = os.environ | {"MODEL_URL": model.url, "PYTHONPATH": str(ROOT)}
        options = f"--bind {HOST}:{self.port} --workers {workers} --worker-class gevent --no-control-socket"
        self.command = [sys.executable, "-m", "gunicorn", *options.split(), "bench.relay_app:app"]

    def add_people(self, histories):
        """It has no accounts and no chats, so only their numbers matter."""
        return [
            Person(name, self.new_client(), [Conversation(str(id), last=None) for id in range(len(chats))])
            for name, chats in histories.items()
        ]

    @asynccontextmanager
    async def tab(self, person):
        async def send(chat, question, ticket):
            request = person.client.build_request("POST", self._protocol, data={"message": question})
            _, shown_at = await self.read_answer(request, first_word(ticket))
            return shown_at

        yield send

    def count_stored(self, sent):
        return 0
