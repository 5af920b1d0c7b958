"""Copies an existing site's table of questions and answers, making each of its users' rows one chat."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, Connection, NullPool, column, create_engine, make_url, select, table
from sqlalchemy.exc import ArgumentError, DBAPIError

from accounts import users
from chat.titles import title_from
from database import db
from documents.file_types import kind_of
from errors import UserError
from models import Import, User
from transfer import jobs
from transfer.report import ImportAborted, ImportReport, SkipReason
from transfer.schema import ParsedChat, TooLarge, digest
from transfer.spool import Spool
from transfer.tree import Message, Role, assemble

#: A row's id, question and answer.
Row = tuple[str, str, str]


@dataclass(frozen=True)
class SourceDatabase:
    """Where the rows are, and whose accounts they go to."""

    url: str
    table: str
    id_column: str
    user_column: str
    question_column: str
    answer_column: str
    #: The site's table of users, with its id and name columns.
    users: tuple[str, str, str] | None = None
    #: Account names by the site's user ids. These win over `users`.
    accounts: Mapping[str, str] = field(default_factory=dict)


def copy(
    site: SourceDatabase, report: ImportReport, tell: Callable[[str], None], *, create: bool, dry_run: bool
) -> None:
    """Copy every user's rows, and `tell` where each user's went.

    A user's account is found by name, never by number: two sites' numbers would match only by chance.
    """
    with closing(Spool[Row]()) as spool:
        with _read_only(site.url) as connection:
            names = _names(connection, site) | dict(site.accounts)
            user_ids = set()
            for place, (row_id, user_id, question, answer) in enumerate(_rows(connection, site)):
                spool.add(_text(user_id), place, (_text(row_id), _text(question), _text(answer)))
                user_ids.add(_text(user_id))
        _refuse_shared_accounts(
            site, {each: names.get(each, each) for each in sorted(user_ids)}, create=create
        )
        for user_id, group in spool.groups():
            rows, name = list(group), names.get(user_id, user_id)
            user = users.named(name)
            if user is None and not (create and users.fold(name)):
                report.skip(SkipReason.NO_ACCOUNT, len(rows))
                tell(f"User {user_id!r}, {len(rows)} rows: no account is named {name!r}")
                continue
            tell(f"User {user_id!r}, {len(rows)} rows: to the {'' if user else 'new '}account {name!r}")
            if not dry_run:
                report.add(_store(site, user_id, rows, user or users.add_user(name, None)))


def _refuse_shared_accounts(site: SourceDatabase, names: dict[str, str], *, create: bool) -> None:
    """Only `--map` may give one account the histories of two of the site's users, in one run or in two."""
    by_account = defaultdict(list)
    for user_id, name in names.items():
        by_account[users.fold(name)].append(user_id)
    clashes = []
    for folded, user_ids in by_account.items():
        name = names[user_ids[0]]
        user = users.named(name)
        if not (user or (create and folded)) or all(user_id in site.accounts for user_id in user_ids):
            continue
        sharing = [_describe(user_id, names[user_id]) for user_id in user_ids]
        if user:
            own = {title_from(_import_name(site, user_id)) for user_id in user_ids}
            earlier = select(Import.file_name).filter_by(user_id=user.id, undone_at=None).distinct()
            earlier = earlier.where(Import.file_name.startswith(_import_name(site, ""), autoescape=True))
            sharing += [
                f"{other!r} (copied earlier)" for other in db.session.scalars(earlier) if other not in own
            ]
        if len(sharing) > 1:
            clashes.append(f"The users {' and '.join(sharing)} would share the account {name!r}.")
    if clashes:
        advice = "Name an account for each of them with --map ID=NAME. Nothing was copied."
        raise UserError(" ".join([*clashes, advice]))


def _describe(user_id: str, name: str) -> str:
    return repr(name) if name == user_id else f"{user_id!r} ({name})"


def _import_name(site: SourceDatabase, user_id: str) -> str:
    return f"{site.table}, user {user_id}"


def _store(site: SourceDatabase, user_id: str, rows: list[Row], user: User) -> ImportReport:
    with jobs.from_command(user, _import_name(site, user_id)) as tracker:
        writer = tracker.writer
        try:
            writer.add(_chat(f"{site.table} {user_id}", rows))
            writer.flush()
        except TooLarge:
            writer.report.skip(SkipReason.TOO_LARGE)
        except ImportAborted as aborted:
            writer.report.fail(user.name, aborted)
    return writer.report


def _chat(source: str, rows: list[Row]) -> ParsedChat:
    messages = []
    for row_id, question, answer in rows:
        # An id alone could be another site's, or one that was used again.
        name = digest(row_id, question)
        messages += [
            Message(name, None, Role.USER, question),
            Message(f"{name} a", None, Role.ASSISTANT, answer),
        ]
    parsed = assemble("table", source, messages)
    parsed.from_log = True
    return parsed


def _rows(connection: Connection, site: SourceDatabase) -> Iterator[Any]:
    names = (site.id_column, site.user_column, site.question_column, site.answer_column)
    source = table(site.table, *map(column, names))
    rows = select(*(source.c[name] for name in names)).order_by(source.c[site.id_column])
    return iter(connection.execute(rows.execution_options(yield_per=500)))


def _names(connection: Connection, site: SourceDatabase) -> dict[str, str]:
    if site.users is None:
        return {}
    name, *columns = site.users
    source = table(name, *map(column, columns))
    rows = connection.execute(select(*(source.c[each] for each in columns)))
    return {_text(user_id): _text(user_name) for user_id, user_name in rows}


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(kind_of(value).encoding or "utf-8", errors="replace")
    return "" if value is None else str(value)


@contextmanager
def _read_only(address: str) -> Iterator[Connection]:
    url = _source_url(address)
    try:
        with create_engine(url, poolclass=NullPool).connect() as connection:
            if url.get_backend_name() == "mysql":
                connection.exec_driver_sql("START TRANSACTION READ ONLY")
            yield connection
    except DBAPIError as error:
        raise UserError(
            f"Cannot read the site's database: {error.orig}. Check the URL, and the table and column names. "
            "Nothing was copied."
        ) from error


def _source_url(address: str) -> URL:
    advice = "Give a URL such as mysql://user:password@host/name or sqlite:///site.db."
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise UserError(f"That is not a database URL. {advice}") from None
    if url.get_backend_name() not in {"sqlite", "mysql", "mariadb"} or not url.database:
        raise UserError(f"That URL names no SQLite, MySQL or MariaDB database. {advice}")
    if url.get_backend_name() == "sqlite":
        file = f"file:{quote(str(Path(url.database).absolute()))}"
        return URL.create("sqlite", database=file, query={"mode": "ro", "uri": "true"})
    return url.set(drivername="mysql+pymysql", query={"charset": "utf8mb4", **url.query})
