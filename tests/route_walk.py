"""Visits every route in the URL map, with real records behind its ids and whatever fields it reads."""

import re
import secrets
from dataclasses import dataclass
from io import BytesIO
from itertools import product
from urllib.parse import quote

from sqlalchemy import select
from werkzeug.datastructures import ImmutableMultiDict

import accounts
from about_you.finding import key_of
from accounts import api_tokens, links, second_factor
from api.bearer import ROOTS
from chat import attachments, preferences, sharing
from config import current_settings
from database import Base, db, now, writing
from models import (
    Chat,
    Identity,
    Import,
    LongJob,
    McpServer,
    Note,
    Project,
    SavedPrompt,
    SecondFactor,
    SignIn,
    Statement,
    Status,
    Suggestion,
    Topic,
    Turn,
    Usage,
)
from parts import ToolCall
from providers import stored
from tests.tiers import require_slow_tier
from tests.visitor import HTMX, PASSWORD, Visitor

# Routes that act only on a chat in the bin, or only on a turn that waits for a click.
PREFIXES = {
    "bin.destroy": "binned_",
    "bin.restore": "binned_",
    "turns.allow": "paused_",
    "turns.deny": "paused_",
}
PROVIDER = "local"
# A share link is for other people, and its files go by their place on it.
NOT_IDS = {"token", "filename", "bundle", "share_token", "job_token", "position", "index"}
SHORT_LIVED = {"submissions", "tallies"}


@dataclass(frozen=True)
class Route:
    method: str
    endpoint: str
    #: The path, with `{name}` for each argument.
    pattern: str

    def __str__(self):
        return f"{self.method} {self.pattern}"

    @property
    def arguments(self):
        return re.findall(r"{(\w+)}", self.pattern)

    @property
    def ids(self):
        return [name for name in self.arguments if name not in NOT_IDS]


def routes(app, method=None):
    """Those for browsers."""
    return (route for route in _all_routes(app, method) if route.pattern.split("/")[1] not in ROOTS)


def api_routes(app):
    return (route for route in _all_routes(app) if route.pattern.split("/")[1] in ROOTS)


def _all_routes(app, method=None):
    """One for each rule, method, and choice of an `any` converter."""
    require_slow_tier("A walk over the routes")
    for rule in app.url_map.iter_rules():
        # Splitting leaves the fixed text and the arguments in turn.
        parts = [
            _choices(part) if odd % 2 else [part] for odd, part in enumerate(re.split("[<>]", rule.rule))
        ]
        for verb, path in product(sorted(rule.methods - {"HEAD", "OPTIONS"}), product(*parts)):
            if method in {None, verb}:
                yield Route(verb, rule.endpoint, "".join(path))


def _choices(argument):
    converter, _, name = argument.rpartition(":")
    return re.findall(r"[\w-]+", converter)[1:] if converter.startswith("any(") else [f"{{{name}}}"]


class Household:
    """A new user with one of everything, in all of which `mark` is written."""

    def __init__(self, app, mark="Heron", *, admin=True):
        name, self.guest = (f"{mark} {secrets.token_hex(4)}" for _ in range(2))
        with app.app_context():
            user, guest = (
                accounts.add_user(name, PASSWORD, admin=admin),
                accounts.add_user(self.guest, PASSWORD),
            )
            with writing():
                self.records = _furnish(user, mark) | {"user_id": guest.id, "filename": "app.css"}
                self.records["bundle"] = "chat-page.css"
                self.tokens = {
                    "account_links.reset": links.reset_token(guest),
                    "account_links.sign_in": links.sign_in_token(guest),
                    None: links.invitation_token(),
                }
                self.records["link_id"] = links.open_invitations()[-1].id
            # One provider serves every household, because each would fetch a list of models.
            self.provider_url = f"{app.config['SETTINGS'].gemini_base_url}/v1"
            if not stored.find(PROVIDER):
                stored.add(PROVIDER, "openai", stored.ProviderDetails(self.provider_url))
            self.records["name"] = PROVIDER
        self.new_provider = f"p{secrets.token_hex(4)}"
        self.visitor = Visitor(app, name)
        with app.app_context(), writing():
            _add_ways_in(user, guest, mark)

    def furnish_again(self):
        """A new one of everything, for the same user."""
        with self.visitor.app.app_context(), writing():
            # A user may have only so many.
            api_tokens.revoke_all(user := accounts.find_user(self.visitor.name))
            self.records |= _furnish(user, "Heron")

    def record(self, route, argument):
        """Fails on an argument that it does not know: give the new route a record in `_furnish`."""
        if argument == "token":
            return self.tokens.get(route.endpoint, self.tokens[None])
        return self.records[PREFIXES.get(route.endpoint, "") + argument]

    def url(self, route, **instead):
        values = {name: self.record(route, name) for name in route.arguments} | instead
        return route.pattern.format_map({name: quote(str(value)) for name, value in values.items()})

    def sound_fields(self):
        """Enough for most forms to be accepted, so that one odd field gets past the other fields' checks."""
        words = dict.fromkeys(["message", "question", "text", "q"], "boat") | {"step": "1", "label": "boat"}
        provider = {"name": self.new_provider, "url": self.provider_url}
        move = {"chat": self.records["chat_id"], "project": self.records["project_id"], "chats": "keep"}
        return words | provider | move | {"username": self.guest, "password": PASSWORD, "current": PASSWORD}

    def visit(self, route, url=None, fields=None, visitor=None, **options):
        fields = self.sound_fields() | (fields or {})
        query = {name: value for name, value in fields.items() if not isinstance(value, tuple)}
        if route.method == "POST":
            options.setdefault("data", {name: _opened(value) for name, value in fields.items()})
        client = (visitor or self.visitor).client
        url = url or self.url(route)
        return client.open(url, method=route.method, query_string=query, buffered=True, **options)


