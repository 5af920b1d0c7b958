"""Keeps sentences that the user wrote, for every later chat."""

from flask_babel import lazy_gettext as _

from about_you import own_words
from about_you.own_words import KeepOutcome
from config import current_settings
from database import db
from models import Turn
from providers.base import ToolDeclaration
from tools.base import Arguments, CallContext, Caller, Tool, ToolError, ToolFault, ToolOutput
from tools.memory_tool import MemoryTool

SAVED = "Saved."
ALREADY_SAVED = "The app has already saved what the user asked it to remember."
_NOT_SAVED = {
    KeepOutcome.NOT_THE_USERS_WORDS: "Not saved. Only a sentence that the user stated in this chat can be, "
    "copied word for word. They can write a note on the Memory page.",
    KeepOutcome.REMOVED_BY_THE_USER: "Not saved. The user has removed or changed this in their memory.",
    KeepOutcome.TOO_MUCH: "Not saved. That is too much: choose the sentence that matters most.",
}


class Remember(Tool):
    declaration = ToolDeclaration(
        "remember",
        "Save a sentence for later chats, when the user wants that. Copy it exactly from their message.",
        {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    )
    doing, done = _("Saving to memory"), _("Asked to save to memory")
    # What was kept shows under the answer, where it obeys forgetting.
    shown_argument = ""
    # A second call finds the sentence kept.
    has_side_effects = False

    @classmethod
    def is_offered(cls, caller: Caller) -> bool:
        return MemoryTool.is_offered(caller) and current_settings().about_tokens > 0

    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        caller = context.caller
        turn = db.session.get(Turn, caller.turn_id) if caller.turn_id else None
        if turn is None:
            # There are no messages to check the text against.
            raise ToolError(_NOT_SAVED[KeepOutcome.NOT_THE_USERS_WORDS], ToolFault.NOT_ALLOWED)
        was_saved = bool((turn.memory_request or {}).get("saved"))
        outcome, statement_ids = own_words.keep(turn, arguments["text"])
        if outcome is KeepOutcome.KEPT:
            return ToolOutput(SAVED, references={"statements": list(statement_ids)})
        if outcome is KeepOutcome.ALREADY_A_NOTE:
            return ToolOutput(ALREADY_SAVED)
        # Otherwise a model that reworded "Remember that…" would tell the user that it had failed.
        raise ToolError(f"{_NOT_SAVED[outcome]} {ALREADY_SAVED * was_saved}".strip(), ToolFault.NOT_ALLOWED)
