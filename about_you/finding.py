"""Finds the statements in questions, and stores them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import ColumnElement, Row, bindparam, insert, select, update

from about_you import sentences, typed_requests
from about_you.cues import CUES
from background import off_loop, off_loop_if
from database import db, in_batches, release_connection, rows_changed, writing
from models import STATEMENT_IS_CHOSEN, Chat, Statement, Topic, Turn, User
from privacy import separate_project
from recall.normalising import fold
from recall.recall_query import is_small_talk

if TYPE_CHECKING:
    from recall.embedding_backlog import Embed
    from recall.postings import Array

#: Its embedding may yet show that a sentence with this score by its words alone is worth keeping.
LEAST_CANDIDATE_SCORE = 0.12
#: In a long message, English with no "I" is nearly always pasted. Chinese leaves it out more freely.
LEAST_IMPERSONAL_SCORE = 0.9
MOST_PER_MESSAGE = 30
JOINED_BYTES, FRAGMENT_BYTES = 300, 20
FEW, BATCH = 5, 200
#: Several times what a batch of turns holds, so that after an import statements are done first.
EMBEDDED_AT_ONCE = 1000

# "I have a dog. His name is Rex."
_GOES_ON = re.compile(
    r"(?:it|its|he|his|she|her|they|their|that|both|so|but|to me)\b|[他她它]|所以|但是?|不过", re.IGNORECASE
)
_FILLER = re.compile(r"^\W*(?:by the way|btw|also|and|oh|fyi|对了|另外|还有)\b|\W+")
_SCOPE = separate_project(Chat.project_id).label("scope")

_INSERT = insert(Statement)
_CHOICES = (
    select(Statement.key, Statement.pinned, Statement.removed, Statement.text, Statement.corrected_at, _SCOPE)
    .join_from(Statement, Turn)
    .join(Chat)
    .where(Statement.user_id == bindparam("user"), Statement.key.in_(bindparam("keys")), STATEMENT_IS_CHOSEN)
    # A correction is as much a part of its turn as the words that it replaced.
    .where(~Turn.forgotten, Chat.binned_at.is_(None))
)
_IS_USER = User.id == bindparam("user")
_RAISE_VERSION = update(User).where(_IS_USER).values(statements_version=User.statements_version + 1)
_VERSION = select(User.statements_version).where(_IS_USER)
_TEXTS = select(Statement.id, Statement.user_id, Statement.text, Statement.embedded)
_TextRow = Row[int, int, str, bool]
_UNEMBEDDED = _TEXTS.filter_by(embedded=False).order_by(Statement.id.desc()).limit(EMBEDDED_AT_ONCE)
_OF_TURN = _TEXTS.filter_by(turn_id=bindparam("turn"))
# The user may have corrected it while it was being embedded.
_STORE_JUDGEMENT = update(Statement).filter_by(id=bindparam("statement"), text=bindparam("judged"))


class FoundStatement(NamedTuple):
    start: int
    text: str
    topic: Topic
    score: float
    #: What the user had done to it, if it comes from an export.
    pinned: bool = False
    removed: bool = False
    corrected_at: datetime | None = None
    #: That of the sentence as it was said, which a corrected text no longer gives.
    key: str | None = None


def key_of(text: str) -> str:
    """The same for a sentence that is said again, whatever its case and punctuation."""
    return hashlib.sha256(_FILLER.sub("", fold(text)).encode()).hexdigest()[:32]


def find(question: str, chat_title: str = "") -> list[FoundStatement]:
    """The likeliest statements in a message. A chat's title shows how it began, perhaps as role play."""
    if sentences.is_role_play(chat_title) and not question.startswith(chat_title[:20]):
        return []
    found: list[FoundStatement] = []
    is_short = len(question.encode()) <= JOINED_BYTES
    judged = _judged_sentences(question)
    for this in _with_fragments_joined(judged, question) if is_short else judged:
        if found and _continues(found[-1], this, question):
            found.append(_joined(found.pop(), this, question))
        elif this.score >= _least_score(this.text, in_short_message=is_short):
            found.append(this)
    return sorted(sorted(found, key=lambda each: -each.score)[:MOST_PER_MESSAGE])


