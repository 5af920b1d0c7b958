"""Finds a model's quotation among the user's own sentences, and keeps those sentences.

What is kept is cut from the user's message, in whole sentences, and never taken from the quotation. So a
model can neither add a word nor leave out a "not".
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from sqlalchemy import select

import privacy
from about_you import editing, finding, sentences, typed_requests
from background import off_loop
from database import FRESH, db, writing
from models import Chat, Statement, Turn, User
from recall.normalising import fold
from recall.tokenising import UNSPACED, WORD

TURNS_SEARCHED = 200
#: A shorter quotation must be a whole sentence, since it would be found in many by chance.
FEWEST_WORDS = 3
#: An export carries no more than 100.
MOST_PER_TURN = 2 * finding.MOST_PER_MESSAGE

_WORD = re.compile(f"{WORD.pattern}|[{UNSPACED}]")
_INTRODUCES = re.compile(r"[:：][^\S\n]*\n")
_TAKES_IT_BACK = re.compile(
    r"\W*(?:(?:i['’]?m |i was )?(?:just |only )?(?:kidding|joking)|jk\b|not(?: really| true)?\W*$"
    r"|scratch that|(?:that|this|which)(?:['’]s| is| was) (?:a lie|a joke|false|wrong|not true)"
    r"|我?是?(?:开玩笑|骗你|逗你)|才怪|假的)",
    re.IGNORECASE,
)


class KeepOutcome(Enum):
    KEPT = auto()
    ALREADY_A_NOTE = auto()
    NOT_THE_USERS_WORDS = auto()
    REMOVED_BY_THE_USER = auto()
    TOO_MUCH = auto()


class KeepResult(NamedTuple):
    outcome: KeepOutcome
    statement_ids: tuple[int, ...] = ()


def keep(turn: Turn, quotation: str) -> KeepResult:
    """Pin the sentences that hold the quotation, from this turn's question or the nearest one before it."""
    opening = turn.chat.opening
    for source in filter(privacy.may_be_given, islice(turn.chat.lineage(turn.id), TURNS_SEARCHED)):
        if not source.copied and (spans := off_loop(spoken_spans, quotation, source.question, opening)):
            return _keep(source, spans)
    return KeepResult(KeepOutcome.NOT_THE_USERS_WORDS)


def spoken_spans(quotation: str, message: str, chat_title: str = "") -> list[sentences.Span]:
    """The sentences over which the quotation runs, if the user states them in their own voice."""
    wanted = _words(quotation)
    if not wanted or wanted not in _words(message[: sentences.MOST_CHARACTERS]):
        return []
    if sentences.is_role_play(chat_title) and not message.startswith(chat_title[:20]):
        return []
    for run in _stated_runs(message):
        words = [_words(message[start:end]) for start, end in run]
        if (first := "".join(words).find(wanted)) < 0:
            continue
        spans, place = [], 0
        for span, own in zip(run, words, strict=True):
            if place < first + len(wanted) and first < place + len(own):
                spans.append(span)
            place += len(own)
        if wanted in words or wanted.count("[") >= FEWEST_WORDS:
            return spans
    return []


def _words(text: str) -> str:
    """Without case or punctuation, and bracketed so that a search matches only whole words."""
    return "".join(f"[{word}]" for word in _WORD.findall(fold(text)))


def _stated_runs(message: str) -> Iterator[list[sentences.Span]]:
    """Runs of neighbouring sentences, but for those that only ask, ask to forget or are taken back."""
    request = typed_requests.parse(message)
    run: list[sentences.Span] = []
    for start, end in _whole_sentences(message):
        to_forget = request and request.kind == "forget" and start <= request.start < end
        if to_forget or sentences.only_asks(message[start:end]) or _TAKES_IT_BACK.match(message, end):
            continue
        if run and message[run[-1][1] : start].strip():
            yield run
            run = []
        run.append((start, end))
    yield run


def _whole_sentences(message: str) -> list[sentences.Span]:
    """A sentence goes on over a line break, and a list stays with the line that introduces it."""
    whole: list[sentences.Span] = []
    for start, end in sentences.spoken(message):
        first, last = whole[-1] if whole else (start, start)
        before, gap = message[first:last], message[last:start]
        goes_on = gap.count("\n") < 2 and (
            not before.endswith(sentences.FULL_STOPS) or _INTRODUCES.search(before)
        )
        if whole and not gap.strip() and (goes_on or before.endswith((":", "："))):
            whole[-1] = first, end
        else:
            whole.append((start, end))
    return whole


def _keep(source: Turn, spans: list[sentences.Span]) -> KeepResult:
    start, end = spans[0][0], spans[-1][1]
    if len(source.question[start:end].encode()) > editing.MOST_BYTES:
        return KeepResult(KeepOutcome.TOO_MUCH)
    chat_id, user_id, source_id = source.chat_id, source.chat.user_id, source.id
    with writing():
        chat = Chat.lock(chat_id)
        current = db.session.get(Turn, source_id, populate_existing=True)
        if not (chat and current and privacy.may_be_given(current) and (user := User.lock(user_id))):
            return KeepResult(KeepOutcome.NOT_THE_USERS_WORDS)
        if outcome := _as_note(user, source, start, end):
            return KeepResult(outcome)
        return _pin(source, spans)


def _as_note(user: User, source: Turn, start: int, end: int) -> KeepOutcome | None:
    """What has become of these words already, by "Remember that…" or on the Memory page."""
    record, request = source.memory_request or {}, typed_requests.parse(source.question)
    said = _words(source.question[start:end])
    notes = [_words(note.text) for note in privacy.notes_in_force(user, privacy.scope_of(source.chat))]
    if request and request.kind == "remember" and request.start < end and start < request.end:
        if _words(request.text) in notes:
            return KeepOutcome.ALREADY_A_NOTE
        if record.get("saved") or record.get("undone"):
            return KeepOutcome.REMOVED_BY_THE_USER
    return KeepOutcome.ALREADY_A_NOTE if said in notes else None


def _pin(source: Turn, spans: list[sentences.Span]) -> KeepResult:
    """A sentence that is already a statement, or part of one, gets no second."""
    from about_you.classifier import judge

    of_turn = select(Statement).filter_by(turn_id=source.id).order_by(Statement.start)
    stored = db.session.scalars(of_turn, execution_options=FRESH).all()
    keys, new = set(), []
    for start, end in spans:
        text = source.question[start:end]
        known = next((each for each in stored if _holds(each, start, text)), None)
        keys.add(known.key if known else finding.key_of(text))
        if not known:
            new.append(finding.FoundStatement(start, text, *judge(text)))
    if new and len(stored) + len(new) > MOST_PER_TURN:
        return KeepResult(KeepOutcome.TOO_MUCH)
    finding.store(source.chat.user_id, [(source.id, source.created_at, new)])
    statements = db.session.scalars(of_turn.where(Statement.key.in_(keys)), execution_options=FRESH).all()
    if any(statement.removed for statement in statements):
        return KeepResult(KeepOutcome.REMOVED_BY_THE_USER)
    for statement in statements:
        editing.set_pinned(statement, True)
    return KeepResult(KeepOutcome.KEPT, tuple(statement.id for statement in statements))


def _holds(statement: Statement, start: int, sentence: str) -> bool:
    """A corrected statement no longer has the sentence's text."""
    return sentence in statement.text or (statement.corrected_at is not None and statement.start == start)
