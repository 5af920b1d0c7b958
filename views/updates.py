"""Keeps a chat page in step with the database, as an event stream of partials.

A page says which revision it shows and its first turn that may still change. It is sent what differs,
then follows each running reply in turn. The stream ends when none is left, so idle tabs hold nothing.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from flask import Blueprint, Response, get_template_attribute, render_template, request, stream_with_context
from flask.typing import ResponseReturnValue

from chat import listing, pagination
from chat.model_choice import model_of
from database import OUTAGES, release_connection
from memory import current_memory
from models import Chat, Status, Turn
from replies import window_fitting
from replies.watching import Watcher
from views.fields import number
from views.ownership import owned_chat_or_404
from views.routing import is_htmx, see_other

bp = Blueprint("updates", __name__)

#: One when it joins the queue, and one when its reply begins.
REVISIONS_PER_MESSAGE = 2
HEARTBEAT = "event: heartbeat\n\n"
FOLLOWING = "event: following\n\n"


@dataclass
class PageState:
    """What a page says that it shows."""

    #: None asks for the turns afresh.
    revision: int | None
    since_id: int | None
    #: The turn to keep in view if the turns are sent afresh.
    near_id: int | None = None


@bp.get("/c/<chat:chat_id>/updates")
def show(chat_id: str) -> ResponseReturnValue:
    chat = owned_chat_or_404(chat_id)
    seen = PageState(*(request.args.get(name, type=number) for name in ("revision", "since", "near")))
    if seen.revision == chat.revision and not request.args.get("unfinished"):
        return "", 204
    return _stream(_follow(chat.id, seen))


def for_sender(turn: Turn) -> Response:
    """The answer to the POST that sent this turn."""
    since_id = request.form.get("since", type=number) or turn.id
    if turn.status is Status.WAITING:
        # A tab holds one stream at most, and this one's is already following the reply ahead.
        page = pagination.since(turn.chat, min(since_id, turn.id)) or pagination.ending_at(turn.chat, turn.id)
        return _stream(iter([_event(render_template("turns/_added.html", chat=turn.chat, page=page))]))
    revision = request.form.get("revision", type=number)
    since_id = turn.id if _is_the_only_change(turn, revision) else min(since_id, turn.id)
    return _stream(_follow(turn.chat_id, PageState(revision, since_id)))


def _is_the_only_change(turn: Turn, seen_revision: int | None) -> bool:
    """Whether the page has all else. An answer that ended early loses its buttons to a new turn."""
    is_new_to_page = request.form.get("after", type=number) == turn.parent_id
    if not is_new_to_page or seen_revision != turn.chat.revision - REVISIONS_PER_MESSAGE:
        return False
    previous = turn.chat.find_turn(turn.parent_id)
    return previous is not None and previous.status is Status.DONE


def changed(chat_id: str, near: int | None = None) -> ResponseReturnValue:
    """The answer to an action on a chat's turns: the page catches up, or without JavaScript reloads."""
    if is_htmx():
        return "", 204, changed_header(near)
    return see_other("chats.show", chat_id=chat_id, turn=near, _anchor=near and f"turn-{near}")


def changed_header(near: int | None = None) -> dict[str, str]:
    return {"HX-Trigger": json.dumps({"changed": {"target": "body", "near": near}})}


def _stream(events: Iterator[str]) -> Response:
    return Response(
        stream_with_context(events), mimetype="text/event-stream", headers={"X-Accel-Buffering": "no"}
    )


def _follow(chat_id: str, seen: PageState) -> Iterator[str]:
    show_progress = get_template_attribute("turns/_progress.html", "show_progress")
    # The reply does not depend on this stream, and the page will come back by itself.
    with suppress(*OUTAGES):
        while chat := listing.find_again(chat_id):
            event, unfinished = _catch_up(chat, seen)
            release_connection()
            yield event
            # It may hold megabytes, and the stream may go on for minutes.
            del event
            if unfinished is None:
                return
            seen = PageState(chat.revision, unfinished.turn_id)
            yield FOLLOWING
            for progress in unfinished.follow():
                yield _event(show_progress(unfinished.name, *progress)) if progress else HEARTBEAT
            if unfinished.gave_up:
                return


def _catch_up(chat: Chat, seen: PageState) -> tuple[str, Watcher | None]:
    # Before the turns, because reading a window afresh would unload their attachments.
    window = current_memory().load(chat)
    page = None
    if seen.revision is not None and seen.revision >= chat.redraw_revision and seen.since_id:
        page = pagination.since(chat, seen.since_id)
    afresh = page is None
    if page is None:
        near = chat.find_turn(seen.near_id)
        page = pagination.around(chat, near) if near and near.on_branch else pagination.latest(chat)
    unfinished = next((turn for turn in page.turns if turn.unfinished), None)
    watcher = Watcher(chat, unfinished, page.extras[unfinished.id].parts) if unfinished else None
    if watcher:
        page.extras[watcher.turn_id].parts = watcher.parts
    overview = window_fitting.overview(chat, window, model_of(chat)) if afresh or not watcher else None
    html = render_template(
        "turns/_update.html", chat=chat, page=page, afresh=afresh, watcher=watcher, overview=overview
    )
    return _event(html, chat.revision) + _choices(chat) + _written_title(chat), watcher


def _written_title(chat: Chat) -> str:
    return f"event: title\ndata: {json.dumps(chat.title)}\n\n" if chat.title_turn_key else ""


def _choices(chat: Chat) -> str:
    """Keeps the message box showing what another tab has chosen."""
    model = model_of(chat)
    thinking = chat.thinking or chat.user.thinking
    choices = {"model": model.id, "label": model.label, "thinking": thinking, "tools": chat.tools_on or []}
    return f"event: choices\ndata: {json.dumps(choices)}\n\n"


def _event(html: str, revision: int | None = None) -> str:
    data = str(html).replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\ndata: ")
    return f"data: {data}\n\n" if revision is None else f"id: {revision}\ndata: {data}\n\n"
