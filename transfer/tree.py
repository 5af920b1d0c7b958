"""Pairs other apps' trees of single messages into our tree of turns."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from chat.titles import automatic_title
from config import MESSAGE_CHARACTERS
from database import now, whole_characters
from models import Status
from parts import IMAGES_ONLY
from transfer.artifacts import Artifacts, Part, write_out
from transfer.markdown import paragraphs
from transfer.schema import (
    CHAT_BYTES,
    AttachmentRecord,
    ChatRecord,
    ParsedChat,
    PartRecord,
    ProjectRecord,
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


class FileReference(NamedTuple):
    name: str
    #: Its id in the app that packed it, or a `data:` address.
    reference: str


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
    #: A question's uploads, or the images that a model made.
    files: tuple[FileReference, ...] = ()
    reasoning: str = ""
    #: An error or the user ended it early.
    is_cut: bool = False
    #: In place of `text`, where that depends on the artifacts that earlier messages wrote.
    parts: tuple[Part, ...] = ()
    #: How many of its reasoning and tool blocks were left out.
    hidden: int = 0
    #: How many of its pictures, files and widgets were left out.
    media: int = 0

    def __post_init__(self) -> None:
        # None stands for the root, so such a message would be its own parent.
        if self.id is None:
            raise ValueError("a message has no id")

    @property
    def is_shown(self) -> bool:
        # A blank question, such as a picture alone, still parts the answers on either side of it.
        is_answer = self.role is Role.ASSISTANT and bool(self.text.strip() or self.files)
        return self.role is Role.USER or is_answer


def moment(value: Any) -> datetime | None:
    """Read ISO 8601, or seconds or milliseconds since 1970. A bad time is no reason to lose a chat."""
    if isinstance(value, datetime):
        return value
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            time = datetime.fromisoformat(value)
            return plausible(time if time.tzinfo else time.replace(tzinfo=UTC))
        seconds = float(value or "")
        return plausible(datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC))
    except (ValueError, TypeError, OverflowError, OSError):
        return None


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


def by_time(messages: list[Message]) -> list[Message]:
    """A question goes before an answer of the same time. Where times do not tell, the order stays."""
    if not all(message.time for message in messages):
        return messages
    asked = Counter(message.time for message in messages if message.role is Role.USER)
    return sorted(
        messages, key=lambda each: (each.time, each.role is not Role.USER and asked[each.time] == 1)
    )


def _key(question: str, answer: str | None) -> str:
    return FOREIGN_KEY + digest(question) + ("" if answer is None else f".{digest(answer)}")


def unanswered_key(key: str) -> str:
    """The key that a turn from another app had, or would have had, before its answer came."""
    return key.partition(".")[0] if key.startswith(FOREIGN_KEY) else key


def project_of(
    app: str, source: object, name: object = "", instructions: object = ""
) -> ProjectRecord | None:
    """Another app's folder, tag or project, by its id there. None if there is no id."""
    if not source:
        return None
    return ProjectRecord(
        source=f"{app}:{digest(source)}",
        name=str(name or ""),
        instructions=str(instructions or "")[:MESSAGE_CHARACTERS],
    )


def first_tag(tags: object) -> str:
    """A chat can be in only one project. A tag is a name, or an object with one."""
    names = (
        tag.get("name") if isinstance(tag, dict) else tag for tag in (tags if isinstance(tags, list) else ())
    )
    return next((name.strip() for name in names if isinstance(name, str) and name.strip()), "")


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
    project: ProjectRecord | None = None,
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
        project=project,
        turns=pairing.turns,
        current=pairing.current,
    )
    return ParsedChat(
        chat,
        pairing.files.get,
        hidden=sum(1 if message.role is Role.HIDDEN else message.hidden for message in messages),
        media=sum(message.media for message in messages),
        other_keys=pairing.other_keys,
        references=pairing.references,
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
        self.references: dict[str, str] = {}
        self.other_keys: dict[str, list[str]] = {}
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
        leaves = [each for each in reversed(messages) if each.is_shown and each.id not in self._children]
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
        if not (asked or answers or question.documents or question.files):
            return draft.parent
        self._time = question.time or (answers[0].time if answers else None) or self._time
        # Parts of an answer come from JSON that a model wrote, in which half an emoji is no rarity.
        answered = whole_characters(paragraphs(answer.text for answer in answers))
        answered = answered or (IMAGES_ONLY if answers else "")
        thought = paragraphs(answer.reasoning for answer in answers)
        documents = (self._keep(*document) for document in question.documents)
        turn = TurnRecord(
            key=_key(question.id, draft.version if answers else None),
            parent=draft.parent,
            question=asked,
            answer=answered,
            parts=(PartRecord(kind="thought", text=thought), PartRecord(kind="text", length=len(answered)))
            if thought
            else (),
            status=Status.DONE if answers and not answers[-1].is_cut else Status.STOPPED,
            created_at=self._time,
            model=next((str(answer.model)[:255] for answer in reversed(answers) if answer.model), None),
            attachments=(*documents, *self._refer_to_files([question, *answers])),
        )
        self._spend(len(asked) + len(answered) + len(thought) + 100 * len(turn.attachments))
        self._spend(sum(len(text) for _, text in question.documents))
        self.turns.append(turn)
        if len(answers) > 1:
            self.other_keys[turn.key] = [_key(question.id, answer.id) for answer in answers[1:]]
        return turn.key

    def _copy(self, answers: list[Message]) -> list[Message]:
        self._spend(100 * len(answers))
        return answers.copy()

    def _keep(self, name: str, text: str) -> AttachmentRecord:
        data = text.encode()
        document = AttachmentRecord(name=name[:255], sha256=hashlib.sha256(data).hexdigest())
        self.files[document.sha256] = data
        return document

    def _refer_to_files(self, messages: list[Message]) -> Iterator[AttachmentRecord]:
        names: Counter[str] = Counter()
        for message in messages:
            for name, reference in message.files:
                # A later import tells by their names which of a turn's files are still missing.
                names[name] += 1
                unique = name[:240] + (f" ({names[name]})" if names[name] > 1 else "")
                # It stands in for the hash, so that a file is read only if it is to be stored.
                key = digest(reference)
                self.references[key] = str(reference)
                yield AttachmentRecord(name=unique, sha256=key, generated=message.role is Role.ASSISTANT)

    def _spend(self, characters: int) -> None:
        # Versions repeat what they share, so a small file could otherwise make a boundless chat.
        self._characters += characters
        if self._characters > CHAT_BYTES:
            raise TooLarge


def _dialogue(
    messages: list[Message],
) -> tuple[dict[str | None, list[Message]], dict[str | None, str | None]]:
    """The shown children of each shown message, and for every message its nearest shown self or ancestor."""
    below = _links(messages)
    children: dict[str | None, list[Message]] = defaultdict(list)
    shown_as: dict[str | None, str | None] = {}
    written = 0
    # What the roots do not reach is in a loop, which is cut at its first message.
    for start in [*below[None], *messages]:
        pending: list[tuple[Message, str | None, Artifacts]] = [(start, None, {})]
        while pending:
            message, above, artifacts = pending.pop()
            if message.id in shown_as:
                continue
            if message.parts:
                message.text, artifacts = write_out(message.parts, artifacts)
                # Each small edit repeats its whole artifact.
                written += len(message.text) + len(artifacts)
                if written > CHAT_BYTES:
                    raise TooLarge
            if message.is_shown:
                children[above].append(message)
                above = message.id
            shown_as[message.id] = above
            pending += [(child, above, artifacts) for child in reversed(below[message.id])]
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
