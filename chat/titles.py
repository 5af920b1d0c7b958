"""A chat is named after its first question, until `replies.title_writer` or the user names it."""

from models import OPENING_CHARACTERS, TITLE_CHARACTERS, Chat, TitleState, Turn


def title_from(text: str, length: int = TITLE_CHARACTERS) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text.lstrip()[: length * 20].replace("\0", " ").split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def automatic_title(question: str) -> str:
    return title_from(question, OPENING_CHARACTERS)


def titles_drawn_from(turn: Turn) -> set[str]:
    """Every automatic title that this turn may have given its chat."""
    return set(map(automatic_title, [turn.question, *(file.name for file in turn.attachments)]))


def note_rename(chat: Chat, *, is_changed: bool) -> None:
    """A title that is on its way is dropped. A model's that was only saved again stays tied to its turn."""
    chat.title_state = TitleState.RENAMED
    if is_changed:
        chat.title_turn_key = None