def _judged_sentences(question: str) -> Iterator[FoundStatement]:
    from about_you.classifier import judge

    request = typed_requests.parse(question)
    for start, end in sentences.spoken(question):
        to_forget = request and request.kind == "forget" and start == request.start
        if not (to_forget or sentences.only_asks(text := question[start:end])):
            yield FoundStatement(start, text, *judge(text))


def _with_fragments_joined(judged: Iterable[FoundStatement], question: str) -> list[FoundStatement]:
    """A few words, as in "Passed! Starting on Monday.", mean little without their neighbour."""
    whole: list[FoundStatement] = []
    for this in judged:
        if whole and any(map(_is_fragment, (whole[-1], this))) and _may_join(whole[-1], this, question):
            whole.append(_joined(whole.pop(), this, question))
        else:
            whole.append(this)
    return whole


def _is_fragment(sentence: FoundStatement) -> bool:
    is_brief = len(sentence.text.encode()) <= FRAGMENT_BYTES
    return is_brief and sentence.score < Statement.LEAST_SCORE and not is_small_talk(sentence.text)


def _joined(last: FoundStatement, this: FoundStatement, question: str) -> FoundStatement:
    surer = max(last, this, key=lambda each: each.score)
    return surer._replace(start=last.start, text=question[last.start : this.start + len(this.text)])


def _may_join(last: FoundStatement, this: FoundStatement, question: str) -> bool:
    joined = _joined(last, this, question).text
    are_neighbours = not question[last.start + len(last.text) : this.start].strip()
    return are_neighbours and len(joined.encode()) <= JOINED_BYTES and not re.search("[\n?？]", joined)


def _least_score(sentence: str, *, in_short_message: bool) -> float:
    if in_short_message or CUES["first person"].search(fold(sentence)):
        return LEAST_CANDIDATE_SCORE
    return LEAST_IMPERSONAL_SCORE if sentence.isascii() else Statement.LEAST_SCORE


def _continues(last: FoundStatement, this: FoundStatement, question: str) -> bool:
    """Whether two sentences make one statement."""
    if not _may_join(last, this, question):
        return False
    if last.score >= Statement.LEAST_SCORE and _GOES_ON.match(this.text):
        return True
    weaker, stronger = sorted([last.score, this.score])
    is_whole_message = _joined(last, this, question).text == question.strip()
    least = LEAST_CANDIDATE_SCORE if is_whole_message else Statement.LEAST_SCORE
    return this.topic is last.topic and weaker >= least and stronger >= Statement.LEAST_SCORE


def store(user_id: int, turns: Iterable[tuple[int, datetime, Sequence[FoundStatement]]]) -> None:
    """Add what was found in new turns, each with its id and time. This locks the user's row."""
    rows: list[dict[str, Any]] = [
        {"turn_id": turn_id, "said_at": said_at, **each._asdict(), "key": each.key or key_of(each.text)}
        for turn_id, said_at, found in turns
        for each in found
    ]
    if not rows:
        return
    with writing():
        shared = {"user_id": user_id, "version": next_version(user_id)}
        choices = _earlier_choices(user_id, {row["key"] for row in rows})
        scopes = _scopes_of({row["turn_id"] for row in rows if row["key"] in choices}) if choices else {}
        db.session.connection().execute(
            _INSERT,
            [row | shared | choices.get(row["key"], {}).get(scopes.get(row["turn_id"]), {}) for row in rows],
        )


def _earlier_choices(user_id: int, keys: set[str]) -> dict[str, dict[str | None, dict[str, Any]]]:
    """What the user did to a statement holds when it comes again, as it does with every Regenerate.

    They are by key, and then by separate project, whose words must stay in it.
    """
    choices: dict[str, dict[str | None, dict[str, Any]]] = {}
    for row in map(dict, db.session.execute(_CHOICES, {"user": user_id, "keys": list(keys)}).mappings()):
        choices.setdefault(row["key"], {})[row.pop(_SCOPE.name)] = row
    return choices


