"""The admin's pages for adding, testing, changing and removing providers."""

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from config import current_settings
from database import release_connection
from errors import UserError
from providers import catalogue, stored
from providers.configuration import OPENAI, PRESETS
from providers.diagnosis import try_out
from views.form_errors import errors_shown_on
from views.routing import see_other

LIST_SECONDS = 3
# Under a reverse proxy's usual minute, so that the admin reads our advice and not its error.
TEST_SECONDS = 45

bp = Blueprint("providers", __name__, url_prefix="/providers")


@bp.get("")
def new() -> str:
    name = request.args.get("preset", "")
    preset = {"name": name, **PRESETS[name]._asdict()} if name in PRESETS else {}
    return render_template("providers/new.html", presets=PRESETS, typed=request.form or preset)


@bp.post("")
@errors_shown_on("admin.providers.new")
def create() -> ResponseReturnValue:
    name = request.form.get("name", "").strip()
    stored.add(name, request.form.get("protocol", OPENAI), _details())
    flash(_("%(name)s is added. Choose Test to see whether it answers.", name=name))
    return see_other(".show", name=name)


@bp.get("/<name>")
def show(name: str) -> str:
    row, model_list = stored.find(name) or abort(404), catalogue().models_of(name)
    config = stored.config_of(row)
    in_use = catalogue().configs.get(name) == config
    release_connection()
    if model_list and in_use:
        model_list.wait(LIST_SECONDS)
    saved = {"url": row.url, "context_tokens": row.context_tokens or "", "title_model": row.title_model or ""}
    return render_template(
        "providers/show.html",
        provider=config,
        is_overridden=name in catalogue().configs and catalogue().configs[name].from_environment,
        listed=list(model_list.listed) if model_list and in_use else [],
        offered=request.form.getlist("offered") if request.form else config.offered,
        typed=request.form or saved,
    )


@bp.post("/<name>")
@errors_shown_on("admin.providers.show")
def update(name: str) -> ResponseReturnValue:
    stored.change(name, _details())
    flash(_("Saved."))
    return see_other(".show", name=name)


@bp.post("/<name>/test")
def test(name: str) -> ResponseReturnValue:
    config = catalogue().configs.get(name) or abort(404)
    default = catalogue().find(None)
    model = default if default.provider.name == name else catalogue().find(f"{name}:")
    release_connection()
    try:
        flash(try_out(config, model.name, min(TEST_SECONDS, current_settings().model_timeout)))
    except UserError as problem:
        flash(str(problem), "error")
    return see_other("admin.show") if config.from_environment else see_other(".show", name=name)


@bp.post("/<name>/delete")
def destroy(name: str) -> ResponseReturnValue:
    stored.remove(name)
    flash(_("%(name)s is removed, and its key deleted.", name=name))
    return see_other("admin.show")


def _details() -> stored.ProviderDetails:
    form = request.form
    return stored.ProviderDetails(
        url=form.get("url", ""),
        key=form.get("api_key", "").strip() or ("" if form.get("remove_key") else None),
        offered=[*form.getlist("offered"), *form.get("more_models", "").split(",")],
        context_tokens=form.get("context_tokens", ""),
        title_model=form.get("title_model", ""),
    )
