"""Opening, listing and arranging chats."""

import re

from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

import recall
from chat import attachments, listing, pagination, preferences, withdrawing
from chat.model_choice import model_of
from database import db
from memory import current_memory
from models import Chat
from providers import catalogue
from replies import window_fitting
from views.fields import new_key, number, submitted
from views.form_errors import errors_shown_on
from views.history_hook import make_current
from views.ownership import me, owned_chat_or_404, owned_project_or_404
from views.routing import ChatIdConverter, is_htmx, see_other
from views.sidebar import stay_on_page
from views.updates import changed_header

bp = Blueprint("chats", __name__)


@bp.get("/")
def resume() -> ResponseReturnValue:
    chat = listing.find(me(), session.get("chat_id")) or listing.latest(me())
    return redirect(url_for("chats.show", chat_id=chat.id) if chat else url_for("chats.new"))


@bp.get("/new")
def new() -> ResponseReturnValue:
    # A tab that is reloaded while it sends a first message asks for the same chat again.
    chat_id = request.args.get("chat", "")
    if not re.fullmatch(ChatIdConverter.regex, chat_id):
        chat_id = Chat.new_id()
    elif db.session.get(Chat, chat_id):
        if listing.find(me(), chat_id):
            return redirect(url_for("chats.show", chat_id=chat_id))
        chat_id = Chat.new_id()
    project = owned_project_or_404(request.args["project"]) if request.args.get("project") else None
    chat = Chat(
        id=chat_id, user=me(), private=request.args.get("private") == "1", project_id=project and project.id
    )
    return _page(chat, page=pagination.TurnPage([], {}), is_new=True)


@bp.get("/c/<chat:chat_id>")
def show(chat_id: str) -> ResponseReturnValue:
    chat: Chat = g.chat
    make_current(chat)
    linked = chat.find_turn(request.args.get("turn", type=number))
    return _page(
        chat,
        page=pagination.around(chat, linked) if linked else pagination.latest(chat, one_screen=True),
        linked=linked,
        withdrawn_files=withdrawing.files_of(chat),
        overview=window_fitting.overview(chat, g.window, model_of(chat)),
    )


def _page(chat: Chat, **shown: object) -> str:
    recall.warm(me())
    return render_template(
        "chats/show.html",
        chat=chat,
        model=model_of(chat),
        models=catalogue().choices(),
        key=new_key(),
        **shown,
    )


@bp.get("/c/<chat:chat_id>/frame")
def frame(chat_id: str) -> ResponseReturnValue:
    """The header and the chat list, which a message may have changed."""
    return render_template("chats/_title_and_header.html", chat=owned_chat_or_404(chat_id))


@bp.get("/<any(chats, archive):folder>")
def index(folder: listing.Folder) -> ResponseReturnValue:
    after = listing.find_anywhere(me(), request.args["after"]) if "after" in request.args else None
    page = listing.page(me(), folder, after)
    if is_htmx():
        return render_template(
            "sidebar/_rows.html", folder=folder, listing=page, open_id=request.args.get("open")
        )
    return render_template("chats/index.html", folder=folder, listing=page)


@bp.get("/c/<chat:chat_id>/settings")
def settings(chat_id: str) -> ResponseReturnValue:
    chat = owned_chat_or_404(chat_id)
    overview = window_fitting.overview(chat, current_memory().load(chat), model_of(chat))
    return render_template(
        "chats/settings.html", chat=chat, overview=overview, files=attachments.sent_in(chat)
    )


@bp.post("/c/<chat:chat_id>/settings")
@errors_shown_on("chats.settings")
def update(chat_id: str) -> ResponseReturnValue:
    chat = owned_chat_or_404(chat_id)
    revision = chat.revision
    preferences.update_chat(chat, submitted())
    if answer := stay_on_page():
        return answer
    if is_htmx():
        return render_template(
            "chats/_title_and_header.html", chat=chat
        ), changed_header() if chat.revision > revision else {}
    return see_other("chats.show", chat_id=chat.id)
