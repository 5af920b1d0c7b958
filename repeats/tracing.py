"""Follows what was taken away through the answers that were shown it, and on through those shown them."""

import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, func, or_, select
from sqlalchemy.orm import aliased

import privacy
import recall
from database import by_index, db, in_batches
from models import UNFINISHED, Chat, Statement, Turn, User, Withholding, follow_parents
from parts import from_json
from recall.indexed_turns import PassageKind
from repeats import step_texts
from repeats.comparing import CandidateText, Comparer
from repeats.removed_items import RemovedItem, Texts, note_reference, statement_reference, turn_reference

TURNS_AT_ONCE, TEXTS_AT_ONCE = 500, 50
#: Retry, Continue and the queue answer a turn after newer ones exist, but only near the end of its chat.
ANSWERED_LATE = 20
#: An imported answer has no record of what it was shown. It is taken to have seen so many turns before it.
IMPORTED_REACH = 50
#: So many questions of "Earlier in this chat" are read for another source of what an answer seems to repeat.
EARLIER_REACH = 50
#: A chat is stamped when its question is sent, which may be a while before the model is asked.
QUEUE_TIME = timedelta(hours=1)

_STATEMENTS = (
    select(Statement.id, Statement.text)
    .join(Turn)
    .join(Chat)
    .where(Statement.id.in_(bindparam("ids")), privacy.STATEMENT_IN_FORCE)
)
_TURNS = (
    select(Turn.id, Turn.question, Turn.answer, Turn.withheld)
    .add_columns(Turn.given["at"].as_string().label("answered_at"))
    .join(Chat)
    .where(Turn.id.in_(bindparam("ids")), privacy.TURN_IN_FORCE, Chat.binned_at.is_(None))
)
_PARENTS = by_index(
    select(Turn.id, Turn.parent_id)
    .where(Turn.chat_id == bindparam("chat"), Turn.id <= bindparam("last"))
    .order_by(Turn.id.desc())
    .limit(bindparam("count")),
    Turn,
    "ix_turns_chat_id_id_parent_id",
)


class GivenContext(NamedTuple):
    """What the model had before it when it wrote an answer."""

    at: datetime
    turn_id: int
    chat_id: str
    turn_ids: Sequence[int]
    #: The first and last id of each run of turns in "Earlier in this chat".
    earlier_runs: Sequence[tuple[int, int]]
    note_ids: Sequence[int]
    statement_ids: Sequence[int]
    had_files: bool
    is_imported: bool
    #: For an answer imported from our own export, the `Chat.origin` of each chat that it was quoted.
    chats: Sequence[str]

    @classmethod
    def of(
        cls, turn_id: int, chat_id: str, created_at: datetime, given: Mapping[str, Any] | None
    ) -> "GivenContext":
        given = given or {}
        quoted = [*(quote[0] for quote in given.get("quotes", ())), *given.get("titles", ())]
        quoted += given.get("looked_up", ())
        runs = [*given.get("earlier", {}).get("runs", ()), *given.get("earlier_before_continuing", ())]
        return cls(
            datetime.fromisoformat(given["at"]) if "at" in given else created_at,
            turn_id,
            chat_id,
            # Arrays, because a long history's worth of these is held at once.
            array("i", [*given.get("window", ()), *quoted, *given.get("before_continuing", ())]),
            [(first, last) for first, last in runs],
            array("i", given.get("notes", ())),
            array("i", [*given.get("statements", ()), *given.get("statements_before_continuing", ())]),
            bool(given.get("files")),
            "at" not in given,
            given.get("chats", ()),
        )

    def had_earlier(self, turn_id: int) -> bool:
        """For a turn of its own chat. One on another branch may pass too, which errs on the safe side."""
        return any(first <= turn_id <= last for first, last in self.earlier_runs)


class Answers(NamedTuple):
    """All those in some chats, and some others."""

    chat_ids: Container[str]
    turn_ids: Container[int]

    def include(self, chat_id: str, turn_id: int) -> bool:
        return chat_id in self.chat_ids or turn_id in self.turn_ids


