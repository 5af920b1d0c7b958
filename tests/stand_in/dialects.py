"""The two wire formats. An instance words one reply."""

import base64
import itertools
import json

from tests.stand_in import tool_rules
from tests.stand_in.script import Call, Http, Received, Result
from tests.stand_in.tool_rules import fields, signature_of

RPC = "type.googleapis.com/google.rpc."
CALL_NUMBERS = itertools.count(1)


class Dialect:
    #: What follows the last event.
    last_word = b""

    def __init__(self, received):
        self.received = received
        self.tokens_in = received.tokens or len(received.text) // 4 + 1
        self.tokens_out = 0
        self.calls_made = 0

    def refusal(self):
        """The response to options that the real service would not take for this model, if any."""

    def call(self, call):
        """The chunks of one call."""
        call_id = f"call_{next(CALL_NUMBERS)}" if call.id is ... else call.id
        chunks = self._call(call, {} if call_id is None else {"id": call_id})
        self.calls_made += 1
        return chunks

    @staticmethod
    def event(data):
        return b"data: %b\r\n\r\n" % json.dumps(data, ensure_ascii=False).encode(errors="backslashreplace")


class Gemini(Dialect):
    _malformed = ""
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
        model = path.partition("/models/")[2].partition(":")[0]
        every_part = [part for _, parts in turns for part in parts]
        declared = [each for group in fields(body.get("tools", []), "functionDeclarations") for each in group]
        return Received(
            model=model,
            tools=fields(declared, "name"),
            may_call=bool(declared) and Gemini._mode(body) != "NONE",
            calls=[
                Call(each["name"], each["args"], each.get("id"))
                for each in fields(every_part, "functionCall")
            ],
            results=[
                Result(each["name"], text_in({"functionResponse": each}), "error" in each["response"])
                for each in fields(every_part, "functionResponse")
            ],
            runs_code=bool(fields(body.get("tools", []), "codeExecution")),
            tool_flaws=list(tool_rules.gemini_flaws(model, body)),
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

    @staticmethod
    def _mode(body):
        return body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")

    @staticmethod
    def bad_request(message):
        return Http(400, {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})

    def no_tools(self):
        return self.bad_request(f"Function calling is not enabled for models/{self.received.model}")

    @property
    def streams(self):
        return ":streamGenerateContent" in self.received.path

    def refusal(self):
        thinking = self.received.body.get("generationConfig", {}).get("thinkingConfig", {})
        has_level = "thinkingLevel" in thinking or "thinking_level" in thinking
        if has_level and self.received.model.startswith("gemini-2.5"):
            return self.bad_request("Thinking level is not supported for this model.")
        if tool_rules.is_image_model(self.received.model):
            if thinking:
                return self.bad_request("Thinking is not enabled for this model.")
            if self.received.runs_code:
                return self.bad_request("Code execution is not enabled for this model.")
            return self.no_tools() if self.received.tools else None
        return self._refusal_to_combine() if self.received.tools and self.received.runs_code else None

    def _refusal_to_combine(self):
        body = self.received.body
        if tool_rules.is_gemini_2(self.received.model):
            return self.bad_request("Tool use with function calling is unsupported")
        if (
            not body.get("toolConfig", {}).get("includeServerSideToolInvocations")
            or self._mode(body) == "AUTO"
        ):
            return self.bad_request(
                "Please enable tool_config.include_server_side_tool_invocations "
                "to use Built-in tools with Function calling."
            )
        return None

    def _call(self, call, identity):
        if isinstance(call.arguments, str):
            self._malformed = f"Malformed function call: default_api.{call.name}({call.arguments}"
            return []
        part = {"functionCall": {**identity, "name": call.name, "args": call.arguments}}
        return [self._chunk(part if self.calls_made else self._signed(part))]

    def code(self, run):
        identity = {"id": f"code_{next(CALL_NUMBERS)}"}
        parts = [
            {"executableCode": {**identity, "language": "PYTHON", "code": run.code}},
            {"codeExecutionResult": {**identity, "outcome": run.outcome, "output": run.output}},
        ]
        return [self._chunk(self._signed(part)) for part in parts]

    def image(self, image):
        part = {
            "inlineData": {"mimeType": image.media_type, "data": base64.b64encode(image.content).decode()}
        }
        return self._chunk(part | {"thought": True} if image.is_draft else self._signed(part))

    def _signed(self, part):
        return part | {"thoughtSignature": signature_of(self.received.model)}

    def text(self, text):
        return self._chunk({"text": text})

    def thought(self, text):
        return self._chunk({"text": text, "thought": True})

    def ending(self, reason):
        if self._malformed:
            return [
                self._chunk(
                    {"text": ""}, finishReason="MALFORMED_FUNCTION_CALL", finishMessage=self._malformed
                )
            ]
        if self.calls_made:
            return [self._chunk({"text": ""}, finishReason=reason)]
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
        turns, calls, results, last_role = [], {}, [], None
        for message in body.get("messages", []):
            role, content = message["role"], message.get("content") or ""
            parts = [{"text": content}] if isinstance(content, str) else content
            if made := message.get("tool_calls"):
                functions = fields(made, "function")
                parts = [*(parts if content else ()), *({"text": each["arguments"]} for each in functions)]
                for call, function in zip(made, functions, strict=True):
                    calls[call.get("id")] = Call(
                        function["name"], parsed(function["arguments"]), call.get("id")
                    )
            if role == "tool" and (call := calls.get(message.get("tool_call_id"))):
                results.append(
                    Result(call.name, content.removeprefix("Error: "), content.startswith("Error: "))
                )
            if last_role == "tool" and role in {"tool", "user"}:
                turns[-1][1].extend(parts)
            else:
                turns.append(({"assistant": "model", "tool": "user", "model": None}.get(role, role), parts))
            last_role = role
        system = turns.pop(0)[1] if turns and turns[0][0] == "system" else []
        urls = [part["image_url"]["url"] for _, parts in turns for part in parts if "image_url" in part]
        files = [url.removeprefix("data:").split(";base64,") for url in urls]
        return Received(
            model=body.get("model", ""),
            tools=[tool["function"]["name"] for tool in body.get("tools", [])],
            may_call=bool(body.get("tools")) and body.get("tool_choice") != "none",
            calls=list(calls.values()),
            results=results,
            tool_flaws=list(tool_rules.openai_flaws(body.get("model", ""), body)),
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
        if tool_rules.is_behind_openrouter(self.received.model):
            return self._chunk({"content": "", "reasoning": text, **self._detail(text=text)})
        return self._chunk({"content": None, "reasoning_content": text})

    @staticmethod
    def bad_request(message):
        return Http(400, {"error": {"message": message, "type": "invalid_request_error", "code": None}})

    def no_tools(self):
        return self.bad_request(f"registry.ollama.ai/library/{self.received.model} does not support tools")

    def _call(self, call, identity):
        model, place = self.received.model, {"index": self.calls_made}
        written = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        opening = {**place, **identity, "type": "function", "function": {"name": call.name, "arguments": ""}}
        deltas = []
        if not self.calls_made and tool_rules.is_behind_openrouter(model):
            deltas.append(self._detail(signature=signature_of(model)))
        if not self.calls_made and model.startswith("gemini"):
            opening["extra_content"] = {"google": {"thought_signature": signature_of(model)}}
        halves = (written[: len(written) // 2], written[len(written) // 2 :])
        fragments = [opening, *({**place, "function": {"arguments": half}} for half in halves)]
        return [self._chunk(delta) for delta in [*deltas, *({"tool_calls": [each]} for each in fragments)]]

    @staticmethod
    def _detail(**content):
        return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **content}]}

    def ending(self, reason):
        is_calling = self.calls_made and reason == "STOP"
        last = self._chunk({}, "tool_calls" if is_calling else self.REASONS.get(reason, reason))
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
    return ("" if role == "model" else "\n").join(text for text in map(text_in, parts) if text is not None)


def text_in(part):
    match part:
        case {"functionCall": {"args": arguments}}:
            return json.dumps(arguments, ensure_ascii=False)
        case {"functionResponse": {"response": {"output": text} | {"error": text}}}:
            return text
    return part.get("text")


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def is_empty(parts):
    return not parts or any(not part or not part.get("text", "a file").strip() for part in parts)
