"""`forgetmenot check`: tries each thing that the app depends on, and says what to fix."""

import shutil
import tempfile
import time
from collections.abc import Callable

import click
from flask import current_app
from sqlalchemy import func, select, update
from sqlalchemy.exc import DBAPIError

import recall
import signing_key
from commands import installation
from config import current_settings, load_settings
from database import db, rows_changed, writing
from errors import UserError
from local import Unavailable
from models import SharedValue, User
from providers import catalogue
from providers.base import Cancellation, Fault, Message, Model, ProviderError, Request

LEAST_FREE_MB = 100
SHORTEST_SIGNING_KEY = 16
EMBEDDING_SECONDS = 30

KEY_SETTINGS = {"gemini": "GEMINI_API_KEY", "openai": "OPENAI_API_KEY"}
ADDRESS_SETTINGS = {"gemini": "GOOGLE_GEMINI_BASE_URL", "openai": "OPENAI_BASE_URL"}
ADVICE = {
    Fault.BAD_KEY: "the key was refused. Correct {key}.",
    Fault.REGION: "it is not offered in this region. Set {address} to a relay, or use another provider.",
    Fault.MODEL_GONE: "it is retired or unknown. Set FORGETMENOT_MODEL to a model that the service has.",
    Fault.MINUTE_QUOTA: "the key has reached its limit per minute. Check again in a minute.",
    Fault.DAILY_QUOTA: "today's quota is used up. Wait, pay for more, or change FORGETMENOT_MODEL.",
    Fault.NO_QUOTA: "the plan behind {key} does not include it. Pay for it, or change FORGETMENOT_MODEL.",
    Fault.NO_CREDIT: "the account behind {key} has no credit. Top it up.",
    Fault.OVERLOADED: "it is overloaded. Check again later.",
    Fault.UNREACHABLE: "it cannot be reached. Check the network, HTTPS_PROXY and {address}.",
    Fault.TIMEOUT: "it did not answer in time. Check {address} and FORGETMENOT_MODEL_TIMEOUT.",
}
OTHER_ADVICE = "it gave no usable answer ({fault}). Check {address} and FORGETMENOT_MODEL."


class Caveat(Exception):
    """The app will run, but less well than it could."""


@click.command()
def check() -> None:
    """Test the settings, folders, database, signing key and model. Sends the model one short message."""
    load_settings()
    _report("settings", lambda: "all valid")
    checks = {
        "folders": _folders,
        "database": _database,
        "signing key": _signing_key,
        "model": _model,
        "recall": _recall,
    }
    with installation():
        failed = [name for name, run in checks.items() if not _report(name, run)]
    if failed:
        raise UserError(f"Not ready: {', '.join(failed)}. Fix what is marked above, and check again.")


def _report(name: str, run: Callable[[], str]) -> bool:
    try:
        click.echo(f"ok    {name}: {run()}")
    except Caveat as caveat:
        click.echo(f"note  {name}: {caveat}")
    except UserError as problem:
        click.echo(f"FAIL  {name}: {problem}")
        return False
    return True


def _folders() -> str:
    settings = current_settings()
    for folder in (settings.data_dir, settings.attachments_dir):
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UserError(f"cannot write in {folder}: {error.strerror}. Give it to this user.") from error
        if shutil.disk_usage(folder).free < LEAST_FREE_MB * 1_000_000:
            raise UserError(f"{folder} has less than {LEAST_FREE_MB} MB free. Make room on its disk.")
    return f"{settings.data_dir} and {settings.attachments_dir} can be written"


def _database() -> str:
    try:
        with writing():
            rows_changed(update(SharedValue).values(value=SharedValue.value))
    except DBAPIError as error:
        raise UserError(f"cannot write: {error.orig}. Check DATABASE_URL and its user's rights.") from error
    accounts = db.session.scalar(select(func.count(User.id)))
    if accounts and not db.session.scalar(select(User.id).where(User.is_admin, ~User.disabled).limit(1)):
        raise Caveat("nobody is an admin. Run `forgetmenot user promote NAME`.")
    return f"{db.engine.name}, up to date, accounts: {accounts}"


def _signing_key() -> str:
    key = current_settings().signing_key()
    # Only MySQL can be shared by several nodes.
    if db.engine.name == "mysql":
        signing_key.check(key)
    if len(key) < SHORTEST_SIGNING_KEY:
        raise Caveat("SECRET_KEY is short enough to guess. Make one with `openssl rand -hex 32`.")
    return "usable"


def _model() -> str:
    model = catalogue().find(None)
    kind = model.provider.kind
    if kind not in KEY_SETTINGS:
        raise Caveat("only the English trial model will answer. Set GEMINI_API_KEY or OPENAI_BASE_URL.")
    try:
        return _greet(model if model.name else _first_listed(model))
    except ProviderError as error:
        advice = ADVICE.get(error.fault, OTHER_ADVICE)
        advice = advice.format(key=KEY_SETTINGS[kind], address=ADDRESS_SETTINGS[kind], fault=error.fault)
        if error.fault is Fault.REJECTED and error.detail:
            advice += f" It said: {error.detail}"
        raise UserError(f"{model.name or model.provider.recipient}: {advice}") from error


def _first_listed(unnamed: Model) -> Model:
    listed = unnamed.provider.list_models()
    if not listed:
        raise ProviderError(Fault.MODEL_GONE)
    return listed[0]


def _greet(model: Model) -> str:
    """Only a real request shows a used-up quota or a model that is listed but retired."""
    request = Request(model.name, "Answer in one word.", (Message.of("user", "Say hello."),))
    began = time.monotonic()
    for _event in model.provider.stream(request, Cancellation()):
        pass
    return f"{model.name} answered in {time.monotonic() - began:.1f} s"


def _recall() -> str:
    if not current_settings().embeddings:
        return "by keywords alone, as FORGETMENOT_EMBEDDINGS says"
    try:
        current_app.extensions["local"].embed(["hello"], urgent=True, timeout=EMBEDDING_SECONDS)
    except Unavailable as error:
        waiting = f"by keywords alone until the server has its embedding model. {error}"
        raise Caveat(recall.embedding_problem() or waiting) from None
    if turns := recall.unverified_turns():
        raise Caveat(f"the server will embed {turns} older turns again, in case their model was damaged.")
    return "by keywords and by meaning"
