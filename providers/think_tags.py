"""Some models reason inside the answer itself, in a leading `<think>…</think>`.

Where the server's template has already written the opening tag, only the closing one arrives.
"""

import re
from collections.abc import Iterator

from parts import Text, Thought
from providers.base import TextWasThought

OPENING, CLOSING = "<think>", "</think>"
# What stands before a tag that a sentence is talking about.
BEFORE_A_MENTION = re.compile(r"(\w |[\"'“‘「(（*])$")


class ThinkTags:
    """Separates that reasoning from the answer, wherever the chunks happen to split the tags."""

    def __init__(self, *, asked_about: bool = False) -> None:
        #: Whether the conversation itself has the closing tag in it, so that the answer may well quote it.
        self._asked_about = asked_about
        #: Text that may yet turn out to be part of a tag.
        self._held = ""
        self._is_thinking = False
        self._is_answering = False
        #: The answer so far, for as long as a closing tag could still show it to be reasoning.
        self._unconfirmed: list[str] | None = []

    def reasoning_came_apart(self) -> None:
        """The server separates reasoning itself, so a lone closing tag is part of the answer."""
        self._unconfirmed = None

    def feed(self, text: str) -> Iterator[Text | Thought | TextWasThought]:
        self._held += text
        if self._is_thinking:
            yield from self._think()
        elif self._is_answering:
            yield from self._answer()
        elif (start := self._held.lstrip()).startswith(OPENING):
            self._held, self._is_thinking, self._unconfirmed = start.removeprefix(OPENING), True, None
            yield from self._think()
        elif not OPENING.startswith(start):
            self._held, self._is_answering = self._held.lstrip("\r\n"), True
            yield from self._answer()

    def flush(self) -> Text | Thought:
        """What was still held back when the stream ended."""
        held, self._held = self._held, ""
        if self._is_thinking:
            return Thought(held)
        return Text(held if self._is_answering else held.lstrip("\r\n"))

    def _think(self) -> Iterator[Text | Thought | TextWasThought]:
        thought, is_closed = self._take_up_to_closing()
        yield Thought(thought)
        if is_closed:
            self._is_thinking = False
            yield from self.feed("")

    def _answer(self) -> Iterator[Text | Thought | TextWasThought]:
        if self._unconfirmed is None:
            yield self.flush()
            return
        text, is_closed = self._take_up_to_closing()
        self._unconfirmed.append(text)
        yield Text(text)
        if is_closed:
            before, self._unconfirmed = "".join(self._unconfirmed), None
            if self._is_mention(before):
                yield Text(CLOSING)
            else:
                self._is_answering = False
                yield TextWasThought()
            yield from self.feed("")

    def _take_up_to_closing(self) -> tuple[str, bool]:
        before, closing, self._held = self._held.partition(CLOSING)
        start = before.rfind("<")
        if not closing and start >= 0 and CLOSING.startswith(before[start:]):
            before, self._held = before[:start], before[start:]
        return before, bool(closing)

    def _is_mention(self, before: str) -> bool:
        line = before.rpartition("\n")[2]
        if OPENING in before or before.count("```") % 2 or line.count("`") % 2:
            return True
        return bool(line) and (self._asked_about or bool(BEFORE_A_MENTION.search(line[-2:])))