def _scopes_of(turn_ids: set[int]) -> dict[int, str | None]:
    return dict(
        db.session.execute(select(Turn.id, _SCOPE).join_from(Turn, Chat).where(Turn.id.in_(turn_ids))).all()
    )


def mark_changed(user_id: int, chats: ColumnElement[bool]) -> None:
    """Have every worker read these chats' statements again, because their scope has changed."""
    # As a subquery of the update, this would have MySQL lock turns after their user.
    ids = db.session.scalars(select(Statement.id).join(Turn).join(Chat).where(chats)).all()
    for some in in_batches(ids, BATCH):
        rows_changed(update(Statement).where(Statement.id.in_(some)).values(version=next_version(user_id)))


def next_version(user_id: int) -> int:
    """The number to stamp changed statements with, so that every worker reads them again."""
    rows_changed(_RAISE_VERSION, {"user": user_id})
    # A user who has just been deleted has no statements left to stamp.
    return db.session.scalar(_VERSION, {"user": user_id}) or 0


def read_older_turns(user_id: int) -> bool:
    """Go through a batch of the turns from before statements were kept. False if none was left."""
    below = db.session.scalar(select(User.statements_unread_below).filter_by(id=user_id))
    if below is None:
        return False
    owned = select(Turn.id).join(Chat).where(Chat.user_id == user_id, ~Chat.private, Turn.id < below)
    ids = db.session.scalars(owned.order_by(Turn.id.desc()).limit(BATCH)).all()
    texts = select(Turn.id, Turn.created_at, Turn.question, Chat.title).join(Chat).where(Turn.id.in_(ids))
    found = list(_found_in(db.session.execute(texts).all()))
    with writing():
        # Turns are locked before their user, as everywhere, and may have been deleted meanwhile.
        alive = set(db.session.scalars(select(Turn.id).where(Turn.id.in_(ids)).with_for_update(read=True)))
        unclaimed = update(User).filter_by(id=user_id, statements_unread_below=below)
        if rows_changed(unclaimed.values(statements_unread_below=ids[-1] if len(ids) == BATCH else None)):
            store(user_id, (each for each in found if each[0] in alive))
    return True


def _found_in(
    rows: Sequence[tuple[int, datetime, str, str]],
) -> Iterator[tuple[int, datetime, list[FoundStatement]]]:
    release_connection()
    for turn_id, said_at, question, title in rows:
        yield turn_id, said_at, off_loop(find, question, title)


def embed_next(embed: "Embed") -> bool:
    """Embed a batch of statements, the newest first, and judge them again. True if more may be waiting."""
    _embed(rows := db.session.execute(_UNEMBEDDED).all(), embed)
    return len(rows) == EMBEDDED_AT_ONCE


def embed_of_turn(turn_id: int, embed: "Embed") -> None:
    # Filtered here, or the database might go through all the statements that an import has left waiting.
    _embed([row for row in db.session.execute(_OF_TURN, {"turn": turn_id}) if not row.embedded], embed)


def _embed(rows: Sequence[_TextRow], embed: "Embed") -> None:
    if not rows:
        return
    release_connection()
    vectors = embed([row.text for row in rows])
    for some in in_batches(zip(rows, vectors, strict=True), BATCH):
        for user_id, judgements in off_loop_if(len(some) > FEW, _judged_by_meaning, some).items():
            with writing():
                stamp = {"embedded": True, "version": next_version(user_id)}
                db.session.connection().execute(_STORE_JUDGEMENT, [each | stamp for each in judgements])


def _judged_by_meaning(embedded: "list[tuple[_TextRow, Array]]") -> dict[int, list[dict[str, Any]]]:
    """By user, the parameters of `_STORE_JUDGEMENT`."""
    from about_you.classifier import judge
    from recall.vectors import quantise

    judged = defaultdict(list)
    for row, vector in embedded:
        values = judge(row.text, vector)._asdict() | {"vector": quantise(vector).tobytes()}
        judged[row.user_id].append(values | {"statement": row.id, "judged": row.text})
    return judged
