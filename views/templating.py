"""What pages share: their language, their compression, and the helpers that templates call."""

import gzip
from collections.abc import Iterable, MutableMapping
from contextlib import suppress
from functools import cache
from typing import Any

from flask import Flask, g, has_request_context, request
from flask.templating import Environment
from flask_babel import Babel, get_locale, gettext
from flask_login import current_user
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup
from sqlalchemy import inspect
from werkzeug import Response

import rendering
from background import off_loop
from chat import tool_switches
from chat.preferences import LANGUAGES
from database import release_connection
from models import Turn, User
from parts import IMAGES_ONLY
from rendering.citations import with_citations
from replies import error_messages, watching, what_was_given
from replies.shown_sources import ShownSource, shown_sources
from replies.shown_steps import shown_steps
from views.assets import is_asset_request
from views.routing import this_page

COMPRESSED_TYPES = {"text/html", "text/css", "text/javascript"}
# Compressing more than this takes long enough to be felt in other people's streams.
COMPRESSED_OFF_LOOP = 500_000
EXCERPT_CHARACTERS = 2000


class CompiledTemplates(FileSystemBytecodeCache):
    """Spares each new worker half a second of compiling."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        # The page that says the disk is full has to be compiled too.
        with suppress(OSError):
            super().dump_bytecode(bucket)


class _Templates(Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Every include and import copies these, which is slow with Jinja's own ChainMap."""
        return {**self.globals, **(d or {})}


def init_app(app: Flask) -> None:
    app.jinja_environment = _Templates
    Babel(app, locale_selector=_language, timezone_selector=_timezone)
    app.jinja_env.bytecode_cache = CompiledTemplates()
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(
        _=_translate,
        answer_html=_answer_html,
        is_images_only=_is_images_only,
        current_user=current_user,
        language=_language,
        this_page=this_page,
        tool_switches=tool_switches.offered,
        explanations=error_messages.EXPLANATIONS,
        shown_sources=shown_sources,
        shown_steps=shown_steps,
        activity_of=watching.activity_of,
        suspect_files=what_was_given.suspect_files,
    )
    app.jinja_env.filters.update(markdown=_markdown, citing=_citing, plain_text=_plain_text)
    app.after_request(_cache_and_compress)


def _known_user() -> User | None:
    """Whoever the sign-in check found. Error pages come here too, so this never asks the database."""
    user: User | None = getattr(g.get("_login_user"), "user", None)
    return user if user and not inspect(user).expired else None


def _language() -> str:
    if (user := _known_user()) and user.language:
        return user.language
    offered = (
        (code.lower()[:2] for code in request.accept_languages.values()) if has_request_context() else ()
    )
    return next((code for code in offered if code in LANGUAGES), "en")


def _translate(message: str, /, **values: object) -> Markup:
    """Jinja's `_`, in a quarter of the time. A page calls it a hundred times or more."""
    return _translation(str(get_locale()), message) % values


@cache
def _translation(_language: str, message: str) -> Markup:
    return Markup(gettext(message))


def _timezone() -> str:
    return user.timezone if (user := _known_user()) else "UTC"


def _is_images_only(turn: Turn) -> bool:
    return turn.answer.strip() == IMAGES_ONLY and bool(turn.generated_images)


def _answer_html(turn: Turn) -> Markup:
    if _is_images_only(turn):
        return Markup()
    if turn.unfinished and rendering.is_long(turn.answer):
        return watching.html_so_far(turn)
    return _markdown(turn.answer)


def _markdown(text: str) -> Markup:
    if rendering.is_long(text):
        release_connection()
    return rendering.render(text)


def _citing(html: Markup, sources: Iterable[ShownSource]) -> Markup:
    return with_citations(html, {source.number: source.url for source in sources})


def _plain_text(markdown: str) -> str:
    """The opening of an answer, without its marks."""
    return rendering.render(markdown[:EXCERPT_CHARACTERS]).striptags()


def _cache_and_compress(response: Response) -> Response:
    """For those who run without nginx."""
    if is_asset_request() and "v" in request.args and response.status_code == 200:
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    if (
        response.status_code == 200
        and response.mimetype in COMPRESSED_TYPES
        and request.accept_encodings["gzip"]
    ):
        response.direct_passthrough = False
        body = response.get_data()
        response.set_data(_gzipped_asset(body) if is_asset_request() else _gzipped(body, 4))
        response.content_encoding = "gzip"
        response.vary.add("Accept-Encoding")
    return response


@cache
def _gzipped_asset(body: bytes) -> bytes:
    """Anyone may ask for these, and Mermaid is 2.7 MB."""
    return _gzipped(body, 9)


def _gzipped(body: bytes, level: int) -> bytes:
    is_large = len(body) > COMPRESSED_OFF_LOOP
    return off_loop(gzip.compress, body, level) if is_large else gzip.compress(body, level)
