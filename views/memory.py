"""The Memory page: its switches, custom instructions, notes and "About you"."""

import re

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from about_you import listing
from chat import notes, preferences, projects
from config import current_settings
from database import writing
from errors import UserError
from models import Note, Statement
from repeats import withholding
from views import statements
from views.fields import number, submitted
from views.forgetting import tell_of_withheld
from views.ownership import me, owned_turn_or_404
from views.routing import is_htmx, see_other

bp = Blueprint("memory", __name__)

NOTE_FIELD = re.compile(r"note-([0-9]{1,9})-(\w+)(?:-(\w+))?")
SEARCH_CHARACTERS = 200
SWITCHES = ("memory_on", "recall_on", "recall_across_providers")


@bp.get("/memory")
def show() -> str:
    args = request.args
    wanted = _filter(args.get("q", ""), args.get("topic", ""), args.get("page", ""))
    return _page(wanted, removed=args.get("removed", type=number))


@bp.post("/memory/notes")
def update() -> ResponseReturnValue:
    """The page is one form, so that whichever button is pressed saves all that was typed."""
    form, doomed = submitted(), notes.find(me(), request.form.get("delete", type=number))
    shown = _filter(form.get("shown_q", ""), *form.get("shown", "").split(":")[:2])
    try:
        with writing():
            _save_notes(form, doomed)
            became_note = statements.save_corrections(form)
            pressed = statements.apply_button()
            preferences.update_user(me(), _changed_settings(form))
    except UserError as error:
        return _page(shown, error=error), error.status
    if doomed:
        tell_of_withheld(notes.delete(me(), doomed))
    if became_note:
        flash(
            _("What you corrected had changed elsewhere, so your wording was added to your saved memories.")
        )
    elif _has_edits(form) or not ("go" in form or "remove" in form):
        flash(_("Saved."))
    wanted = _filter(form.get("q", ""), *form["go"].split(":")[:2]) if "go" in form else shown
    return _back_to_page(wanted, pressed, was_removed="remove" in form)


@bp.post("/c/<chat:chat_id>/turns/<int:turn_id>/remember")
def remember(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    notes.write(me(), request.form.get("text", turn.question), source=turn)
    return render_template("memory/_note_saved.html") if is_htmx() else see_other("memory.show")


def _filter(search: str, topic: str = "", page: str = "") -> listing.StatementFilter:
    return listing.StatementFilter(
        search.strip()[:SEARCH_CHARACTERS],
        topic if topic in listing.SECTIONS else None,
        int(page) if re.fullmatch("[0-9]{1,9}", page) else 1,
    )


def _page(
    wanted: listing.StatementFilter, *, removed: int | None = None, error: UserError | None = None
) -> str:
    """After an error it shows all that was typed, even in rows that the filter no longer lists."""
    typed, settings, groups = submitted(), current_settings(), listing.groups(me(), wanted)
    listed = {statements.field_of(statement) for group in groups for statement in group.statements}
    edited = {edit.note_id for edit in _rewritten_notes(typed)}
    return render_template(
        "memory/show.html",
        user=me(),
        wanted=wanted,
        notes=[row for row in notes.listed(me()) if row.Note.id in edited or wanted.matches(row.Note.text)],
        fingerprint=notes.fingerprint,
        groups=groups,
        projects=projects.by_id(me()),
        field_of=statements.field_of,
        unlisted_fields=[field[0] for field in statements.rewritten(typed) if field[0] not in listed],
        removed=removed,
        about_is_on=settings.about_tokens > 0 and settings.recall_tokens > 0,
        withheld=withholding.count(me()),
        error=error,
        typed=typed,
    )


def _back_to_page(
    wanted: listing.StatementFilter, pressed: Statement | None, *, was_removed: bool
) -> ResponseReturnValue:
    return see_other(
        "memory.show",
        q=wanted.search or None,
        topic=wanted.topic,
        page=wanted.page if wanted.page > 1 else None,
        removed=pressed.id if pressed and was_removed else None,
        _anchor=f"statement-{pressed.id}" if pressed and not was_removed else None,
    )


def _save_notes(form: dict[str, str], doomed: Note | None) -> None:
    for edit in _rewritten_notes(form):
        if not (doomed and edit.note_id == doomed.id):
            notes.rewrite(me(), edit)
    if form.get("text", "").strip() or form.keys() <= {"text"}:
        notes.write(me(), form.get("text", ""))


def _rewritten_notes(form: dict[str, str]) -> list[notes.NoteEdit]:
    fields = filter(None, map(NOTE_FIELD.fullmatch, form))
    edits = (notes.NoteEdit(int(field[1]), field[2], form[field[0]], field[3]) for field in fields)
    return [edit for edit in edits if notes.fingerprint(edit.text) != edit.seen]


def _changed_settings(form: dict[str, str]) -> dict[str, str]:
    """A tab that was left open must not undo what another has chosen since."""
    changed = {name: form[name] for name in SWITCHES if name in form}
    if "instructions" in form and notes.fingerprint(form["instructions"]) != form.get("instructions_was"):
        changed["instructions"] = form["instructions"]
    return changed


def _has_edits(form: dict[str, str]) -> bool:
    rewritten = _rewritten_notes(form) or statements.rewritten(form)
    return bool(form.get("text", "").strip() or rewritten or _changed_settings(form))
