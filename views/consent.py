"""What a user agrees may go to a provider: their other chats, or a chat whose provider has changed."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from chat import consent, listing, model_choice, preferences
from providers import catalogue
from views.ownership import me, owned_chat_or_404
from views.routing import is_htmx, see_other

bp = Blueprint("consent", __name__)
bp.add_app_template_global(consent.matters_in, "consent_matters_in")
bp.add_app_template_global(consent.should_ask, "should_ask_consent")
bp.add_app_template_global(model_choice.has_new_recipient)
bp.add_app_template_global(model_choice.is_withdrawn)
bp.add_app_template_global(model_choice.model_of)


@bp.get("/consent")
def new() -> str:
    """The question, if there is one, for a model that has just been picked."""
    model = catalogue().find(request.args.get("model"))
    return render_template("consent/_recall.html", user=me(), model=model)


@bp.post("/consent")
def create() -> ResponseReturnValue:
    preferences.update_user(me(), {"recall_across_providers": request.form.get("allow", "")})
    if is_htmx():
        return ""
    chat = listing.find(me(), request.form.get("chat"))
    return see_other("chats.show", chat_id=chat.id) if chat else see_other("chats.new")


@bp.post("/c/<chat:chat_id>/recipient")
def accept_recipient(chat_id: str) -> ResponseReturnValue:
    preferences.accept_new_recipient(owned_chat_or_404(chat_id), request.form.get("recipient"))
    return see_other("chats.show", chat_id=chat_id)
