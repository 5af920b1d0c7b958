"""What a model has had before it when it makes a call: the user's words, outside text, and memory."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import Row, Text, cast, exists, select

import privacy
from database import db
from leaks.matching import MemoryText, Sensitivity
from mcp_servers.stored import switched_on_in
from models import Attachment, Statement, Turn, follow_parents
from parts import Part, ToolResult, from_json, text_of, thoughts_of
from recall.quotes import Reference
from tools.base import Caller, ToolFault
from tools.memory_tool import references_in

#: So many of a chat's turns are read. A longer chat is taken to hold outside text.
MOST_TURNS = 200
TURNS_OF_RESULTS = 10
MEMORY_TOOLS = {"search_memory", "read_chat", "remember"}
NEVER_RAN = {
    ToolFault.DENIED,
    ToolFault.NOT_RUN,
    ToolFault.LIMIT,
    ToolFault.BAD_ARGUMENTS,
    ToolFault.UNKNOWN_TOOL,
}

_SENSITIVITY = {"question": Sensitivity.MEDIUM, "document": Sensitivity.MEDIUM, "answer": Sensitivity.LOW}


class SeenByModel:
    def __init__(self, caller: Caller, parts: Sequence[Part]) -> None:
        self._caller, self._parts = caller, parts
        newest_first = follow_parents(caller.turn_id, self._read_turns, batch=50, largest_batch=MOST_TURNS)
        self._turns = {turn.id: turn for turn in islice(newest_first, MOST_TURNS)}
        #: By turn, what the model has written. This answer's reasoning goes back to it too.
        self.answers = {turn.id: turn.answer for turn in self._turns.values()}
        if caller.turn_id in self._turns:
            self.answers[caller.turn_id] = f"{text_of(parts)}\n{thoughts_of(parts)}"
        typed = (turn for turn in self._turns.values() if turn.asked_here and not turn.forgotten)
        self.typed_text = "\n".join(turn.question for turn in typed)

    def latest_results(self) -> str:
        """Where an id or an address may come from. An error may only repeat what the model wrote."""
        parts = [*self._parts, *self._steps_of(islice(self._turns, 1, TURNS_OF_RESULTS))]
        return "\n".join(part.text for part in parts if isinstance(part, ToolResult) and not part.is_error)

    def has_outside_text(self) -> bool:
        """Whether it has read a page, a tool's result or a file, or an answer that was written from one."""
        if _has_outside_result(self._parts) or len(self._turns) == MOST_TURNS:
            return True
        if not all(turn.asked_here for turn in self._turns.values()) or self._has_unseen_tools():
            return True
        if any("project_files" in self._given(turn_id) for turn_id in self._turns):
            return True
        if db.session.scalar(
            select(exists().where(Attachment.turn_id.in_(self._turns), ~Attachment.generated))
        ):
            return True
        parts = [*self._parts, *self._steps_of(self._turns.keys() - {self._caller.turn_id})]
        quoted = [
            *references_in(parts),
            *(each for turn_id in self._turns for each in self._recalled(turn_id)),
        ]
        return (
            _has_outside_result(parts)
            or any(each.source == "document" for each in quoted)
            or _has_outside_result(
                self._steps_of({each.turn_id for each in quoted if each.source == "answer"})
            )
        )

    def memory_given_now(self) -> list[MemoryText]:
        user, chat, turn_id = self._caller.user, self._caller.chat, self._caller.turn_id
        scope = self._caller.scope
        # With memory off too, since an answer from before it was turned off may repeat one.
        notes = [] if chat and chat.private else [note.text for note in privacy.notes_in_scope(user, scope)]
        instructions = privacy.instructions_for(chat) if chat else [scope.instructions(user)]
        return [
            *(MemoryText(note, Sensitivity.HIGHEST) for note in notes),
            *map(MemoryText, filter(None, instructions)),
            *self._statements(turn_id),
            *self._quotes([*self._recalled(turn_id), *references_in(self._parts)]),
        ]

    def memory_behind(self, turn_id: int) -> list[MemoryText]:
        """What that turn was given, as far as its answer repeats it."""
        is_current = turn_id == self._caller.turn_id
        parts = self._parts if is_current else self._steps_of([turn_id])
        quoted = [*self._recalled(turn_id), *references_in(parts)]
        # Of what only an earlier request for the same answer was quoted, just the turn is on record.
        dropped = set(self._given(turn_id).get("before_continuing", ())) - {each.turn_id for each in quoted}
        quoted += [
            Reference(each, source, None, 0, sys.maxsize)
            for each in dropped
            for source in ("question", "answer")
        ]
        memory = [*self._statements(turn_id), *self._quotes(quoted)]
        return [each._replace(repeated_in=self.answers[turn_id]) for each in memory]

    def _has_unseen_tools(self) -> bool:
        """A description that no admin has read may hold instructions, like any page."""
        chat = self._caller.chat
        return bool(chat and any(server.has_unseen_tools for server in switched_on_in(chat)))

    def _statements(self, turn_id: int | None) -> list[MemoryText]:
        given = self._given(turn_id)
        ids = [*given.get("statements", ()), *given.get("statements_before_continuing", ())]
        rows = db.session.execute(select(Statement.text, Statement.topic).where(Statement.id.in_(ids)))
        return [MemoryText(text, Sensitivity.of(topic)) for text, topic in rows]

    def _quotes(self, references: Iterable[Reference]) -> list[MemoryText]:
        from recall import tool_lookups

        elsewhere = {each for each in references if each.turn_id not in self._turns}
        caller = self._caller
        quotes = tool_lookups.read_again(
            caller.user, caller.scope, caller.recipient, sorted(elsewhere, key=str)
        )
        labels = {label for quote in quotes for label in (quote.title and quote.title.text, quote.file_name)}
        return [
            *(MemoryText(quote.text, _SENSITIVITY[quote.source]) for quote in quotes),
            *(MemoryText(label, Sensitivity.MEDIUM) for label in sorted(filter(None, labels))),
        ]

    def _given(self, turn_id: int | None) -> Mapping[str, Any]:
        return (self._turns[turn_id].given or {}) if turn_id in self._turns else {}

    def _recalled(self, turn_id: int | None) -> list[Reference]:
        return [Reference(*stored) for stored in self._given(turn_id).get("quotes", ())]

    def _steps_of(self, turn_ids: Iterable[int]) -> list[Part]:
        has_results = cast(Turn.stored_parts, Text).contains('"tool_result"')
        stored = select(Turn.stored_parts).where(Turn.id.in_(list(turn_ids)), has_results)
        return [part for parts in db.session.scalars(stored) for part in from_json(parts, "")]

    def _read_turns(self, last_id: int, count: int) -> Sequence[Row[*tuple[Any, ...]]]:
        columns = select(Turn.id, Turn.parent_id, Turn.forgotten, Turn.question, Turn.answer, Turn.given)
        columns = columns.add_columns(privacy.ASKED_HERE.label("asked_here"))
        older = columns.where(Turn.chat_id == self._caller.chat_id, Turn.id <= last_id)
        return db.session.execute(older.order_by(Turn.id.desc()).limit(count)).all()


def _has_outside_result(parts: Iterable[Part]) -> bool:
    results = (part for part in parts if isinstance(part, ToolResult) and part.fault not in NEVER_RAN)
    return any(result.name not in MEMORY_TOOLS for result in results)
