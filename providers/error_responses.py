"""Which fault an error response means. Relays mix the services' wordings, so one table serves all."""

import re
from collections.abc import Mapping

from providers.base import Fault, ProviderError

ANY = range(1000)
#: An error sent in mid-stream may carry no status.
NO_STATUS = 0

# The first row whose status and wording both fit decides.
RULES = (
    (Fault.BAD_KEY, ANY, r"api_key_invalid|invalid_api_key|api key (not valid|expired)"),
    (Fault.REGION, ANY, r"location is not supported|unsupported_country|in your (country|region)"),
    (Fault.NO_CREDIT, {402}, r""),
    (Fault.NO_CREDIT, ANY, r"insufficient[_ ](\w+_)?(quota|balance)|credits are depleted|spending cap"),
    (Fault.BAD_KEY, {401, 403}, r""),
    # What answers at a wrong address has never heard of models.
    (Fault.GARBLED, {404}, r"<html|(page|file) not found|'detail': 'not found'"),
    (Fault.GARBLED, {405, *range(300, 400)}, r""),
    (Fault.MODEL_GONE, {404, 410}, r""),
    (Fault.MODEL_GONE, ANY, r"model.not.(exist|found)|not a valid model|does not support chat"),
    # A daily refusal may name the minute's quota as well.
    (Fault.DAILY_QUOTA, {429, NO_STATUS}, r"per.?day|limit: 0\b"),
    (Fault.TOO_LONG, {413}, r""),
    (Fault.TOO_LONG, {429}, r"request too large"),
    (Fault.MINUTE_QUOTA, {429, NO_STATUS}, r"per.?min|rate.?limit|retrydelay"),
    (Fault.TOO_LONG, ANY, r"context.(length|size|window)|token count|maximum model length|payload size"),
    (Fault.THINKING_LEVEL, {400, 422}, r"thinking.?level|support thinking|reasoning.effort"),
    (Fault.BLOCKED, ANY, r"content.(filter|policy|exists risk)|data_inspection_failed"),
    # Ollama answers 500 to what no retry will cure.
    (Fault.REJECTED, {500}, r"more system memory|image input|support (images|vision)"),
    (Fault.REJECTED, {NO_STATUS}, r"invalid_request"),
    (Fault.OVERLOADED, {408, 429, NO_STATUS, *range(500, 600)}, r""),
)


def classify(status: object, body: object, headers: Mapping[str, str]) -> ProviderError:
    code = status if isinstance(status, int) else NO_STATUS
    wording = str(body).lower()
    fits = (fault for fault, statuses, pattern in RULES if code in statuses and re.search(pattern, wording))
    return ProviderError(next(fits, Fault.REJECTED), retry_after=_seconds_to_wait(wording, headers))


def _seconds_to_wait(wording: str, headers: Mapping[str, str]) -> float | None:
    seconds = r"(\d+(?:\.\d+)?)"
    asked = re.search(rf"retrydelay\W+{seconds}s", wording) or re.fullmatch(
        seconds, headers.get("retry-after", "")
    )
    return float(asked[1]) if asked else None
