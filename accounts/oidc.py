"""Asks the OpenID provider who a visitor is, by the authorization code flow with PKCE and a nonce.

Authlib keeps each visit's state in the session, so any worker can finish it. The provider's metadata and
keys are fetched every time: sign-ins are rare, and nothing can then be stale.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flask import request, session
from flask_babel import gettext as _

from config import current_settings
from database import now, release_connection
from errors import UserError

if TYPE_CHECKING:
    from authlib.integrations.flask_client import FlaskOAuth2App

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
#: How long ago the provider may have checked someone who is asked to confirm who they are.
FRESH_SECONDS = 10 * 60
LONGEST_CLAIM = 255


@dataclass(frozen=True, slots=True)
class Person:
    """What the provider says of a visitor. Only the subject identifies them."""

    subject: str
    #: A name for a new account. It may be empty, or taken.
    name: str
    #: Their email, or failing that their name.
    label: str
    #: They are in a group, or have a verified address at a domain, that the admin has named.
    is_member: bool
    #: The provider checked them just now, or does not say when it did.
    is_fresh: bool


def is_on() -> bool:
    return current_settings().oidc_issuer is not None


def service_name() -> str:
    return current_settings().oidc_name or _("single sign-on")


def groups() -> list[str]:
    return _listed(current_settings().oidc_groups)


def domains() -> list[str]:
    return _listed(current_settings().oidc_domains)


def start(redirect_uri: str, purpose: Mapping[str, Any], *, ask_again: bool = False) -> str:
    """Where to send the visitor. On their return, `purpose_of_visit` gives the `purpose` back."""
    options = {"prompt": "login", "max_age": "0"} if ask_again else {}
    with _provider() as client:
        visit = client.create_authorization_url(
            redirect_uri, scope=_scopes(client.server_metadata), **options
        )
        if not visit["url"].startswith(("https://", "http://")):
            raise _failed("invalid_authorization_endpoint")
        client.save_authorize_data(redirect_uri=redirect_uri, purpose=dict(purpose), **visit)
    return str(visit["url"])


def purpose_of_visit() -> dict[str, Any] | None:
    """None unless this request's `state` is of a visit that this browser began, and has not finished."""
    visit = _client().framework.get_state_data(session, request.args.get("state"))
    return visit["purpose"] if visit else None


def finish() -> Person:
    """Trade this request's code for an ID token, and check it."""
    with _provider() as client:
        token = client.authorize_access_token()
        if "id_token" not in token:
            raise _failed("no_id_token")
        claims: Mapping[str, Any] = token["userinfo"]
        # Many providers keep the ID token small, and give the rest only when asked.
        details = claims
        if _lacks_something(claims) and "userinfo_endpoint" in client.server_metadata:
            # Given the token, Authlib refuses an answer about any subject but the ID token's.
            details = client.userinfo(token=token)
    return _person(claims, details)


def check() -> None:
    """Refuse unless the provider answers, under the issuer's name, and has keys."""
    with _provider() as client:
        client.fetch_jwk_set()


def _client() -> "FlaskOAuth2App":
    from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App

    settings = current_settings()
    return FlaskOAuth2App(
        FlaskIntegration("oidc"),
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
        server_metadata_url=f"{settings.oidc_issuer}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "default_timeout": TIMEOUT_SECONDS},
    )


@contextmanager
def _provider() -> Iterator["FlaskOAuth2App"]:
    """A client that has the provider's metadata. Whatever goes wrong with it becomes a `UserError`."""
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError
    from requests import RequestException

    release_connection()
    client = _client()
    try:
        methods = client.load_server_metadata().get("token_endpoint_auth_methods_supported") or ()
        if client.client_secret and "client_secret_post" in methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        yield client
    except RequestException as error:
        log.warning("The OpenID provider gave no usable answer: %s", type(error).__name__)
        raise UserError(
            _("The sign-in service cannot be reached. Try again soon, and if it goes on tell an admin."),
            503,
        ) from error
    except (AuthlibBaseError, JoseError) as error:
        if error.error == "access_denied":
            raise UserError(
                _("The sign-in was cancelled, or the sign-in service refused it."), 403
            ) from error
        raise _failed(error.error) from error
    except (RuntimeError, AttributeError, KeyError, TypeError, ValueError) as error:
        # Authlib lets these out when an answer is JSON of the wrong shape.
        raise _failed("invalid_response") from error


def _failed(code: object) -> UserError:
    # The code may come from the address bar, so only what looks like one is repeated.
    code = code if isinstance(code, str) and re.fullmatch(r"[a-z_]{1,40}", code) else "unknown_error"
    log.warning("Single sign-on failed: %s", code)
    return UserError(
        _("That sign-in did not work (%(code)s). Try again, and if it goes on tell an admin.", code=code), 400
    )


def _scopes(metadata: Mapping[str, Any]) -> str:
    if chosen := current_settings().oidc_scopes:
        scopes = chosen.replace(",", " ").split()
    else:
        # Some providers give groups only for this scope, and others refuse a scope that they do not know.
        asks_for_groups = groups() and "groups" in (metadata.get("scopes_supported") or ())
        scopes = ["profile", "email", *(["groups"] if asks_for_groups else [])]
    return " ".join(dict.fromkeys(["openid", *scopes]))


def _lacks_something(claims: Mapping[str, Any]) -> bool:
    lacks_groups = groups() and _groups_in(claims) is None
    lacks_email = domains() and not {"email", "email_verified"} <= claims.keys()
    return bool(lacks_groups or lacks_email or not _name_in(claims))


def _person(claims: Mapping[str, Any], details: Mapping[str, Any]) -> Person:
    subject = claims["sub"]
    # MySQL would take two subjects that differ in final spaces for one.
    if not subject or _text(subject) != subject:
        raise _failed("invalid_subject")
    name = _name_in(claims) or _name_in(details)
    checked_at = claims.get("auth_time")
    return Person(
        subject=subject,
        name=name,
        label=_text(claims.get("email")) or _text(details.get("email")) or name,
        is_member=_is_member(claims) or _is_member(details),
        is_fresh=not checked_at or now().timestamp() - checked_at < FRESH_SECONDS,
    )


def _is_member(claims: Mapping[str, Any]) -> bool:
    mailbox, _at, domain = _text(claims.get("email")).rpartition("@")
    # Amazon Cognito sends the word. Some letters outside ASCII would lower into it.
    is_verified = claims.get("email_verified") in (True, "true") and mailbox and domain.isascii()
    if is_verified and domain.lower() in domains():
        return True
    return any(group in groups() for group in _groups_in(claims) or ())


def _groups_in(claims: Mapping[str, Any]) -> list[Any] | None:
    name = current_settings().oidc_groups_claim
    value: Any = claims
    # A claim's own name may have dots, as Auth0's do.
    for key in [name] if name in claims else name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if value is None or isinstance(value, list) else [value]


def _name_in(claims: Mapping[str, Any]) -> str:
    names = (_text(claims.get(claim)).partition("@")[0] for claim in ("preferred_username", "name", "email"))
    return next(filter(None, names), "")


def _text(claim: object) -> str:
    """A claim that can be stored and shown, or else nothing."""
    is_usable = isinstance(claim, str) and claim.isprintable() and len(claim) <= LONGEST_CLAIM
    return str(claim).strip() if is_usable else ""


def _listed(setting: str | None) -> list[str]:
    return list(filter(None, map(str.strip, (setting or "").split(","))))
