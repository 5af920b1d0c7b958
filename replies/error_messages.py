"""What each way of failing means, and what to do about it.

None names Retry or Continue, because only the last turn has those buttons.
"""

from flask_babel import lazy_gettext as _
from flask_babel.speaklater import LazyString

from providers.base import Fault
from tools.base import ApprovalReason, ToolFault

EXPLANATIONS = {
    Fault.BAD_KEY: _("The model service did not accept the API key. An admin needs to correct it."),
    Fault.KEY_UNREADABLE: _(
        "This model service's saved API key cannot be read. An admin needs to enter it again."
    ),
    Fault.PROVIDER_CHANGED: _(
        "This model was removed or changed while your message waited, so it was not sent. Choose "
        "another model."
    ),
    Fault.REGION: _(
        "The model service is not available in the server's region. An admin can set up a relay "
        "or another service."
    ),
    Fault.MODEL_GONE: _("This model is retired or unknown. Choose another model."),
    Fault.MINUTE_QUOTA: _("This model has reached its limit of requests per minute. Wait a minute."),
    Fault.DAILY_QUOTA: _(
        "The daily quota for this model is used up. Choose another model, or wait until tomorrow."
    ),
    Fault.NO_QUOTA: _(
        "This server's plan does not include this model. Choose another model, or ask an admin to"
        " upgrade the plan."
    ),
    Fault.NO_CREDIT: _("The account at the model service has no credit left. An admin needs to top it up."),
    Fault.OVERLOADED: _("The model is overloaded. Wait a little, or choose another model."),
    Fault.UNREACHABLE: _(
        "The model service could not be reached. If this goes on, an admin should check the network."
    ),
    Fault.TIMEOUT: _("The model did not answer in time. A lower thinking level may help."),
    Fault.CUT: _("The connection to the model was cut before the answer was complete."),
    Fault.GARBLED: _(
        "The model service sent something unreadable. If this goes on, an admin should check its address."
    ),
    Fault.EMPTY: _("The model sent an empty answer. Try putting it another way."),
    Fault.TOKEN_LIMIT: _(
        "The answer reached the model's length limit. A lower thinking level leaves more room."
    ),
    Fault.BLOCKED: _(
        "The service blocked this message, so it is left out of later ones. Edit it to try again."
    ),
    Fault.SAFETY: _("The service's safety filter stopped this answer. Edit your message to try again."),
    Fault.RECITATION: _(
        "The service stopped this answer for repeating published text. Ask for a summary instead."
    ),
    Fault.TOO_LONG: _(
        "This message, with its files and your instructions, is too long for the model. "
        "Shorten it, or choose a model that reads more."
    ),
    Fault.THINKING_LEVEL: _("This model does not offer that thinking level. Choose another level."),
    Fault.NO_IMAGES: _("This model cannot read images. Remove the image, or choose another model."),
    Fault.BAD_CALL: _("The model made a mistake while using a tool. Try again."),
    Fault.IMAGE_BLOCKED: _("The service would not make this image. Describe it another way."),
    Fault.NO_IMAGE_MADE: _("The model made no image. Say more plainly what it should draw."),
    Fault.REJECTED: _("The model service rejected the request. Try another model."),
    Fault.DOWNLOAD: _(
        "The trial model could not be downloaded from huggingface.co. Your message is saved: "
        "check the network, or add an API key."
    ),
    Fault.INTERNAL: _("Something went wrong on our side. Your message is saved."),
}

TOOL_FAULTS: dict[str | None, LazyString] = {
    ToolFault.UNKNOWN_TOOL: _("There is no such tool."),
    ToolFault.BAD_ARGUMENTS: _("The model's request was not valid."),
    ToolFault.TIMEOUT: _("It took too long."),
    ToolFault.EMPTY: _("Nothing came back."),
    ToolFault.UNREACHABLE: _("It could not be reached."),
    ToolFault.UNKNOWN_ADDRESS: _("Not read, because the link did not come from you or from a search."),
    ToolFault.PRIVATE_ADDRESS: _("Not read, because it is on a private network. An admin can allow it."),
    ToolFault.NOT_ALLOWED: _("This is not allowed."),
    ToolFault.FAILED: _("It failed."),
    ToolFault.LIMIT: _("Skipped: too many steps."),
    ToolFault.DENIED: _("You denied it."),
    ToolFault.NOT_RUN: _("It was not run."),
    ToolFault.CUT_OFF: _("It was cut off before its result came."),
}

APPROVAL_REASONS: dict[str, LazyString] = {
    ApprovalReason.NOT_MARKED_SAFE: _("This tool runs only with your permission."),
    ApprovalReason.CARRIES_MEMORY: _("This would send out words from your memory:"),
    ApprovalReason.UNREADABLE: _("This would send out text that may hide something from your memory:"),
    ApprovalReason.MAY_HAVE_RUN: _(
        "An earlier try was cut off, and may have worked. Allowing this could do the same thing twice."
    ),
}


def of_tool_fault(fault: str | None) -> LazyString:
    return TOOL_FAULTS.get(fault, TOOL_FAULTS[ToolFault.FAILED])
