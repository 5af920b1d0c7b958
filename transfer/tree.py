"""Pairs other apps' trees of single messages into our tree of turns."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any

from chat.titles import automatic_title
from config import MESSAGE_CHARACTERS
from database import now
from models import Status
from transfer.schema import (
    CHAT_BYTES,
    AttachmentRecord,
    ChatRecord,
    ParsedChat,
    TooLarge,
    TurnRecord,
    digest,
    plausible,
)

#: Starts the key of every turn from another app. The question's digest follows, then a dot and the answer's.
FOREIGN_KEY = "in:"


class Role(Enum):
    USER = auto()
    ASSISTANT = auto()
    #: Not dialogue, though dialogue may hang from it.
    HIDDEN = auto()


@dataclass(slots=True)
class Message:
    id: str
    parent: str | None
    role: Role
    text: str = ""
    time: datetime | None = None
    model: str | None = None
    #: The name and the text of each attached document.
    documents: tuple[tuple[str, str], ...] = ()


def moment(value: Any) -> datetime | None:
    """Read ISO 8601, or seconds or milliseconds since 1970. A bad time is no reason to lose a chat."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            time = datetime.fromisoformat(value)
            return plausible(time if time.tzinfo else time.replace(tzinfo=UTC))
        seconds = float(value or "")
        return plausible(datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC))
    except (ValueError, TypeError, OverflowError, OSError):
        return None


def paragraphs(texts: Iterable[str | None]) -> str:
    return "\n\n".join(text for text in texts if text and not text.isspace())


def in_listed_order(messages: list[Message], children: dict[str, list[str] | None]) -> list[Message]:
    """Put siblings in the order that their parents list them, and link any that only a parent knows of."""
    listed = {child: (name, at) for name, names in children.items() for at, child in enumerate(names or [])}
    for message in messages:
        if message.parent is None and message.id in listed:
            message.parent = listed[message.id][0]

    def place(message: Message) -> tuple[int, float]:
        # An object's keys need not be in order, so time decides among siblings that no parent lists.
        time = message.time.timestamp() if message.parent and message.time else 0
        return listed[message.id][1] if message.id in listed else 0, time

    return sorted(messages, key=place)


def unanswered_key(key: str) -> str:
    """The key that a turn from another app had, or would have had, before its answer came."""
    return key.partition(".")[0] if key.startswith(FOREIGN_KEY) else key


def assemble(
    app: str,
    source: object,
    messages: list[Message],
    *,
    title: str | None = None,
    current: str | None = None,
    created: Any = None,
    updated: Any = None,
    instructions: str | None = None,
    archived: object = False,
    pinned: object = False,
) -> ParsedChat:
    """Make a chat of `messages`, whose siblings are in order. `current` defaults to the newest leaf."""
    times = [message.time for message in messages if message.time]
    began = moment(created) or min(times, default=None) or moment(updated) or now()
    pairing = _Pairing(messages, current, began)
    first = pairing.turns[0] if pairing.turns else None
    opening = next((text for turn in pairing.turns for text in (turn.question, turn.answer) if text), "")
    chat = ChatRecord(
        source=f"{app}:{digest(source) if source else first and digest(first.key, first.question)}",
        title=str(title or "").strip() or automatic_title(opening),
        created_at=began,
        active_at=max([*times, moment(updated) or began]),
        instructions=str(instructions or "")[:MESSAGE_CHARACTERS],
        archived=bool(archived),
        pinned=bool(pinned),
        turns=pairing.turns,
        current=pairing.current,
    )
    return ParsedChat(
        chat, pairing.files.get, hidden=sum(message.role is Role.HIDDEN for message in messages)
    )


@dataclass(slots=True)
class _Draft:
    """A turn that later messages may still add to."""

    parent: str | None
    question: Message
    answers: list[Message]
    #: The message that tells this answer from the question's others.
    version: str | None = None


