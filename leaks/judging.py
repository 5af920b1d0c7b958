"""The verdict on one call."""

from collections.abc import Sequence
from dataclasses import dataclass

from leaks.matching import MemoryText, words_from
from leaks.outgoing import OutgoingText

#: Model numbers, versions and prices take this many characters of an ordinary search.
MOST_UNREADABLE_CHARACTERS = 11


@dataclass(frozen=True)
class Leak:
    words: Sequence[str]
    #: The words are not from memory, but are pieces of the call that could be a code for anything.
    is_unreadable: bool = False


def judge(
    call: OutgoingText, earlier_calls: OutgoingText, memory: Sequence[MemoryText], typed: str, read: str
) -> Leak | None:
    """`read` is the rest of what the model could have copied an id or an address from."""
    if words := words_from(memory, call, earlier_calls, typed):
        return Leak(words)
    unreadable = call.unreadable(f"{typed}\n{read}")
    return (
        Leak(unreadable, is_unreadable=True)
        if len("".join(unreadable)) > MOST_UNREADABLE_CHARACTERS
        else None
    )
