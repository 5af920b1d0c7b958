"""Addresses, the marks that a view can carry, and redirects."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit, urlunsplit

from flask import current_app, redirect, request, url_for
from werkzeug import Response
from werkzeug.routing import BaseConverter, IntegerConverter, Map
from werkzeug.urls import iri_to_uri

from config import current_settings

View = TypeVar("View", bound=Callable[..., Any])

LARGEST_ID = 2**31 - 1
# Browsers read `//host` and `/\host` as other sites, and drop tabs and line breaks before they look.
PATH_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]{0,2000}")


class IdConverter(IntegerConverter):
    """A number that fits the database's columns."""

    regex = "[0-9]{1,10}"

    def __init__(self, map: Map) -> None:
        super().__init__(map, max=LARGEST_ID)


class ChatIdConverter(BaseConverter):
    regex = "[0-9a-f]{24}"


def public(view: View) -> View:
    """Marks a view that needs no sign-in."""
    view.is_public = True  # type: ignore[attr-defined]
    return view


def is_public() -> bool:
    """Whether the request is for a view that needs no sign-in."""
    view = current_app.view_functions.get(request.endpoint or "")
    return request.endpoint == "static" or hasattr(view, "is_public")


def after_sign_in(endpoint: str, **values: Any) -> Callable[[View], View]:
    """Names the page to which someone who was sent from this view to sign in goes next."""

    def mark(view: View) -> View:
        view.after_sign_in = lambda: url_for(endpoint, **values)  # type: ignore[attr-defined]
        return view

    return mark


def is_htmx() -> bool:
    return request.headers.get("HX-Request") == "true"


def see_other(endpoint: str, **values: Any) -> Response:
    return redirect(url_for(endpoint, **values), 303)


def next_page() -> str | None:
    """Where the field `next` asks to go, if that is on this site."""
    page = request.values.get("next", "")
    return page if PATH_ON_THIS_SITE.fullmatch(page) else None


def this_page() -> str:
    """A value for `next` that leads back here. It is empty after a POST, which a redirect cannot repeat."""
    if request.method != "GET":
        return ""
    return iri_to_uri(request.script_root + request.full_path.removesuffix("?"))


def page_at(url: str | None) -> str | None:
    """The URL without its site, unless GET cannot fetch it, as when a refused form was shown there."""
    with suppress(ValueError):
        _scheme, _host, path, query, _fragment = urlsplit(url or "")
        if path and current_app.url_map.bind("").test(path.removeprefix(request.script_root), "GET"):
            page = iri_to_uri(urlunsplit(("", "", path, query, "")))
            return page if PATH_ON_THIS_SITE.match(page) else None
    return None


def public_url_for(endpoint: str, **values: Any) -> str:
    """An address to pass on to someone else, who may not reach the server the way that this request did."""
    if site := current_settings().public_url:
        return site.rstrip("/") + url_for(endpoint, **values).removeprefix(request.script_root)
    return url_for(endpoint, _external=True, **values)