class _Pairing:
    """Walks without recursion, since a long chat is a deep tree."""

    def __init__(self, messages: list[Message], current: str | None, began: datetime) -> None:
        self.turns: list[TurnRecord] = []
        self.current: str | None = None
        self.files: dict[str, bytes] = {}
        self._time = began
        self._characters = 0
        self._children, shown_as = _dialogue(messages)
        self._end = shown_as.get(current) or self._newest_leaf(messages)

        nothing_asked = _Draft(None, Message("", None, Role.USER), [])
        pending = self._follow(None, nothing_asked)
        while pending:
            pending += self._follow(*pending.pop())
        if self.turns and self.current is None:
            self.current = self.turns[-1].key

    def _newest_leaf(self, messages: list[Message]) -> str | None:
        leaves = [each for each in reversed(messages) if _is_shown(each) and each.id not in self._children]
        if leaves and all(leaf.time for leaf in leaves):
            return max(leaves, key=lambda leaf: leaf.time or self._time).id
        return leaves[0].id if leaves else None

    def _follow(self, at: str | None, draft: _Draft) -> list[tuple[str | None, _Draft]]:
        """Close `draft` if a turn ends at this message, and return its children's drafts, last first."""
        children = self._children.get(at, [])
        closes = not children or at == self._end or any(child.role is Role.USER for child in children)
        key = self._close(draft) if closes else None
        if at == self._end:
            self.current = key

        following: list[tuple[str | None, _Draft]] = []
        for child in children:
            if child.role is Role.USER:
                following.append((child.id, _Draft(key, child, [])))
                continue
            # The first way on keeps the turn's key, so that a later export lengthens the same turn.
            version = draft.version if child is children[0] and not closes else None
            answers = draft.answers if len(children) == 1 else self._copy(draft.answers)
            answers.append(child)
            following.append((child.id, _Draft(draft.parent, draft.question, answers, version or child.id)))
        return following[::-1]

    def _close(self, draft: _Draft) -> str | None:
        """Add the turn unless it holds nothing, and return the key that the next turn hangs from."""
        question, answers = draft.question, draft.answers
        asked = paragraphs([question.text])
        if not (asked or answers or question.documents):
            return draft.parent
        self._time = question.time or (answers[0].time if answers else None) or self._time
        turn = TurnRecord(
            key=FOREIGN_KEY + digest(question.id) + (f".{digest(draft.version)}" if answers else ""),
            parent=draft.parent,
            question=asked,
            answer=paragraphs(answer.text for answer in answers),
            status=Status.DONE if answers else Status.STOPPED,
            created_at=self._time,
            model=next((str(answer.model)[:255] for answer in reversed(answers) if answer.model), None),
            attachments=tuple(self._keep(*document) for document in question.documents),
        )
        self._spend(len(turn.question) + len(turn.answer) + sum(len(text) for _, text in question.documents))
        self.turns.append(turn)
        return turn.key

    def _copy(self, answers: list[Message]) -> list[Message]:
        self._spend(8 * len(answers))
        return answers.copy()

    def _keep(self, name: str, text: str) -> AttachmentRecord:
        data = text.encode()
        document = AttachmentRecord(name=name[:255], sha256=hashlib.sha256(data).hexdigest())
        self.files[document.sha256] = data
        return document

    def _spend(self, characters: int) -> None:
        # Versions repeat what they share, so a small file could otherwise make a boundless chat.
        self._characters += characters
        if self._characters > CHAT_BYTES:
            raise TooLarge


def _is_shown(message: Message) -> bool:
    # A blank question, such as a picture alone, still parts the answers on either side of it.
    return message.role is Role.USER or (message.role is Role.ASSISTANT and bool(message.text.strip()))


def _dialogue(
    messages: list[Message],
) -> tuple[dict[str | None, list[Message]], dict[str | None, str | None]]:
    """The shown children of each shown message, and for every message its nearest shown self or ancestor."""
    below = _links(messages)
    children: dict[str | None, list[Message]] = defaultdict(list)
    shown_as: dict[str | None, str | None] = {}
    # What the roots do not reach is in a loop, which is cut at its first message.
    for start in [*below[None], *messages]:
        pending: list[tuple[Message, str | None]] = [(start, None)]
        while pending:
            message, above = pending.pop()
            if message.id in shown_as:
                continue
            if _is_shown(message):
                children[above].append(message)
                above = message.id
            shown_as[message.id] = above
            pending += [(child, above) for child in reversed(below[message.id])]
    return children, shown_as


def _links(messages: list[Message]) -> dict[str | None, list[Message]]:
    """Each message's children. Messages with no links among them are taken in the order given."""
    ids = {message.id for message in messages}
    linked = len(ids) == len(messages) and any(message.parent in ids for message in messages)
    below: dict[str | None, list[Message]] = defaultdict(list)
    previous = None
    for place, message in enumerate(messages):
        if linked:
            below[message.parent if message.parent in ids else None].append(message)
        else:
            if len(ids) < len(messages):
                message.id = f"{message.id}#{place}"
            below[previous].append(message)
            previous = message.id
    return below
