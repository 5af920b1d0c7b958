"""The two wire formats. An instance words one reply."""

import base64
import json

from tests.stand_in.script import Http, Received

RPC = "type.googleapis.com/google.rpc."


class Dialect:
    #: What follows the last event.
    last_word = b""

    def __init__(self, received):
        self.received = received
        self.tokens_in = received.tokens or len(received.text) // 4 + 1
        self.tokens_out = 0

    def refusal(self):
        """The response to options that the real service would not take for this model, if any."""

    @staticmethod
    def event(data):
        return b"data: %b\r\n\r\n" % json.dumps(data, ensure_ascii=False).encode(errors="backslashreplace")


class Gemini(Dialect):
    FAILURES = {  # noqa: RUF012
        "bad_key": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        "region": (400, "FAILED_PRECONDITION", "User location is not supported for the API use."),
        "model_gone": (404, "NOT_FOUND", "This model is not found for API version v1beta."),
        "minute_quota": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
        "daily_quota": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
        "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
        "too_long": (400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens."),
        "rejected": (400, "INVALID_ARGUMENT", "Request contains an invalid argument."),
    }

    @staticmethod
    def read(path, headers, body):
        turns = [(content.get("role"), content.get("parts", [])) for content in body.get("contents", [])]
        blobs = [part.get("inlineData") or part.get("inline_data") for _, parts in turns for part in parts]
        return Received(
            model=path.partition("/models/")[2].partition(":")[0],
            system=joined(body.get("systemInstruction", {}).get("parts", [])),
            messages=[(role, joined(parts, role)) for role, parts in turns],
            files=[
                (blob.get("mimeType") or blob["mime_type"], base64.urlsafe_b64decode(blob["data"]))
                for blob in blobs
                if blob
            ],
            body=body,
            has_empty_turn=any(is_empty(parts) for _, parts in turns),
            key=headers.get("x-goog-api-key", ""),
        )

    @staticmethod
    def listing(models):
        return {"models": models}

    @property
    def streams(self):
        return ":streamGenerateContent" in self.received.path

    def refusal(self):
        thinking = self.received.body.get("generationConfig", {}).get("thinkingConfig", {})
        has_level = "thinkingLevel" in thinking or "thinking_level" in thinking
        if has_level and self.received.model.startswith("gemini-2.5"):
            message = "Thinking level is not supported for this model."
            return Http(400, {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})
        return None

    def text(self, text):
        return self._chunk({"text": text})

    def thought(self, text):
        return self._chunk({"text": text, "thought": True})

    def ending(self, reason):
        return [self._chunk({"text": "", "thoughtSignature": "c2lnbmVk"}, finishReason=reason)]

    def whole(self, text, reason):
        return self._chunk({"text": text}, finishReason=reason)

    def failure(self, fail):
        if fail.kind == "blocked":
            return Http(200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
        code, status, message = self.FAILURES[fail.kind]
        details = []
        if fail.kind == "bad_key":
            details.append({"@type": RPC + "ErrorInfo", "reason": "API_KEY_INVALID"})
        if code == 429:
            periods = ["Minute", "Day"] if fail.kind == "daily_quota" else ["Minute"]
            violations = [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"} for period in periods]
            details.append({"@type": RPC + "QuotaFailure", "violations": violations})
        if fail.retry_after is not None:
            details.append({"@type": RPC + "RetryInfo", "retryDelay": f"{fail.retry_after:g}s"})
        message += f" (key {self.received.key})"
        return Http(code, {"error": {"code": code, "message": message, "status": status, "details": details}})

    def _chunk(self, part, **candidate):
        return {
            "candidates": [{"content": {"parts": [part], "role": "model"}, "index": 0, **candidate}],
            "usageMetadata": {
                "promptTokenCount": self.tokens_in,
                "candidatesTokenCount": self.tokens_out,
                "totalTokenCount": self.tokens_in + self.tokens_out,
            },
            "modelVersion": self.received.model,
            "responseId": "stand-in",
        }


class OpenAI(Dialect):
    last_word = b"data: [DONE]\n\n"
    REASONS = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "content_filter"}  # noqa: RUF012
    FAILURES = {  # noqa: RUF012
        "bad_key": (401, "invalid_api_key", "Incorrect API key provided."),
        "region": (403, "unsupported_country_region_territory", "Country or territory not supported."),
        "model_gone": (404, "model_not_found", "The model does not exist."),
        "minute_quota": (429, "rate_limit_exceeded", "Rate limit reached on requests per min (RPM)."),
        "daily_quota": (429, "rate_limit_exceeded", "Rate limit reached on requests per day (RPD)."),
        "overloaded": (503, None, "The server is overloaded."),
        "blocked": (400, "content_filter", "The prompt was filtered."),
        "too_long": (400, "context_length_exceeded", "This model's maximum context length is 8192 tokens."),
        "rejected": (400, "invalid_value", "The request is not valid."),
    }

    @staticmethod
    def read(path, headers, body):
        turns = []
        for message in body.get("messages", []):
            content = message.get("content") or ""
            parts = [{"text": content}] if isinstance(content, str) else content
            turns.append(({"assistant": "model", "model": None}.get(message["role"], message["role"]), parts))
        system = turns.pop(0)[1] if turns and turns[0][0] == "system" else []
        urls = [part["image_url"]["url"] for _, parts in turns for part in parts if "image_url" in part]
        files = [url.removeprefix("data:").split(";base64,") for url in urls]
        return Received(
            model=body.get("model", ""),
            system=joined(system),
            messages=[(role, joined(parts, role)) for role, parts in turns],
            files=[(media_type, base64.b64decode(data)) for media_type, data in files],
            body=body,
            has_empty_turn=any(is_empty(parts) for _, parts in turns),
            key=headers.get("authorization", "").removeprefix("Bearer "),
        )

    @staticmethod
    def listing(models):
        return {"object": "list", "data": models}

    @property
    def streams(self):
        return bool(self.received.body.get("stream"))

    def text(self, text):
        return self._chunk({"content": text})

    def thought(self, text):
        return self._chunk({"content": None, "reasoning_content": text})

    def ending(self, reason):
        last = self._chunk({}, self.REASONS.get(reason, reason))
        if not self.received.body.get("stream_options", {}).get("include_usage"):
            return [last]
        return [last, last | {"choices": [], "usage": self._usage()}]

    def whole(self, text, reason):
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": self.REASONS.get(reason, reason)}
        return self._chunk({}) | {"object": "chat.completion", "choices": [choice], "usage": self._usage()}

    def failure(self, fail):
        status, code, message = self.FAILURES[fail.kind]
        kind = "server_error" if status >= 500 else "invalid_request_error"
        error = {"message": f"{message} (key {self.received.key})", "type": kind, "code": code}
        headers = {} if fail.retry_after is None else {"Retry-After": f"{fail.retry_after:g}"}
        return Http(status, {"error": error}, headers)

    def _usage(self):
        return {
            "prompt_tokens": self.tokens_in,
            "completion_tokens": self.tokens_out,
            "total_tokens": self.tokens_in + self.tokens_out,
        }

    def _chunk(self, delta, reason=None):
        return {
            "id": "chatcmpl-stand-in",
            "object": "chat.completion.chunk",
            "created": int(self.received.at),
            "model": self.received.model,
            "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
        }


def joined(parts, role="user"):
    """An answer's parts run on from one another."""
    return ("" if role == "model" else "\n").join(part["text"] for part in parts if "text" in part)


def is_empty(parts):
    return not parts or any(not part or not part.get("text", "a file").strip() for part in parts)
