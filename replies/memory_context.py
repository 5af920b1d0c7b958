"""What one message draws from the user's other chats: About you, and quotes. It needs no stored turn."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import recall
from about_you import memory_questions, selection
from about_you.memory_questions import MemoryQuestion
from config import BYTES_PER_TOKEN, current_settings
from database import release_connection
from models import Note, User
from privacy import MemoryScope
from recall.recall_query import RecallQuery, is_small_talk
from recall.recap_requests import RecapRequest
from replies.capacity import TokenBudget
from replies.earlier import NOTHING, EarlierBlock
from tokens import Tokens, estimate

if TYPE_CHECKING:
    from recall.quote_finder import QuoteFinder

#: The most of a small model's context that each may take.
ABOUT_SHARE, RECALL_SHARE = 0.15, 0.2
#: With so much of the context free, every part of memory gets all that it may take.
AMPLE_SHARE = 0.9
ABOUT_INSTRUCTIONS = estimate(selection.INSTRUCTIONS)
RECALL_INSTRUCTIONS = estimate(recall.INSTRUCTIONS)
NOTE_DATE = estimate("- [2026-01-31] \n")

log = logging.getLogger(__name__)


class MemoryContext:
    """Make it as early as possible, since that starts the embedding of the message. Then call `gather`."""

    def __init__(
        self,
        user: User,
        scope: MemoryScope | None,
        provider: str,
        message: str,
        previous: tuple[str, str] | None,
        *,
        chat_id: str = "",
        turn_id: int | None = None,
    ) -> None:
        """`previous` is the question and answer before the message. With no `scope`, nothing is drawn."""
        self._user, self._scope, self._provider = user, scope, provider
        self._message, self._previous, self._turn_id = message, previous, turn_id
        self.query = RecallQuery.of(message, chat_id, previous, user.today)
        self.earlier = NOTHING
        self.statements: list[selection.DatedStatement] = []
        self.quotes: list[recall.Quote] = []
        #: The statements as they go in the system prompt, and the quotes as they go ahead of the message.
        self.about = self.recalled = ""
        #: Whether the system prompt should explain quotes. It does so with or without any, to stay the same.
        self.recalls = False
        self.failed = False
        if scope and self.query:
            with self._optional():
                recall.start_embedding(user, self.query)

    @property
    def keywords(self) -> Mapping[str, float]:
        return self.query.keywords if self.query else {}

    def gather(
        self,
        room: TokenBudget,
        *,
        window: Collection[int] = (),
        files: Collection[int] = (),
        earlier: Callable[[], EarlierBlock] = lambda: NOTHING,
    ) -> None:
        """Take room for About you, then the chat's `earlier` turns, then quotes.

        `window` and `files` are the ids of turns and attachments that the model gets anyway.
        """

        def match_words() -> "QuoteFinder | None":
            self.earlier = earlier()
            return self._finder(window, files)

        # With room for all, their order changes nothing, so what needs no vector is done while it is made.
        is_ample = room.left > AMPLE_SHARE * room.capacity.tokens
        finder = match_words() if is_ample else None
        self._add_about_you(room, window)
        self._add_quotes(room, finder if is_ample else match_words(), window)

    def system_prompt(self, instructions: Sequence[str], notes: Sequence[Note]) -> str:
        """What changes least comes first, which lets the service cache it."""
        parts = [recall.INSTRUCTIONS if self.recalls else "", *instructions]
        parts += [present_notes(notes, self._user), self.about, f"Today is {self._user.today:%A, %Y-%m-%d}."]
        return "\n\n".join(part for part in parts if part.strip())

    @contextmanager
    def _optional(self) -> Iterator[None]:
        """A reply is still worth having without memory from other chats."""
        try:
            yield
        except Exception:
            log.exception("Recall failed, so a reply goes on without it")
            release_connection()
            self.failed = True

    @cached_property
    def _asked(self) -> MemoryQuestion | None:
        return memory_questions.asked_in(self._message)

    @property
    def _tokens_lent(self) -> int:
        """What recall gives up to About you for "What do you know about me?", which quotes answer poorly."""
        settings = current_settings()
        wants_profile = self._asked is MemoryQuestion.PROFILE
        return min(settings.about_tokens, settings.recall_tokens // 2) if wants_profile else 0

    def _add_about_you(self, room: TokenBudget, window: Collection[int]) -> None:
        if self._scope is None:
            return
        with self._optional():
            tokens = current_settings().about_tokens + self._tokens_lent
            most_bytes = min(tokens, room.capacity.tokens * ABOUT_SHARE) * BYTES_PER_TOKEN
            while most_bytes > 0 and (
                statements := selection.choose(
                    self._user,
                    None if self._asked is MemoryQuestion.PROFILE else self.query,
                    scope=self._scope,
                    provider=self._provider,
                    turn_id=self._turn_id,
                    window=window,
                    most_bytes=int(most_bytes),
                )
            ):
                block = selection.present(statements, self._user.zone)
                if room.take(size := estimate(block) + ABOUT_INSTRUCTIONS):
                    self.statements, self.about = statements, f"{selection.INSTRUCTIONS}\n{block}"
                    return
                most_bytes = len(block.encode()) * _share_that_fits(size, room)

    def _finder(self, window: Collection[int], files: Collection[int]) -> "QuoteFinder | None":
        if self._scope and self.query:
            with self._optional():
                return recall.finder_for(
                    self._user,
                    self.query,
                    scope=self._scope,
                    window={*window, self._turn_id} if self._turn_id else window,
                    files=files,
                    held=self.earlier.held,
                    provider=self._provider,
                )
        return None

    def _add_quotes(self, room: TokenBudget, finder: "QuoteFinder | None", window: Collection[int]) -> None:
        self.recalls = self._scope is not None and room.take(RECALL_INSTRUCTIONS)
        if not (self.recalls and finder):
            return
        with self._optional():
            tokens = current_settings().recall_tokens - self._tokens_lent
            budget = min(tokens, room.capacity.tokens * RECALL_SHARE)
            while quotes := finder.quotes(int(budget), self._recap(window)):
                block = recall.present(quotes, self._user.timezone)
                if room.take(size := estimate(block)):
                    self.quotes, self.recalled = quotes, block
                    return
                # Only recall knows which quotes matter least, so it is asked again for fewer bytes.
                budget = min(budget, len(block.encode()) / BYTES_PER_TOKEN) * _share_that_fits(size, room)

    def _recap(self, window: Collection[int]) -> RecapRequest | None:
        recap = RecapRequest.of(self._message, self._user.today)
        if not recap and self._asked in {MemoryQuestion.RESUME, MemoryQuestion.OVERVIEW}:
            resumes = self._asked is MemoryQuestion.RESUME
            recap = RecapRequest.likely(self._message, self._user.today, resumes=resumes)
        if recap and recap.resumes and self._previous:
            # In a chat that is under way, "Where were we?" is about that chat.
            return recap if len(window) <= 1 and is_small_talk(self._previous[0]) else None
        return recap


def present_notes(notes: Sequence[Note], user: User) -> str:
    dated = [f"- [{note.written_at.astimezone(user.zone).date()}] {note.text}" for note in notes]
    return "\n".join(["The user asked you to remember, on these dates:", *dated]) if notes else ""


def size_of_note(note: Note) -> Tokens:
    return estimate(note.text) + NOTE_DATE


def _share_that_fits(size: Tokens, room: TokenBudget) -> float:
    return min(room.left / room.capacity.cost(size), 0.9)
