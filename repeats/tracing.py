"""Follows what was taken away through the answers that were shown it, and on through those shown them."""

import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import or_, select

import privacy
import recall
from background import off_loop
from database import FRESH, db
from models import UNFINISHED, Chat, Turn, User, Withholding
from repeats import matching, translations
from repeats.causes import Cause, note_reference, turn_reference

TURNS_AT_ONCE = 500
#: An imported answer has no record of what it was shown. It is taken to have seen so many turns before it.
IMPORTED_REACH = 50
#: A chat is stamped when its question is sent, which may be a while before the model is asked.
QUEUE_TIME = timedelta(hours=1)


class Lead(NamedTuple):
    """One text of one cause, which an answer may repeat."""

    cause: str
    text: str


class Shown(NamedTuple):
    """What the model had before it when it wrote an answer."""

    at: datetime
    turn_id: int
    chat_id: str
    turn_ids: Sequence[int]
    note_ids: Sequence[int]
    had_files: bool
    is_imported: bool
    #: For an answer imported from our own export, the `Chat.origin` of each chat that it was quoted.
    chats: Sequence[str]

    @classmethod
    def of(cls, turn_id: int, chat_id: str, created_at: datetime, given: Mapping[str, Any] | None) -> "Shown":
        given = given or {}
        quoted = (quote[0] for quote in given.get("quotes", ()))
        return cls(
            datetime.fromisoformat(given["at"]) if "at" in given else created_at,
            turn_id,
            chat_id,
            # Arrays, because a long history's worth of these is held at once.
            array("i", [*given.get("window", ()), *quoted, *given.get("before_continuing", ())]),
            array("i", given.get("notes", ())),
            bool(given.get("files")),
            "at" not in given,
            given.get("chats", ()),
        )


