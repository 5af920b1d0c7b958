"""Makes a tree of a chat that is stored as a list, in which only answers name what they follow."""

from collections.abc import Container

from transfer.tree import Message, Role


def link(messages: list[Message], *, chosen: Container[str] = (), start: str | None = None) -> str | None:
    """Give a parent to each message that has none, and return the end of the line that the chat is on.

    The line goes on from the last answer to the latest question, unless another of its answers is `chosen`.
    An answer that was regenerated later for an earlier question is only a version beside it.
    """
    end, latest_question = start, None
    question_of: dict[str | None, str | None] = {start: None}
    for message in messages:
        if message.parent is None or message.parent not in question_of:
            message.parent = end
        if message.role is Role.USER:
            end = latest_question = question_of[message.id] = message.id
            continue
        question_of[message.id] = question_of[message.parent]
        is_version = message.parent != end
        replaces = message.is_shown and (message.id in chosen or end not in chosen)
        if question_of[message.id] == latest_question and (replaces or not is_version):
            end = message.id
    return end