def _opened(value):
    """A tuple stands for an upload: its content and its name."""
    return (BytesIO(value[0]), value[1]) if isinstance(value, tuple) else value


def _add_ways_in(user, guest, mark):
    """The guest has no second factor, so that their password and links still lead all the way in."""
    secret = second_factor.new_secret(user)
    db.session.add(SecondFactor(user_id=user.id, encrypted_secret=secret, last_step=0, recovery_digests=[]))
    if issuer := current_settings().oidc_issuer:
        for person in (user, guest):
            known_as = {"issuer": issuer, "subject": str(person.id), "label": mark}
            db.session.add(Identity(user_id=person.id, needs_membership=False, **known_as))


def _furnish(user, mark):
    text = f"My boat is {mark}"
    user.instructions = text
    project = Project(id=Chat.new_id(), user=user, name=text, instructions=text)
    chat = Chat(user=user, title=text, instructions=text, project_id=project.id)
    binned = Chat(user=user, title=text, binned_at=now())
    turn = Turn(chat=chat, question=text, answer=text, model=mark, status=Status.STOPPED)
    paused = Turn(chat=Chat(user=user, title=text), question=text, status=Status.PAUSED)
    # With a second call still waiting, a click starts no reply.
    paused.parts = [ToolCall(name, "pay", "{}", awaits="not_marked_safe") for name in "ab"]
    note = Note(user_id=user.id, text=text)
    prompt = SavedPrompt(user_id=user.id, name=mark, text=text)
    job = LongJob(token=secrets.token_hex(24), kind="empty_bin", subject="0", size=1, locale="en", ended=True)
    device = SignIn(user=user, token_hash=secrets.token_hex(32), address=mark)
    imported = Import(user_id=user.id, file_name=text)
    # All households share one, because every page lists every server.
    server = McpServer(id=1, name="Office", switch="mcp_office", revision=1, has_unseen_tools=False)
    server.url, server.tools, server.safe = f"{current_settings().gemini_base_url}/mcp", [], []
    server.encrypted_token = None
    server = db.session.merge(server)
    db.session.add_all([project, chat, binned, turn, paused, note, prompt, job, device, imported, server])
    file = attachments.save(user, f"{mark}.txt", text.encode())
    project_file = attachments.save(user, f"{mark}.md", text.encode())
    project_file.project_id = project.id
    db.session.flush()
    statement = Statement(user_id=user.id, turn_id=turn.id, text=text, key=key_of(text), topic=Topic.OTHER)
    statement.start, statement.said_at, statement.score, statement.version = 0, now(), 1, 0
    db.session.add(statement)
    attachments.attach(turn, [file])
    chat.last_turn_id, paused.chat.last_turn_id = turn.id, paused.id
    chat.record_change([turn.id])
    Usage.count(user.id, turn)
    share = sharing.create(chat, None, None, with_files=True, public=False)
    secret = api_tokens.create(user, text[:80], project.id)
    token = api_tokens.of(user)[0]
    db.session.add(suggestion := Suggestion(token=token, text=f"{text}!", key=mark))
    db.session.flush()
    records = {
        "token": token,
        "suggestion": suggestion,
        "share": share,
        "chat": chat,
        "binned_chat": binned,
        "paused_chat": paused.chat,
        "paused_turn": paused,
        "turn": turn,
        "note": note,
        "prompt": prompt,
        "statement": statement,
        "file": file,
        "project": project,
        "project_file": project_file,
        "device": device,
        "import": imported,
        "server": server,
    }
    link = {"share_token": share.token, "position": 1, "index": 0, "job_token": job.token}
    return {f"{name}_id": record.id for name, record in records.items()} | link | {"api_token": secret}


def forms(app, monkeypatch):
    """Each route that reads fields: the headers that make it, their names, and whether it works only once.

    The names are found by watching the route at work, so that a new field is found too.
    """
    asked_for, reader = _watch_fields(app, monkeypatch), Household(app, "Kite")
    for route in routes(app):
        seen = set()
        for headers in ({}, HTMX):
            home = reader if route.method == "GET" else Household(app, "Kite")
            asked_for.clear()
            first = home.visit(route, headers=headers)
            if names := asked_for - seen:
                seen |= names
                again = home.visit(route, headers=headers)
                yield route, headers, names, (again.status, again.location) != (first.status, first.location)


def _watch_fields(app, monkeypatch):
    """Returns a set that gains the name of each field and parameter that a request is asked for."""
    names = set()

    class Watched(ImmutableMultiDict):
        def __contains__(self, name):
            names.add(name)
            return super().__contains__(name)

        def __getitem__(self, name):
            names.add(name)
            return super().__getitem__(name)

        def getlist(self, name, type=None):
            names.add(name)
            return super().getlist(name, type)

        def lists(self):
            # Only the settings forms are read whole.
            names.update(preferences.OF_A_CHAT, preferences.OF_A_USER, ["project", "name", "separate"])
            return super().lists()

    monkeypatch.setattr(app.request_class, "parameter_storage_class", Watched)
    return names


def everything_stored(app):
    """Every row and every attached file, but for the rows that soon expire by themselves."""
    with app.app_context():
        tables = [table for table in Base.metadata.sorted_tables if table.name not in SHORT_LIVED]
        rows = {table.name: db.session.execute(select(table)).all() for table in tables}
    return rows, sorted(app.config["SETTINGS"].attachments_dir.iterdir())
