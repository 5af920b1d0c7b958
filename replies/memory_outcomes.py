"""Tells the model what became of a request to remember or forget, so that it claims nothing false."""

from models import Turn

SAVED = (
    "The user has just asked you to remember something. The app has saved it for later chats, "
    "so there is nothing more to do."
)
NOT_SAVED = (
    "The user has just asked you to remember something. It was NOT saved for later chats. "
    "Say so, and that they can add it on the Memory page."
)
TO_FORGET = (
    "The user has just asked you to forget something. You cannot do that yourself, and nothing is forgotten "
    "yet. {found} Tell them so briefly. Do not say that it is forgotten, and do not repeat it."
)
LISTED = "The app lists what matches under your answer, and forgets it when they press the button there."
NOTHING_FOUND = "The app found nothing stored that matches. A button below forgets their message."


def outcome(turn: Turn) -> str:
    match turn.memory_request:
        case {"kind": "remember", "saved": saved}:
            return SAVED if saved else NOT_SAVED
        case {"kind": "forget", "turns": turns, "notes": notes}:
            return TO_FORGET.format(found=LISTED if turns or notes else NOTHING_FOUND)
    return ""
