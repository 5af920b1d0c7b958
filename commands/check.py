"""`forgetmenot check`: tries each thing that the app depends on, and says what to fix."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial

import click
from flask import current_app
from sqlalchemy import func, select, update
from sqlalchemy.exc import DBAPIError

import recall
import signing_key
from accounts import oidc
from commands import installation
from config import current_settings, load_settings
from database import db, rows_changed, writing
from errors import UserError
from local import Unavailable
from models import SharedValue, User
from providers import catalogue
from providers.abilities import AbilityCheck, MissingAbility
from providers.base import Model
from providers.diagnosis import try_out

LEAST_FREE_MB = 100
SHORTEST_SIGNING_KEY = 16
EMBEDDING_SECONDS = 30


class CheckWarning(Exception):
    """The app will run, but less well than it could."""


@click.command()
def check() -> None:
    """Test the settings, folders, database, signing key and providers. Sends each five short messages."""
    load_settings()
    _report("settings", lambda: "all valid")
    with installation():
        checks = {"folders": _folders, "database": _database, "signing key": _signing_key}
        if oidc.is_on():
            checks["single sign-on"] = _single_sign_on
        failed = [name for name, run in checks.items() if not _report(name, run)]
        for name, model in _models().items():
            if _report(name, partial(_model, model)):
                _report_abilities(model)
            else:
                failed.append(name)
        _report("recall", _recall)
    if failed:
        raise UserError(f"Not ready: {', '.join(failed)}. Fix what is marked above, and check again.")


def _report(name: str, run: Callable[[], str]) -> bool:
    try:
        click.echo(f"ok    {name}: {run()}")
    except (CheckWarning, MissingAbility) as caveat:
        click.echo(f"note  {name}: {caveat}")
    except UserError as problem:
        click.echo(f"FAIL  {name}: {problem}")
        return False
    return True


def _single_sign_on() -> str:
    oidc.check()
    settings = current_settings()
    if settings.public_url is None:
        raise CheckWarning("the issuer answers. Set FORGETMENOT_PUBLIC_URL, to fix the redirect URI")
    return f"the issuer answers. The redirect URI is {settings.public_url.rstrip('/')}/login/sso/callback"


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
        raise CheckWarning("nobody is an admin. Run `forgetmenot user promote NAME`.")
    return f"{db.engine.name}, up to date, accounts: {accounts}"


def _signing_key() -> str:
    key = current_settings().signing_key()
    # Only MySQL can be shared by several nodes.
    if db.engine.name == "mysql":
        signing_key.check(key)
    if len(key) < SHORTEST_SIGNING_KEY:
        raise CheckWarning("SECRET_KEY is short enough to guess. Make one with `openssl rand -hex 32`.")
    return "usable"


def _models() -> dict[str, Model]:
    """The default model and each other provider's, by their names in the report."""
    default = catalogue().find(None)
    others = [name for name in catalogue().configs if name != default.provider.name]
    return {"model": default} | {f"provider {name}": catalogue().find(f"{name}:") for name in others}


def _model(model: Model) -> str:
    if not (config := catalogue().configs.get(model.provider.name)):
        raise CheckWarning(
            "only the English trial model will answer. "
            "Add a provider on /admin, or set GEMINI_API_KEY or OPENAI_BASE_URL."
        )
    try:
        return try_out(config, model.name, current_settings().model_timeout)
    except UserError as problem:
        if config.key_unreadable:
            raise UserError(
                f"{problem} Use /admin or `forgetmenot provider set-key {config.name}`."
            ) from None
        raise


def _report_abilities(model: Model) -> None:
    if config := catalogue().configs.get(model.provider.name):
        with closing(AbilityCheck(config, model.name, current_settings().model_timeout)) as abilities:
            for name, run in abilities.all().items():
                _report(f"  {name}", run)


def _recall() -> str:
    if not current_settings().embeddings:
        return "by keywords alone, as FORGETMENOT_EMBEDDINGS says"
    try:
        current_app.extensions["local"].embed(["hello"], urgent=True, timeout=EMBEDDING_SECONDS)
    except Unavailable as error:
        waiting = f"by keywords alone until the server has its embedding model. {error}"
        raise CheckWarning(recall.embedding_problem() or waiting) from None
    if turns := recall.unverified_turns():
        raise CheckWarning(
            f"the server will embed {turns} older turns again, in case their model was damaged."
        )
    return "by keywords and by meaning"
