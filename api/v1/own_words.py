"""Whether a "user" message is the user speaking, and what the model is told if it speaks of memory.

Programs write such messages too: a file, a tool's result, the input to a task. Nothing marks them, so only
what looks like plain chat counts.
"""

import re

from about_you import typed_requests
from api.v1.conversation import Conversation
from api.v1.schema import CompletionRequest
from models import ApiToken
from parts import Text
from replies.memory_outcomes import NOT_SAVED

TYPED_CHARACTERS = 500
SUGGESTED = (
    "The user has just asked you to remember something. It is NOT saved for later chats yet. "
    "Tell them to accept it on the Memory page of Forget-me-not."
)
NOT_FORGOTTEN = (
    "The user has just asked you to forget something. You cannot do that, and nothing is forgotten. "
    "Tell them briefly to ask the same in Forget-me-not itself."
)

_SETS_NO_TASK = re.compile(r"\s*(?:you are a helpful (?:ai )?assistant\W*)?", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


def typed_in(asked: CompletionRequest, conversation: Conversation) -> str:
    """The current question, or nothing if a program may have written it."""
    texts = [part.text for part in conversation.current.question if isinstance(part, Text)]
    is_task = (
        asked.tools or asked.options.json_format or not _SETS_NO_TASK.fullmatch(conversation.instructions)
    )
    if is_task or len(texts) != 1 or len(texts[0]) > TYPED_CHARACTERS or _TAG.search(texts[0]):
        return ""
    return texts[0]


def outcome(token: ApiToken, typed: str, *, is_stored: bool) -> str:
    """What really becomes of "Remember that…" or "Forget that…", so that the model claims nothing false."""
    if (request := typed_requests.parse(typed)) is None:
        return ""
    if request.kind == "forget":
        return NOT_FORGOTTEN
    return SUGGESTED if is_stored and token.user.memory_on else NOT_SAVED