class Trace:
    def __init__(self, user: User, causes: Collection[Cause]) -> None:
        self.user = user
        self.causes = {cause.name: cause for cause in causes}
        #: What a model could have learnt from a turn or a note and, by cause, from anything in a chat.
        self._leads: dict[str, set[Lead]] = defaultdict(set)
        self._chat_leads: dict[str, dict[str, set[Lead]]] = defaultdict(lambda: defaultdict(set))
        for cause in causes:
            for reference, text in cause.sources.items():
                self._leads[reference].add(Lead(cause.name, text))
                self._chat_leads[cause.chat_id or ""][cause.name].add(Lead(cause.name, text))
        self._sources = set(self._leads)
        self._examined: set[int] = set()
        self._imported_since_lead: Counter[str] = Counter()
        self._originals: dict[Lead, matching.Original] = {}
        self._stated: dict[str, set[str]] = {}
        self._chat_ids: dict[str, str] = {}
        self._overruled: set[tuple[int, str]] = set()
        self._read_earlier_findings()

    def is_source(self, turn_id: int, cause: str) -> bool:
        return turn_reference(turn_id) in self.causes[cause].sources

    def advance(self) -> Iterator[tuple[Shown, set[str]]]:
        """Each finished answer that repeats something, with its causes. Another call sees only newer ones."""
        answers = sorted(self._unexamined(), key=lambda shown: (shown.at, shown.turn_id))
        suspected = self._suspected() if any(shown.is_imported for shown in answers) else {}
        for shown in answers:
            if causes := self.examine(shown, suspected.get(shown.turn_id, ()) if shown.is_imported else ()):
                yield shown, causes

    def examine(self, shown: Shown, suspected: Collection[Lead] = ()) -> set[str]:
        """The causes that this answer repeats."""
        certain = self._leads_for(shown)
        leads = {
            lead: lead in certain
            for lead in (*suspected, *certain)
            if not self.is_source(shown.turn_id, lead.cause)
            and (shown.turn_id, lead.cause) not in self._overruled
        }
        if not leads or (turn := db.session.get(Turn, shown.turn_id)) is None:
            return set()
        answer = off_loop(matching.sentences, turn.answer)
        known = off_loop(matching.terms_stated_in, [turn.question])
        # What else it was shown is read only for the few answers that seem to repeat something.
        if leads := self._repeated(leads, answer, known):
            leads = self._repeated(leads, answer, known | self._known_to(turn, shown))
        for lead in leads:
            self._leads[turn_reference(turn.id)].add(lead)
            self._chat_leads[turn.chat_id][lead.cause].add(lead)
            self._imported_since_lead[turn.chat_id] = 0
        return {lead.cause for lead in leads}

    def _read_earlier_findings(self) -> None:
        rows = select(Withholding.turn_id, Withholding.cause, Withholding.overruled).join(Turn).join(Chat)
        own = rows.where(Chat.user_id == self.user.id, Withholding.cause.in_(self.causes))
        for turn_id, name, overruled in db.session.execute(own.where(Withholding.pending.is_(None))):
            if overruled:
                self._overruled.add((turn_id, name))
            else:
                texts = self.causes[name].sources.values()
                self._leads[turn_reference(turn_id)].update(Lead(name, text) for text in texts)

    def _unexamined(self) -> Iterator[Shown]:
        since = min(datetime.fromisoformat(cause.since) for cause in self.causes.values())
        active = (
            select(Turn.id)
            .join(Chat)
            .where(Chat.user_id == self.user.id, Chat.active_at >= since - QUEUE_TIME)
        )
        ids = iter(sorted(set(db.session.scalars(active)) - self._examined))
        # Retry and Continue answer an older turn at a later time.
        is_later = or_(Turn.created_at >= since, Turn.given["at"].as_string() >= since.isoformat())
        columns = select(Turn.id, Turn.chat_id, Turn.created_at, Turn.given, Turn.status)
        while some := list(islice(ids, TURNS_AT_ONCE)):
            self._examined.update(some)
            for turn_id, chat_id, created_at, given, status in db.session.execute(
                columns.where(Turn.id.in_(some), is_later)
            ).all():
                if status in UNFINISHED:
                    self._examined.remove(turn_id)
                else:
                    yield Shown.of(turn_id, chat_id, created_at, given)
            # The worker's other requests get their turn.
            time.sleep(0.001)

    def _suspected(self) -> dict[int, set[Lead]]:
        """Other apps have memories too, so an answer in any imported chat may repeat a turn or a note."""
        suspected = defaultdict(set)
        for cause in self.causes.values():
            for reference, (said, _answer) in cause.texts.items():
                for turn_id in recall.answers_like(self.user, said):
                    suspected[turn_id].add(Lead(cause.name, reference))
        return suspected

    def _leads_for(self, shown: Shown) -> set[Lead]:
        references = [*map(turn_reference, shown.turn_ids), *map(note_reference, shown.note_ids)]
        leads = {lead for reference in references for lead in self._leads.get(reference, ())}
        chat_ids = [self._chat_id(origin) for origin in shown.chats]
        self._imported_since_lead[shown.chat_id] += shown.is_imported
        if shown.had_files or (
            shown.is_imported and self._imported_since_lead[shown.chat_id] <= IMPORTED_REACH
        ):
            chat_ids.append(shown.chat_id)
        for chat_id in chat_ids:
            for cause, of_cause in self._chat_leads[chat_id].items():
                if not self.is_source(shown.turn_id, cause):
                    leads |= of_cause
        return leads

    def _chat_id(self, origin: str) -> str:
        if not self._chat_ids:
            chats = db.session.execute(select(Chat.origin, Chat.id).filter_by(user_id=self.user.id))
            self._chat_ids = dict(chats.all())
        return self._chat_ids.get(origin, origin)

    def _repeated(
        self, leads: dict[Lead, bool], answer: list[matching.Sentence], known: set[str]
    ) -> dict[Lead, bool]:
        """`leads` says of each whether the model is known to have been shown it."""

        def is_repeated(lead: Lead, was_shown: bool) -> bool:
            if lead not in self._originals:
                if (texts := self.causes[lead.cause].text(lead.text)) is None:
                    # With nothing left to compare, withholding is the safe choice.
                    return True
                self._originals[lead] = off_loop(matching.Original, *texts)
            original = self._originals[lead]
            return off_loop(original.is_repeated_in, answer, known, was_shown=was_shown) or (
                was_shown and translations.is_translated_in(original, answer)
            )

        return {lead: was_shown for lead, was_shown in leads.items() if is_repeated(lead, was_shown)}

    def _known_to(self, turn: Turn, shown: Shown) -> set[str]:
        """The terms of everything else that the model was shown, and may still be."""
        ids = list(shown.turn_ids)
        if shown.is_imported:
            ids = [earlier.id for earlier in islice(turn.chat.lineage(turn.parent_id), IMPORTED_REACH)]
        texts = {f"instructions {turn.chat_id}": f"{self.user.instructions}\n{turn.chat.instructions}"}
        for note in privacy.notes_in_force(self.user):
            if note.id in shown.note_ids and note_reference(note.id) not in self._sources:
                texts[note_reference(note.id)] = note.text
        in_force = (
            select(Turn).join(Chat).where(Turn.id.in_(ids), privacy.TURN_IN_FORCE, Chat.binned_at.is_(None))
        )
        for other in db.session.scalars(in_force, execution_options=FRESH):
            if (reference := turn_reference(other.id)) not in self._sources:
                texts[reference] = other.question
                if not (other.withheld or self._leads.get(reference)):
                    texts[f"answer {other.id}"] = other.answer
        for reference in texts.keys() - self._stated.keys():
            self._stated[reference] = off_loop(matching.terms_stated_in, [texts[reference]])
        return set().union(*(self._stated[reference] for reference in texts))
