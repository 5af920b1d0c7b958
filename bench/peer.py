"""Open WebUI, kept to loopback, and driven as its own page drives it."""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from itertools import pairwise

from websockets.asyncio.client import connect

from bench.contender import Contender, Conversation, Person
from bench.model import first_word, last_word
from tests.servers import HOST, Program
from tests.visitor import PASSWORD

VERSION, TORCH_VERSION = "0.12.4", "2.13.0"
MODEL = "llama3.2"
SWITCHED_OFF = (
    "ENABLE_VERSION_UPDATE_CHECK ENABLE_OTEL ANONYMIZED_TELEMETRY ENABLE_OLLAMA_API ENABLE_COMMUNITY_SHARING "
    "ENABLE_TITLE_GENERATION ENABLE_TAGS_GENERATION ENABLE_FOLLOW_UP_GENERATION"
)
OLLAMA_URLS = "OLLAMA_BASE_URL OLLAMA_BASE_URLS OLLAMA_API_BASE_URL RAG_OLLAMA_BASE_URL GEMINI_API_BASE_URL"
OPENAI_USES = ("", "RAG_", "IMAGES_", "IMAGES_EDIT_", "AUDIO_STT_", "AUDIO_TTS_", "AUDIO_REALTIME_")


def install(venv):
    """torch comes first, so that its CPU build is taken wherever pip has been told of one."""
    pip = [venv / "bin/pip", "install"]
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([*pip, f"torch=={TORCH_VERSION}"], check=True)
    subprocess.run([*pip, f"open-webui=={VERSION}"], check=True)


class Peer(Contender, Program):
    name = "Open WebUI"
    composer = "#chat-input"

    def __init__(self, venv, model, folder):
        super().__init__(folder)
        self.url = f"http://{HOST}:{self.port}"
        self.command = [venv / "bin/open-webui", "serve", "--host", HOST, "--port", str(self.port)]
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "DATA_DIR": str(self.folder),
            "OFFLINE_MODE": "true",
            "DO_NOT_TRACK": "true",
            "ORT_DISABLE_TELEMETRY": "1",
            "OPENAI_API_KEY": "stand-in",
            "DEFAULT_MODELS": MODEL,
            "BYPASS_MODEL_ACCESS_CONTROL": "true",
            # It would otherwise load an embedding model of its own.
            "RAG_EMBEDDING_ENGINE": "openai",
            **dict.fromkeys(SWITCHED_OFF.split(), "false"),
            **dict.fromkeys(OLLAMA_URLS.split(), model.url),
            **{f"{use}OPENAI_API_BASE_URL": f"{model.url}/v1" for use in OPENAI_USES},
        }
        self._admin = None

    def add_people(self, histories):
        self._admin = self._admin or self._account(self.new_client(), "signup", "admin")
        people = [Person(name, self._account(self._admin, "add", name)) for name in histories]
        for person in people:
            seen_news = {"ui": {"version": VERSION, "showChangelog": False}}
            _post(person.client, "/api/v1/users/user/settings/update", seen_news)
            person.chats = [_store(person.client, turns) for turns in histories[person.name]]
        return people

    def _account(self, client, action, name):
        form = {"name": name, "email": f"{name}@example.com", "password": PASSWORD, "role": "user"}
        theirs = self.new_client()
        theirs.token = _post(client, f"/api/v1/auths/{action}", form)["token"]
        theirs.headers["Authorization"] = f"Bearer {theirs.token}"
        return theirs

    def admit(self, person, context):
        context.add_cookies([{"name": "token", "value": person.client.token, "url": self.url}])
        context.add_init_script(f"localStorage.token = {json.dumps(person.client.token)}")

    @asynccontextmanager
    async def tab(self, person):
        """As `Ours.tab`. Answers come over Socket.IO, and all of a person's chats share one socket."""
        address = f"ws://{HOST}:{self.port}/ws/socket.io/?EIO=4&transport=websocket"
        inboxes = defaultdict(asyncio.Queue)

        async def send(chat, question, ticket):
            message, shown_at = _message(chat, question, session_id), None
            request = person.client.build_request("POST", "/api/chat/completions", json=message)
            posting = asyncio.create_task(self._post_or_give_up(request, inboxes[chat.last]))
            while (event := await inboxes[chat.last].get()) and event["data"].get("active") is not False:
                if shown_at is None and first_word(ticket) in str(event):
                    shown_at = time.time()
            await posting
            return shown_at

        async with connect(address, proxy=None, ping_interval=None, max_size=None) as socket:
            await socket.recv()
            await socket.send("40" + json.dumps({"token": person.client.token}))
            session_id = json.loads((await socket.recv())[2:])["sid"]
            await socket.send("42" + json.dumps(["user-join", {"auth": {"token": person.client.token}}]))
            listening = asyncio.create_task(_sort_events(socket, inboxes))
            yield send
            listening.cancel()

    async def _post_or_give_up(self, request, inbox):
        response = b""
        with suppress(ConnectionError):
            response = b"".join([data async for data in self.exchange(request)])
        if not response.startswith(b"HTTP/1.1 200"):
            inbox.put_nowait(None)

    def count_stored(self, sent):
        def answer(person, chat):
            stored = person.client.get(f"/api/v1/chats/{chat.id}").raise_for_status().json()["chat"]
            return str(stored["history"]["messages"].get(chat.last))

        return sum(last_word(ticket) in answer(person, chat) for person, chat, ticket in sent)


async def _sort_events(socket, inboxes):
    async for packet in socket:
        if packet == "2":
            await socket.send("3")
        elif packet.startswith('42["events"'):
            event = json.loads(packet[2:])[1]
            inboxes[event.get("message_id")].put_nowait({"data": {}} | event["data"])


def _message(chat, question, session_id):
    """What its page posts. The chat moves on to the answer's id."""
    parent, chat.last = chat.last, str(uuid.uuid4())
    return {
        "stream": True,
        "model": MODEL,
        "session_id": session_id,
        "chat_id": chat.id,
        "id": chat.last,
        "parent_id": parent,
        "user_message": _entry("user", question) | {"parentId": parent, "childrenIds": [chat.last]},
    }


def _entry(role, text):
    entry = {"id": str(uuid.uuid4()), "parentId": None, "childrenIds": [], "role": role, "content": text}
    own = {"models": [MODEL]} if role == "user" else {"model": MODEL, "done": True}
    return entry | own | {"timestamp": int(time.time())}


def _store(client, turns):
    entries = [entry for asked, said in turns for entry in (_entry("user", asked), _entry("assistant", said))]
    for earlier, later in pairwise(entries):
        earlier["childrenIds"], later["parentId"] = [later["id"]], earlier["id"]
    history = {"currentId": entries[-1]["id"], "messages": {entry["id"]: entry for entry in entries}}
    chat = {"title": turns[0][0][:40], "models": [MODEL], "history": history}
    return Conversation(_post(client, "/api/v1/chats/new", {"chat": chat})["id"], history["currentId"])


def _post(client, path, body):
    return client.post(path, json=body).raise_for_status().json()
