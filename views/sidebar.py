"""The sidebar's list of chats, and the menu on each of its rows."""

from flask import Blueprint, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from chat import listing, projects
from models import User
from views.fields import number
from views.ownership import me, owned_chat_or_404
from views.routing import is_htmx, next_page

bp = Blueprint("sidebar", __name__)

MOST_ROWS = 400


@bp.app_template_global()
def sidebar_chats(user: User) -> listing.ChatListPage:
    """As far down as the list is scrolled, which sidebar.js keeps in a cookie."""
    wanted = request.cookies.get("sidebar_rows", 0, type=number)
    return listing.page(user, size=min(max(wanted, listing.CHATS_PER_PAGE), MOST_ROWS))


@bp.get("/c/<chat:chat_id>/menu")
def menu(chat_id: str) -> ResponseReturnValue:
    return render_template(
        "sidebar/_chat_menu.html" if is_htmx() else "sidebar/chat_menu.html",
        subject=owned_chat_or_404(chat_id),
        projects=projects.listed(me()),
        open_id=request.args.get("open", ""),
        back=next_page() or "",
    )


def stay_on_page() -> ResponseReturnValue | None:
    """The answer to a form in a row's menu, which leaves the user where they were. None for other forms."""
    page = next_page()
    in_place = is_htmx() and "open" in request.form
    if page or in_place:
        _say_where_it_went()
    if in_place:
        return render_template(
            "sidebar/_header_and_notices.html", chat=listing.find(me(), request.form["open"])
        )
    return redirect(page, 303) if page else None


def _say_where_it_went() -> None:
    """A new title or a pin shows in the list, but these do not."""
    if request.form.get("archived") == "1":
        flash(_("Moved to Archived chats."))
    elif "project" in request.form:
        flash(_("Moved to the project.") if request.form["project"] else _("Moved out of the project."))
