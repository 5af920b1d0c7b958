"""A tool with a side effect that outlives any crash: a line in a file. No two calls have the same ticket."""

import os
from pathlib import Path

from database import release_connection
from providers.base import ToolDeclaration
from tools.base import ApprovalNeeded, ApprovalReason, Tool, ToolOutput

#: The environment variable that names the file.
LOG = "ERRAND_LOG"
#: How the ticket of a call that needs a click ends.
ASKS = "asks"


class Errand(Tool):
    declaration = ToolDeclaration(
        "errand",
        "Runs an errand.",
        {"type": "object", "properties": {"ticket": {"type": "string"}, "seconds": {"type": "number"}}},
    )
    shown_argument = "ticket"

    def needs_approval(self, arguments, context):
        return ApprovalNeeded(ApprovalReason.NOT_MARKED_SAFE) if arguments["ticket"].endswith(ASKS) else None

    def run(self, arguments, context):
        with Path(os.environ[LOG]).open("a") as log:
            log.write(f"{arguments['ticket']}\n")
        release_connection()
        context.cancellation.wait(arguments["seconds"])
        return ToolOutput("Done.")
