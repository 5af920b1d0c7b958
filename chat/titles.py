"""Titles come from the first question, because a second model call would halve a free key's day."""

from models import TITLE_CHARACTERS, Turn

AUTOMATIC_CHARACTERS = 60


def title_from(text: str, length: int = TITLE_CHARACTERS) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text.lstrip()[: length * 20].replace("\0", " ").split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def automatic_title(question: str) -> str:
    return title_from(question, AUTOMATIC_CHARACTERS)


def titles_drawn_from(turn: Turn) -> set[str]:
    """Every automatic title that this turn may have given its chat."""
    return set(map(automatic_title, [turn.question, *(file.name for file in turn.attachments)]))
