"""What a program is told when the model's service fails."""

import math
import re

from api.errors import ApiError
from api.v1.schema import CompletionRequest
from providers.base import Fault, ProviderError
from replies.error_messages import EXPLANATIONS

#: Any other is a 502. The service's own 401 is one too, or the client would blame its token.
STATUSES = {
    Fault.MODEL_GONE: 404,
    **dict.fromkeys((Fault.MINUTE_QUOTA, Fault.DAILY_QUOTA, Fault.NO_QUOTA, Fault.NO_CREDIT), 429),
    **dict.fromkeys((Fault.BLOCKED, Fault.TOO_LONG, Fault.THINKING_LEVEL, Fault.NO_IMAGES), 400),
    Fault.REJECTED: 400,
    Fault.OVERLOADED: 503,
    Fault.TIMEOUT: 504,
    Fault.INTERNAL: 500,
}
#: Where OpenAI has a code that clients act on. Any other fault goes by its own name.
CODES = {
    Fault.MODEL_GONE: "model_not_found",
    Fault.MINUTE_QUOTA: "rate_limit_exceeded",
    **dict.fromkeys((Fault.DAILY_QUOTA, Fault.NO_QUOTA, Fault.NO_CREDIT), "insufficient_quota"),
    Fault.BLOCKED: "content_filter",
    Fault.TOO_LONG: "context_length_exceeded",
}
PARAMS = {
    Fault.MODEL_GONE: "model",
    Fault.THINKING_LEVEL: "reasoning_effort",
    **dict.fromkeys((Fault.TOO_LONG, Fault.NO_IMAGES), "messages"),
}
#: In place of the page's words, which speak of a question that is kept.
MESSAGES = {
    Fault.BLOCKED: "The model's service blocked this request.",
    Fault.TOO_LONG: "These messages are too long for the model, even without memory.",
    Fault.THINKING_LEVEL: "This model does not offer that `reasoning_effort`. Choose another.",
    Fault.DOWNLOAD: "The trial model could not be downloaded.",
    Fault.INTERNAL: "Something went wrong on our side. Try again, and if it goes on tell an admin.",
}
#: How services speak of an option, where that is not by its name.
WORDINGS = {
    "max_tokens": r"max.?(output.?|completion.?)?tokens",
    "max_completion_tokens": r"max.?(output.?|completion.?)?tokens",
    "presence_penalty": r"(?<!frequency.)penalty",
    "frequency_penalty": r"penalty",
    "reasoning_effort": r"reasoning|thinking",
    "response_format": r"response.?(format|mime|(json.?)?schema)|json.?(mode|schema)",
    "tools": r"tool|function",
}


def as_api_error(error: ProviderError, asked: CompletionRequest) -> ApiError:
    fault, param = error.fault, PARAMS.get(error.fault)
    message = MESSAGES.get(fault) or str(EXPLANATIONS[fault])
    if fault is Fault.REJECTED:
        param = _option_in(error.detail, asked)
        refused = f"`{param}`" if param else "the request"
        message = f"The model's service refused {refused}: {error.detail}"
    wait = math.ceil(error.retry_after) if error.retry_after else None
    return ApiError(
        message, STATUSES.get(fault, 502), param=param, code=CODES.get(fault, fault), retry_after=wait
    )


def _option_in(detail: str, asked: CompletionRequest) -> str | None:
    names = [*asked.option_names, *["tool_choice"] * bool(asked.must_call), *["tools"] * bool(asked.tools)]
    wordings = {name: WORDINGS.get(name, name.replace("_", ".?")) for name in names}
    return next((name for name in names if re.search(wordings[name], detail, re.IGNORECASE)), None)
