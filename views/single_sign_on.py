"""Going to the OpenID provider and coming back: to sign in, to join, to link an account, or to confirm."""

from dataclasses import asdict, dataclass
from typing import Literal

from flask import Blueprint, abort, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user

from accounts import identities, links, oidc, users
from accounts.oidc import Person
from errors import UserError
from models import LinkPurpose, OneTimeLink
from views import session_values
from views.confirmation import mark_confirmed, require_confirmation
from views.form_errors import errors_shown_on
from views.ownership import me
from views.routing import after_sign_in, next_page, public, public_url_for, see_other
from views.sign_ins import admit, form_with_error, sign_in_form

#: The cookie has room for five visits at once, if their addresses are no longer than this.
LONGEST_NEXT = 400

bp = Blueprint("single_sign_on", __name__)
bp.record_once(lambda state: state.app.jinja_env.globals.update(single_sign_on=oidc, identities=identities))


@dataclass(frozen=True)
class Visit:
    """Why the visitor was sent to the provider."""

    action: Literal["sign_in", "link", "confirm"] = "sign_in"
    next: str | None = None
    #: The purpose and token of the one-time link that they came by.
    link: tuple[str, str] | None = None

    def find_link(self) -> OneTimeLink | None:
        return links.find(LinkPurpose(self.link[0]), self.link[1]) if self.link else None


@bp.app_template_global()
def redirect_uri() -> str:
    return public_url_for("single_sign_on.callback")


@bp.before_request
def require_single_sign_on() -> None:
    if not oidc.is_on():
        abort(404)


@bp.get("/login/sso")
@public
def start() -> ResponseReturnValue:
    page = next_page()
    visit = Visit(next=page if page and len(page) <= LONGEST_NEXT else None)
    try:
        return redirect(_provider_url(visit), 303)
    except UserError as error:
        return _refused(error, visit)


@bp.post("/<any(setup, invite, reset):purpose>/<token>/sso")
@public
def start_with_link(purpose: str, token: str) -> ResponseReturnValue:
    """A POST, so that no other site can lead a visitor into an account of its choosing."""
    visit = Visit(link=(purpose, token))
    visit.find_link()
    return _leave_after_form(visit)


@bp.post("/account/sso")
@errors_shown_on("account.show")
def link() -> ResponseReturnValue:
    require_confirmation()
    return _leave_after_form(Visit("link"))


@bp.post("/account/sso/delete")
@errors_shown_on("account.show")
def unlink() -> ResponseReturnValue:
    require_confirmation()
    identities.unlink(me(), current_user.sign_in_id)
    flash(_("Your account is unlinked. Sign in with your password from now on."))
    return see_other("account.show")


@bp.get("/account/sso/confirm")
@after_sign_in("account.show")
def confirm() -> ResponseReturnValue:
    visit = Visit("confirm")
    try:
        return redirect(_provider_url(visit), 303)
    except UserError as error:
        return _refused(error, visit)


@bp.get("/login/sso/callback")
@public
def callback() -> ResponseReturnValue:
    purpose = oidc.purpose_of_visit()
    if purpose is None and current_user.is_authenticated:
        # Signing in from another tab has emptied the session.
        flash(_("You are already signed in, so nothing was changed."))
        return see_other("chats.resume")
    visit = Visit(**purpose or {})
    if purpose is None or (visit.action != "sign_in" and not current_user.is_authenticated):
        return _refused(_too_late(), visit)
    finish = {"sign_in": _finish_sign_in, "link": _finish_linking, "confirm": _finish_confirming}
    try:
        return finish[visit.action](oidc.finish(), visit)
    except UserError as error:
        return _refused(error, visit)


@bp.route("/login/sso/name", methods=["GET", "POST"])
@public
def choose_name() -> ResponseReturnValue:
    """For a newcomer whose name at the provider is taken here, or cannot be a name."""
    if (newcomer := session_values.kept("newcomer")) is None:
        return see_other("sign_ins.new")
    person, visit = Person(**newcomer["person"]), Visit(**newcomer["visit"])
    if request.method != "POST":
        is_taken = users.named(person.name) is not None
        return render_template("single_sign_on/name.html", taken=person.name if is_taken else None)
    name = request.form.get("username", "")
    try:
        return _join(person, name, visit)
    except UserError as error:
        return form_with_error(error, render_template("single_sign_on/name.html", name=name, error=error))


def _provider_url(visit: Visit) -> str:
    return oidc.start(redirect_uri(), asdict(visit), ask_again=visit.action == "confirm")


def _leave_after_form(visit: Visit) -> str:
    """A page that moves on by itself. Under `form-action 'self'`, a form cannot redirect to another site."""
    return render_template("single_sign_on/leaving.html", url=_provider_url(visit))


def _finish_sign_in(person: Person, visit: Visit) -> ResponseReturnValue:
    link = visit.find_link()
    if link and link.purpose is LinkPurpose.RESET:
        return admit(identities.reset_with(link, person), by_provider=True)
    if user := identities.account_of(person, link):
        return admit(user, visit.next, by_provider=True)
    identities.require_welcome(person, link)
    if users.fold(person.name) and not users.named(person.name):
        return _join(person, person.name, visit)
    session_values.keep("newcomer", {"person": asdict(person), "visit": asdict(visit)})
    return see_other(".choose_name")


def _join(person: Person, name: str, visit: Visit) -> ResponseReturnValue:
    return admit(identities.create_account(person, name, visit.find_link()), visit.next, by_provider=True)


def _finish_linking(person: Person, _visit: Visit) -> ResponseReturnValue:
    identities.link_to(me(), person)
    flash(_("Your account is linked. You can now sign in with %(service)s.", service=oidc.service_name()))
    return see_other("account.show")


def _finish_confirming(person: Person, _visit: Visit) -> ResponseReturnValue:
    if identities.account_of(person) != me():
        raise UserError(_("That is not the sign-in that this account is linked to."), 403)
    if not person.is_fresh:
        raise UserError(
            _("The sign-in service did not ask who you are. Sign out there, and then confirm again."), 403
        )
    mark_confirmed(me().id)
    flash(_("Confirmed. For 15 minutes you can change how you sign in, or delete your account."))
    return see_other("account.show")


def _refused(error: UserError, visit: Visit) -> ResponseReturnValue:
    if current_user.is_authenticated:
        flash(str(error), "error")
        return see_other("account.show")
    return form_with_error(error, sign_in_form(error, visit.next))


def _too_late() -> UserError:
    return UserError(_("That sign-in has expired, or began in another browser. Start again here."), 400)
