"""The factory: wires settings, extensions, hooks and blueprints."""

import os

from flask import Flask
from flask_babel import Babel
from werkzeug.middleware.proxy_fix import ProxyFix

import accounts
import database
import disk_reserve
import logs
import signing_key
from about_you.extension import AboutYou
from background import PeriodicJob
from chat import attachments, bin
from chat.extraction_backlog import SECONDS_BETWEEN_CHECKS, ExtractionBacklog
from config import ATTACHMENT_BYTES, Settings, load_settings
from local import LocalModels
from long_jobs import running
from mcp_servers import ServerNames
from memory import WindowCache
from migrations import migrate
from providers import ProviderCatalogue, catalogue
from recall import Recall
from replies.earlier import Transcripts
from replies.runner import ReplyRunner


def create_app(settings: Settings | None = None, *, serving: bool = True, routes: bool = True) -> Flask:
    """Build the app and bring its database up to date. Only a serving app runs background work.

    Most commands need no routes, and start sooner without them.
    """
    settings = settings or load_settings()
    settings.make_folders()

    app = Flask(__name__)
    logs.init_app(app)
    app.config.update(
        SETTINGS=settings,
        SECRET_KEY=settings.signing_key(),
        SESSION_COOKIE_NAME="forgetmenot",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        MAX_CONTENT_LENGTH=5 * ATTACHMENT_BYTES,
        # Far above the longest message, so that an error page can still hand its text back.
        MAX_FORM_MEMORY_SIZE=16 * 1024 * 1024,
    )
    if proxies := settings.proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=1, x_host=1)  # type: ignore[method-assign]

    database.connect(app, settings.database)
    with app.app_context():
        migrate(database.db.engine)
        if serving and database.db.engine.name == "mysql":
            signing_key.check(app.config["SECRET_KEY"])

    local_models = LocalModels(settings)
    app.extensions.update(
        local=local_models,
        models=ProviderCatalogue(settings, local_models),
        mcp_servers=ServerNames(),
        memory=WindowCache(settings.history_pairs),
        transcripts=Transcripts(settings.chat_tokens),
        replies=ReplyRunner(app),
    )
    about_you = AboutYou(app)
    app.extensions.update(recall=Recall(app, about_you.save_ranking), about_you=about_you)
    with app.app_context():
        catalogue().catch_up()
    if routes:
        _add_routes(app)
    else:
        Babel(app)
    if serving:
        _start_background_work(app)
    return app


def close_app(app: Flask) -> None:
    """End the app's background work, saving running replies as interrupted."""
    for name in ("expiry", "long_jobs", "documents", "replies", "recall", "about_you", "models", "local"):
        if part := app.extensions.get(name):
            part.close()
    with app.app_context():
        database.disconnect()


def _add_routes(app: Flask) -> None:
    import api
    import views

    views.init_app(app)
    api.init_app(app)


def _start_background_work(app: Flask) -> None:
    # Our gunicorn worker prints the link itself, with the server's address.
    if "FORGETMENOT_ANNOUNCED" not in os.environ:
        with app.app_context():
            if token := accounts.setup_token():
                app.logger.warning("Create the first account at /setup/%s on this server", token)
    with app.app_context():
        disk_reserve.keep()
        attachments.correct_encodings()
    app.extensions["replies"].start()
    app.extensions["recall"].start()
    app.extensions["about_you"].start()
    app.extensions["models"].warm()
    app.extensions["documents"] = PeriodicJob(app, ExtractionBacklog().read, seconds=SECONDS_BETWEEN_CHECKS)
    app.extensions["long_jobs"] = PeriodicJob(
        app,
        running.resume_abandoned,
        seconds=running.SECONDS_BETWEEN_CHECKS,
        delay=running.ABANDONED_AFTER.seconds,
    )
    app.extensions["expiry"] = PeriodicJob(app, delete_expired, seconds=3600, delay=5)


def delete_expired() -> None:
    bin.empty_expired()
    attachments.discard_abandoned()
    accounts.delete_expired()
    running.delete_expired()
    disk_reserve.keep()
