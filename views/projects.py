"""Projects, their files, and moving chats between them."""

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from chat import listing, project_files, projects
from errors import UserError
from long_jobs import running
from models import Chat, LongJob, Project
from views.bin import offer_undo
from views.fields import submitted
from views.forgetting import tell_of_withheld
from views.form_errors import errors_shown_on
from views.long_jobs import see_progress
from views.ownership import me, owned_chat_or_404, owned_project_or_404
from views.routing import see_other
from views.sidebar import stay_on_page

bp = Blueprint("projects", __name__)
bp.add_app_template_global(projects.newest, "newest_projects")


@bp.get("/projects")
def index() -> ResponseReturnValue:
    return render_template(
        "projects/index.html", projects=projects.listed(me()), counts=projects.chat_counts(me())
    )


@bp.post("/projects")
@errors_shown_on("projects.index")
def create() -> ResponseReturnValue:
    project = projects.create(me(), submitted())
    return see_other("projects.show", project_id=project.id)


@bp.get("/p/<project:project_id>")
def show(project_id: str) -> ResponseReturnValue:
    return _page(owned_project_or_404(project_id))


@bp.post("/p/<project:project_id>")
@errors_shown_on("projects.show")
def update(project_id: str) -> ResponseReturnValue:
    project, form = owned_project_or_404(project_id), submitted()
    # A tab that was left open must not undo what another has chosen since.
    if form.get("separate_was") == form.get("separate", ""):
        form.pop("separate", None)
    tell_of_withheld(projects.update(project, form))
    flash(_("Saved."))
    return see_other("projects.show", project_id=project_id)


@bp.get("/p/<project:project_id>/delete")
def confirm_deletion(project_id: str) -> ResponseReturnValue:
    project = owned_project_or_404(project_id)
    count = projects.chat_counts(me()).get(project.id, 0)
    return render_template("projects/delete.html", project=project, count=count)


@bp.post("/p/<project:project_id>/delete")
@errors_shown_on("projects.confirm_deletion")
def destroy(project_id: str) -> ResponseReturnValue:
    project = owned_project_or_404(project_id)
    match request.form.get("chats"):
        case "keep":
            if job := running.run(LongJob.Kind.DISSOLVE_PROJECT, project.id):
                return see_progress(job)
        case "bin":
            if job := running.start_if_large(LongJob.Kind.BIN_PROJECT, project.id):
                return see_progress(job)
            if binned := projects.delete_with_chats(project):
                offer_undo(*binned)
        case _:
            raise UserError(_("Choose what should happen to its chats."), 400)
    return see_other("projects.index")


@bp.post("/p/<project:project_id>/files")
def add_files(project_id: str) -> ResponseReturnValue:
    project, errors = owned_project_or_404(project_id), []
    uploads = [upload for upload in request.files.getlist("files") if upload.filename]
    for upload in uploads:
        try:
            project_files.add(project, upload.filename or "", upload.stream)
        except UserError as error:
            errors.append(error)
    if not uploads:
        flash(_("Choose the files to add."))
    if errors:
        return _page(owned_project_or_404(project_id), file_errors=errors), errors[0].status
    return see_other("projects.show", project_id=project_id, _anchor="files" if uploads else None)


@bp.post("/p/<project:project_id>/files/<int:project_file_id>/delete")
def remove_file(project_id: str, project_file_id: int) -> ResponseReturnValue:
    project = owned_project_or_404(project_id)
    project_files.remove(project, project_files.find(project, project_file_id) or abort(404))
    return see_other("projects.show", project_id=project_id, _anchor="files")


@bp.get("/c/<chat:chat_id>/move")
def choose(chat_id: str) -> ResponseReturnValue:
    return _choice([owned_chat_or_404(chat_id)])


@bp.get("/chats/move")
def choose_for_many() -> ResponseReturnValue:
    if chats := _ticked_chats():
        return _choice(chats)
    flash(_("Tick the chats that you want to move."))
    return see_other("chats.index", folder="chats")


@bp.post("/chats/move")
def move() -> ResponseReturnValue:
    chats = _ticked_chats() or abort(404)
    project = owned_project_or_404(request.form["project"]) if request.form["project"] else None
    tell_of_withheld(projects.move(me(), chats, project))
    if len(chats) == 1:
        return stay_on_page() or see_other("chats.show", chat_id=chats[0].id)
    return (
        see_other("projects.show", project_id=project.id)
        if project
        else see_other("chats.index", folder="chats")
    )


def _ticked_chats() -> list[Chat]:
    return [chat for chat in listing.find_all(me(), request.values.getlist("chat")) if not chat.binned_at]


def _page(project: Project, **problems: object) -> str:
    after = listing.find_anywhere(me(), request.args["after"]) if "after" in request.args else None
    chats, has_more = projects.chat_page(project, after)
    return render_template(
        "projects/show.html",
        project=project,
        chats=chats,
        has_more=has_more,
        files=project_files.listed(project),
        **problems,
    )


def _choice(chats: list[Chat]) -> str:
    return render_template("projects/move.html", chats=chats, projects=projects.listed(me()))
