"""Which fault an error response means. Relays mix the services' wordings, so one table serves all."""

import re
from collections.abc import Iterable, Mapping

from database import whole_characters
from providers.base import Fault, Overflow, ProviderError

ANY = range(1000)
#: An error sent in mid-stream may carry no status.
NO_STATUS = 0
DETAIL_CHARACTERS = 500
# A relay may name a key of its own, and OpenAI repeats a key's ends around a row of stars.
LIKE_A_KEY = re.compile(
    r"\b(?:sk-|gsk_|xai-|hf_|AIza|AQ\.|Bearer )[\w.*-]+|[\w-]*\*{3,}[\w-]*|\w{32,}", re.ASCII
)

NO_IMAGES = (
    r"(support|required for) (image input|images|vision)|image input is not supported|not a multimodal"
    r"|unknown variant .image_url|image_url is only supported"
)

# The first row whose status and wording both fit decides.
RULES = (
    (Fault.BAD_KEY, ANY, r"api_key_invalid|invalid_api_key|api key (not valid|expired)"),
    (Fault.REGION, ANY, r"location is not supported|unsupported_country|in your (country|region)"),
    (Fault.NO_CREDIT, {402}, r""),
    (Fault.NO_CREDIT, ANY, r"insufficient[_ ](\w+_)?(quota|balance)|credits are depleted|spending cap"),
    (Fault.NO_CREDIT, {400, 403}, r"arrearage|key limit exceeded"),
    (Fault.BLOCKED, {403}, r"flagged|moderation"),
    (Fault.BAD_KEY, {401}, r""),
    (Fault.BAD_KEY, {403}, r"api.?key|permission_denied|unauthori[sz]ed|authenticat"),
    (Fault.NO_IMAGES, {400, 404, 415, 422, 500, NO_STATUS}, NO_IMAGES),
    # What answers at a wrong address has never heard of models.
    (Fault.GARBLED, {404}, r"<html|(page|file) not found|'detail': 'not found'"),
    (Fault.GARBLED, {405, *range(300, 400)}, r""),
    # OpenRouter has the model, but not with what the request or the account asks for.
    (Fault.REJECTED, {404}, r"no endpoints found (that|matching)|no allowed providers"),
    (Fault.MODEL_GONE, {404, 410}, r""),
    (Fault.MODEL_GONE, ANY, r"model.not.(exist|found)|not a valid model|does not support chat"),
    # A quota of nothing is still reported as one per day or per minute.
    (Fault.NO_QUOTA, {429, NO_STATUS}, r"limit: 0\b"),
    # An error for the day's quota may name the minute's quota as well.
    (Fault.DAILY_QUOTA, {429, NO_STATUS}, r"per.?day"),
    (Fault.TOO_LONG, {413}, r""),
    (Fault.TOO_LONG, {429}, r"request too large"),
    (Fault.MINUTE_QUOTA, {429, NO_STATUS}, r"per.?min|rate.?limit|retrydelay"),
    (Fault.TOO_LONG, ANY, r"context.(length|size|window)|token count|maximum model length|payload size"),
    (Fault.TOO_LONG, ANY, r"range of input length|exceeded model token limit|(prompt|input) is too long"),
    (Fault.TOO_LONG, ANY, r">= n_ctx"),
    (Fault.THINKING_LEVEL, {400, 422}, r"thinking.?(level|budget)|support thinking|reasoning.effort"),
    (Fault.BLOCKED, ANY, r"content.(filter|policy|exists risk)|data_inspection_failed"),
    # Ollama answers 500 to what no retry will cure.
    (Fault.REJECTED, {500}, r"more system memory"),
    (Fault.REJECTED, {NO_STATUS}, r"invalid_request"),
    (Fault.OVERLOADED, {408, 429, NO_STATUS, *range(500, 600)}, r""),
)

# What comes just before each figure in an error response for length.
BEFORE_TOKENS = (
    r"n_prompt_tokens|n_keep|keep the first|resulted in|requested(?: about)?|request has"
    r"|prompt contains(?: at least)?|input token count|prompt \(length|is too long"
)
BEFORE_LIMIT = (
    r"n_ctx|context length (?:is|of only)|tokens allowed|maximum model length of|should be \[1,"
    r"|limit|model with|tokens >"
)


def classify(
    status: object, body: object, headers: Mapping[str, str], secrets: Iterable[str]
) -> ProviderError:
    code = status if isinstance(status, int) else NO_STATUS
    wording = str(body).lower()
    fits = (fault for fault, statuses, pattern in RULES if code in statuses and re.search(pattern, wording))
    return ProviderError(
        next(fits, Fault.REJECTED),
        retry_after=_seconds_to_wait(wording, headers),
        detail=_without_keys(_message_in(body), secrets),
        overflow=Overflow(_figure(BEFORE_TOKENS, wording), _figure(BEFORE_LIMIT, wording)),
    )


def _figure(before: str, wording: str) -> int | None:
    """A count of tokens. One in other units, such as a limit on a request's bytes, is of no use."""
    found = re.search(rf"(?:{before})[\s:('\"]{{1,4}}([1-9]\d{{2,8}})\b(?! ?(?:bytes|char|[km]b))", wording)
    return int(found[1]) if found else None


def _message_in(body: object) -> str:
    match body:
        # OpenRouter's own message says only that the service behind it failed.
        case {"metadata": {"raw": inner}} | {"error": inner} | {"message": inner} | {"detail": inner}:
            return _message_in(inner)
    return str(body or "")


def _without_keys(message: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        message = message.replace(secret, "…")
    # Cut twice: first to bound the search, and last so that no key is cut to where it is not recognised.
    message = LIKE_A_KEY.sub("…", message[: 4 * DETAIL_CHARACTERS])
    return whole_characters(" ".join(message.split())[:DETAIL_CHARACTERS])


def _seconds_to_wait(wording: str, headers: Mapping[str, str]) -> float | None:
    seconds = r"(\d+(?:\.\d+)?)"
    asked = re.search(rf"retrydelay\W+{seconds}s", wording) or re.fullmatch(
        seconds, headers.get("retry-after", "")
    )
    return float(asked[1]) if asked else None
