"""Some models reason inside the answer itself, in a leading `<think>…</think>`."""

from collections.abc import Iterator

from providers.base import Thinking

OPENING, CLOSING = "<think>", "</think>"


class ThinkTags:
    """Parts that reasoning from the answer, wherever the chunks happen to split the tags."""

    def __init__(self) -> None:
        #: Text that may yet turn out to be part of a tag.
        self._held = ""
        self._is_thinking = False
        self._is_answering = False

    def feed(self, text: str) -> Iterator[str | Thinking]:
        if self._is_answering:
            yield text
            return
        self._held += text
        if self._is_thinking or self._held.lstrip().startswith(OPENING):
            yield Thinking()
            _, closing, rest = self._held.partition(CLOSING)
            self._is_thinking = not closing
            self._held = "" if closing else self._held[-len(CLOSING) :]
            yield from self.feed(rest) if closing else ()
        elif not OPENING.startswith(self._held.lstrip()):
            self._is_answering = True
            yield self.rest()

    def rest(self) -> str:
        """Give up what was held back and was no thought, without the blank lines before it."""
        held, self._held = self._held, ""
        return "" if self._is_thinking else held.lstrip("\r\n")