class RepeatTracer:
    def __init__(self, user: User, causes: Collection[RemovedItem], only: Answers | None = None) -> None:
        self.user = user
        self._only = only
        self.causes = {cause.name: cause for cause in causes}
        #: What a model could have learnt from a turn or a note and, by cause, from anything in a chat.
        self._candidates: dict[str, set[CandidateText]] = defaultdict(set)
        self._chat_candidates: dict[str, dict[str, set[CandidateText]]] = defaultdict(
            lambda: defaultdict(set)
        )
        #: By chat and by cause, the turns that have candidates.
        self._turns_with_candidates: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for cause in causes:
            self._turns_with_candidates[cause.chat_id or ""][cause.name].update(cause.turn_ids)
            for reference, text in cause.sources.items():
                self._candidates[reference].add(CandidateText(cause.name, text))
                self._chat_candidates[cause.chat_id or ""][cause.name].add(CandidateText(cause.name, text))
        self._sources = set(self._candidates)
        self._examined: set[int] = set()
        #: By chat, how many imported answers have been examined.
        self._imported: Counter[str] = Counter()
        #: By chat and by cause, that count at the last turn that had a candidate.
        self._imported_at_candidate: dict[str, Counter[str]] = defaultdict(Counter)
        self._comparer = Comparer(self.causes)
        self._chat_ids: dict[str, str] = {}
        self._overruled: set[tuple[int, str]] = set()
        self._read_earlier_findings()

    def is_source(self, turn_id: int, cause: str) -> bool:
        """Whether the turn is itself taken away."""
        reference = turn_reference(turn_id)
        return self.causes[cause].sources.get(reference) == reference

    def _is_version_of_source(self, turn_id: int, cause: str) -> bool:
        """Its answer may well be like the source's, and can have seen that only by way of memory."""
        return turn_reference(turn_id) in self.causes[cause].sources

    def advance(self) -> Iterator[tuple[GivenContext, set[str]]]:
        """Each finished answer that repeats something, with its causes. Another call sees only newer ones."""
        answers = sorted(self._unexamined(), key=lambda shown: (shown.at, shown.turn_id))
        suspected = self._suspected() if any(shown.is_imported for shown in answers) else {}
        texts: dict[int, tuple[str, str]] = {}
        for place, shown in enumerate(answers):
            if candidates := self._leads_for(
                shown, suspected.get(shown.turn_id, ()) if shown.is_imported else ()
            ):
                if shown.turn_id not in texts:
                    texts = _texts_of([each.turn_id for each in answers[place : place + TEXTS_AT_ONCE]])
                    # The worker's other requests get their turn.
                    time.sleep(0.001)
                if causes := self._judge(shown, candidates, *texts[shown.turn_id]):
                    yield shown, causes
            self._imported[shown.chat_id] += shown.is_imported
            for candidate in self._candidates.get(turn_reference(shown.turn_id), ()):
                self._imported_at_candidate[shown.chat_id][candidate.cause] = self._imported[shown.chat_id]

    def examine(self, turn: Turn) -> set[str]:
        """The causes that this one answer repeats, in its text or its steps."""
        return self.examine_text(turn, _all_written(turn.answer, turn.stored_parts))

    def examine_text(self, turn: Turn, text: str) -> set[str]:
        """The causes that some of this answer repeats."""
        shown = GivenContext.of(turn.id, turn.chat_id, turn.created_at, turn.given)
        return self._judge(shown, self._leads_for(shown, ()), turn.question, text)

    def _judge(
        self, shown: GivenContext, candidates: dict[CandidateText, bool], question: str, answer: str
    ) -> set[str]:
        candidates = self._comparer.repeated(candidates, question, answer)
        # What else it was shown is read only for the few answers that seem to repeat something.
        if candidates and (turn := db.session.get(Turn, shown.turn_id)):
            candidates = self._comparer.repeated(candidates, question, answer, self._other_texts(turn, shown))
        for candidate in candidates:
            self._candidates[turn_reference(shown.turn_id)].add(candidate)
            self._chat_candidates[shown.chat_id][candidate.cause].add(candidate)
            self._turns_with_candidates[shown.chat_id][candidate.cause].add(shown.turn_id)
        return {candidate.cause for candidate in candidates}

    def _read_earlier_findings(self) -> None:
        rows = (
            select(Withholding.turn_id, Turn.chat_id, Withholding.cause, Withholding.overruled)
            .select_from(Withholding)
            .join(Turn)
            .join(Chat)
        )
        own = rows.where(privacy.owned_by(self.user.id), Withholding.cause.in_(self.causes))
        for turn_id, chat_id, name, overruled in db.session.execute(own.where(Withholding.pending.is_(None))):
            if overruled:
                self._overruled.add((turn_id, name))
            else:
                texts = self.causes[name].sources.values()
                self._candidates[turn_reference(turn_id)].update(CandidateText(name, text) for text in texts)
                self._turns_with_candidates[chat_id][name].add(turn_id)

    def _unexamined(self) -> Iterator[GivenContext]:
        since = min(datetime.fromisoformat(cause.since) for cause in self.causes.values())
        active = (
            select(Turn.chat_id, Turn.id)
            .join(Chat)
            .where(Chat.user_id == self.user.id, Chat.active_at >= since - QUEUE_TIME)
        )
        if first_id := min(cause.first_turn_id for cause in self.causes.values()):
            older = aliased(Turn)
            before = (
                select(older.id)
                .where(older.chat_id == Chat.id, older.id < first_id)
                .order_by(older.id.desc())
            )
            start = before.offset(ANSWERED_LATE).limit(1).correlate(Chat).scalar_subquery()
            active = active.where(Turn.id >= func.coalesce(start, 0))
        found = db.session.execute(active)
        wanted = {turn for chat, turn in found if self._only is None or self._only.include(chat, turn)}
        is_later = or_(Turn.created_at >= since, Turn.given["at"].as_string() >= since.isoformat())
        columns = select(Turn.id, Turn.chat_id, Turn.created_at, Turn.given, Turn.status)
        for some in in_batches(sorted(wanted - self._examined), TURNS_AT_ONCE):
            self._examined.update(some)
            for turn_id, chat_id, created_at, given, status in db.session.execute(
                columns.where(Turn.id.in_(some), is_later)
            ).all():
                if status in UNFINISHED:
                    self._examined.remove(turn_id)
                else:
                    yield GivenContext.of(turn_id, chat_id, created_at, given)
            time.sleep(0.001)

    def _suspected(self) -> dict[int, set[CandidateText]]:
        """Other apps have memories too, so an answer in any imported chat may repeat a turn or a note."""
        suspected = defaultdict(set)
        for cause in self.causes.values():
            for reference, (said, _answer) in cause.texts.items():
                for turn_id in recall.turns_like(self.user, said, PassageKind.ANSWER):
                    suspected[turn_id].add(CandidateText(cause.name, reference))
                time.sleep(0.001)
        return suspected

    def _leads_for(
        self, shown: GivenContext, suspected: Collection[CandidateText]
    ) -> dict[CandidateText, bool]:
        """What to look for in an answer, each with whether its model is known to have been shown that."""
        references = [
            *map(turn_reference, shown.turn_ids),
            *map(turn_reference, self._earlier_with_candidates(shown)),
            *map(note_reference, shown.note_ids),
            *map(statement_reference, shown.statement_ids),
        ]
        candidates = {
            candidate for reference in references for candidate in self._candidates.get(reference, ())
        }
        chat_ids = {self._chat_id(origin) for origin in shown.chats}
        for chat_id in chat_ids - {shown.chat_id}:
            candidates.update(*self._chat_candidates[chat_id].values())
        had_whole_chat = shown.had_files or shown.chat_id in chat_ids
        if had_whole_chat or shown.is_imported:
            for cause, of_cause in self._chat_candidates[shown.chat_id].items():
                is_reached = had_whole_chat or self._is_within_imported_reach(shown.chat_id, cause)
                if is_reached and not self._is_version_of_source(shown.turn_id, cause):
                    candidates |= of_cause
        alike = (each for each in suspected if not self._is_version_of_source(shown.turn_id, each.cause))
        return {
            candidate: candidate in candidates
            for candidate in (*alike, *candidates)
            if not self.is_source(shown.turn_id, candidate.cause)
            and (shown.turn_id, candidate.cause) not in self._overruled
        }

    def _is_within_imported_reach(self, chat_id: str, cause: str) -> bool:
        """Each cause has its own reach, or a repeat of any would keep them all alive to the chat's end."""
        return self._imported[chat_id] - self._imported_at_candidate[chat_id][cause] < IMPORTED_REACH

    def _earlier_with_candidates(self, shown: GivenContext) -> Iterator[int]:
        if shown.earlier_runs:
            for cause, turn_ids in self._turns_with_candidates[shown.chat_id].items():
                if not self._is_version_of_source(shown.turn_id, cause):
                    yield from filter(shown.had_earlier, turn_ids)

    def _chat_id(self, origin: str) -> str:
        if not self._chat_ids:
            chats = db.session.execute(select(Chat.origin, Chat.id).filter_by(user_id=self.user.id))
            self._chat_ids = dict(chats.all())
        return self._chat_ids.get(origin, origin)

    def _other_texts(self, turn: Turn, shown: GivenContext) -> dict[str, Texts]:
        """By reference, everything else that the model was shown, and may still be."""
        ids = list(shown.turn_ids)
        if shown.is_imported:
            ids = [earlier.id for earlier in islice(_ancestors(turn), IMPORTED_REACH)]
        scope = privacy.scope_of(turn.chat)
        texts = {f"instructions {turn.chat_id}": ("\n".join(privacy.instructions_for(turn.chat)), "")}
        for note in privacy.notes_in_force(self.user, scope) if shown.note_ids else ():
            if note.id in shown.note_ids and note_reference(note.id) not in self._sources:
                texts[note_reference(note.id)] = note.text, ""
        stated = {"ids": list(shown.statement_ids)}
        for statement_id, text in db.session.execute(scope.narrow(_STATEMENTS), stated):
            if statement_reference(statement_id) not in self._sources:
                texts[statement_reference(statement_id)] = text, ""
        for other in db.session.execute(scope.narrow(_TURNS), {"ids": ids}):
            if (reference := turn_reference(other.id)) not in self._sources:
                texts[reference] = other.question, ""
                # One that has been continued since holds more than the model was shown.
                has_grown = other.answered_at and datetime.fromisoformat(other.answered_at) > shown.at
                if not (has_grown or other.withheld or self._candidates.get(reference)):
                    texts[f"answer {other.id}"] = "", other.answer
        return self._earlier_questions(shown) | texts

    def _earlier_questions(self, shown: GivenContext) -> dict[str, Texts]:
        """The nearest of them. Their answers may have been cut or left out, so they account for nothing."""
        if not shown.earlier_runs:
            return {}
        nearest = (
            select(Turn.id, Turn.question)
            .filter_by(chat_id=shown.chat_id, on_branch=True)
            .where(Turn.id <= max(last for _, last in shown.earlier_runs), privacy.TURN_IN_FORCE)
            .order_by(Turn.id.desc())
        )
        return {
            turn_reference(turn_id): (question, "")
            for turn_id, question in db.session.execute(nearest.limit(EARLIER_REACH))
            if shown.had_earlier(turn_id) and turn_reference(turn_id) not in self._sources
        }


def _ancestors(turn: Turn) -> Iterator[Row[Any]]:
    """`Chat.lineage` without the texts."""

    def read(last_id: int, count: int) -> Sequence[Any]:
        return db.session.execute(_PARENTS, {"chat": turn.chat_id, "last": last_id, "count": count}).all()

    return follow_parents(turn.parent_id, read, batch=IMPORTED_REACH, largest_batch=TURNS_AT_ONCE)


def _texts_of(turn_ids: list[int]) -> dict[int, tuple[str, str]]:
    """Each question and answer, which are empty for a turn that has been deleted meanwhile."""
    texts = select(Turn.id, Turn.question, Turn.answer, Turn.stored_parts).where(Turn.id.in_(turn_ids))
    return dict.fromkeys(turn_ids, ("", "")) | {
        turn_id: (question, _all_written(answer, parts))
        for turn_id, question, answer, parts in db.session.execute(texts)
    }


def _all_written(answer: str, stored_parts: list[dict[str, Any]] | None) -> str:
    return f"{answer}\n{step_texts.written_in(from_json(stored_parts, ''))}" if stored_parts else answer
