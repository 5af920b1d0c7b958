"""Has a model write a chat's title, once, beside its replies."""

import logging
from contextlib import closing
from threading import Thread, Timer
from typing import NamedTuple

from flask import Flask

import privacy
from config import current_settings
from database import FRESH, db, release_connection, writing
from models import ChangeScope, Chat, Status, TitleState, Turn, Usage, User
from parts import Text
from providers import catalogue
from providers.base import Cancellation, Model, ProviderError, Request, TextWasThought, TokenUsage
from replies import title_text
from replies.generation import NO_USAGE, summed

log = logging.getLogger(__name__)

LONGEST_SECONDS = 120
#: Room for reasoning that arrives as text.
REPLY_CHARACTERS = 20_000


class TitleJob(NamedTuple):
    user_id: int
    chat_id: str
    turn_id: int
    model: Model


def claim(chat: Chat, turn: Turn, answered_by: Model) -> TitleJob | None:
    """Call this in the transaction that ends a turn, so that no other worker or attempt asks as well."""
    if chat.title_state is not TitleState.WANTED or turn.status is not Status.DONE or not _may_be_read(turn):
        return None
    model = catalogue().title_model(answered_by) if current_settings().titles else None
    chat.title_state = TitleState.ASKED if model else None
    return TitleJob(chat.user_id, chat.id, turn.id, model) if model else None


class TitleWriter:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._running: dict[Cancellation, Thread] = {}

    def start(self, job: TitleJob) -> None:
        """Call this once the claim is committed."""
        cancellation = Cancellation()
        thread = Thread(target=self._run, args=(job, cancellation), daemon=True)
        self._running[cancellation] = thread
        thread.start()

    def wait(self, seconds: float) -> None:
        """Give each title that is being written this long."""
        for thread in list(self._running.values()):
            if thread.is_alive():
                thread.join(seconds)

    def close(self) -> None:
        for cancellation in list(self._running):
            cancellation.set()
        self.wait(1)

    def _run(self, job: TitleJob, cancellation: Cancellation) -> None:
        deadline = Timer(LONGEST_SECONDS, cancellation.set)
        deadline.daemon = True
        deadline.start()
        try:
            with self._app.app_context():
                if request := _request(job):
                    release_connection()
                    _save(job, *_ask(job.model, request, cancellation))
        except Exception:
            log.exception("The title after turn %s was not written", job.turn_id)
        finally:
            deadline.cancel()
            del self._running[cancellation]


def _may_be_read(turn: Turn) -> bool:
    return privacy.may_be_given(turn) and not turn.withheld and turn.chat.binned_at is None


def _source(job: TitleJob) -> Turn | None:
    """None if the turn has been taken away since the claim, or the chat renamed.

    A newer version of the turn changes nothing, just as if it had come after the title.
    """
    turn = db.session.get(Turn, job.turn_id, execution_options=FRESH)
    is_wanted = turn and turn.chat.title_state is TitleState.ASKED and _may_be_read(turn)
    return turn if is_wanted else None


def _request(job: TitleJob) -> Request | None:
    turn = _source(job)
    return title_text.request(job.model.name, turn.question, turn.answer) if turn else None


def _ask(model: Model, request: Request, cancellation: Cancellation) -> tuple[str | None, TokenUsage]:
    reply, usage = "", NO_USAGE
    try:
        with closing(model.provider.stream(request, cancellation)) as events:
            for event in events:
                if isinstance(event, TokenUsage):
                    usage = summed(NO_USAGE, event)
                elif isinstance(event, TextWasThought):
                    reply = ""
                elif isinstance(event, Text) and len(reply := reply + event.text) > REPLY_CHARACTERS:
                    return None, usage
    except ProviderError as error:
        log.warning("%s wrote no title: %s", model.provider.name, error.fault)
        return None, usage
    return None if cancellation.is_set() else title_text.title_in(reply), usage


def _save(job: TitleJob, title: str | None, usage: TokenUsage) -> None:
    db.session.expunge_all()
    with writing():
        chat = Chat.lock(job.chat_id)
        if chat and title and (turn := _source(job)):
            chat.title, chat.title_turn_key = title, turn.key
            chat.record_change([turn.id], scope=ChangeScope.TITLE)
        if (usage.tokens_in or usage.tokens_out) and User.lock(job.user_id):
            name = (usage.model or job.model.name)[:255]
            spent = {"tokens_in": usage.tokens_in or 0, "tokens_out": usage.tokens_out or 0}
            Usage.add(job.user_id, job.model.provider.name, name, **spent)
