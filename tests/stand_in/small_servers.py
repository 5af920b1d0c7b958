"""Makes the stand-in behave as the servers do that have a small context."""

import re

from tests.stand_in.script import Http

TOKEN = re.compile(rb" ?[a-zA-Z]{1,6}|.", re.DOTALL)
IMAGE_TOKENS = 768


def count(texts, images=0):
    """Like a tokenizer made for English: a token for a short word, for a digit and for any other byte."""
    return sum(len(TOKEN.findall(text.encode())) + 5 for text in texts) + images * IMAGE_TOKENS


class Refusing:
    """Has only OpenAI's format. `wording` is its refusal, which may hold `{tokens}` and `{limit}`."""

    def __init__(self, stand_in, limit, wording="Context size has been exceeded.", count=count):
        self.stand_in, self.limit, self.wording, self.count = stand_in, limit, wording, count
        #: The requests that did not fit.
        self.overflows = []
        stand_in.default = self.answer

    def answer(self, request):
        request.tokens = self.count(
            [request.system, *(text for _, text in request.messages)], len(request.files)
        )
        if request.tokens <= self.limit:
            return ["Fine."]
        self.overflows.append(request)
        return self.overflow(request)

    def overflow(self, request):
        return [
            Http(400, {"error": {"message": self.wording.format(tokens=request.tokens, limit=self.limit)}})
        ]


class LlamaCpp(Refusing):
    def __init__(self, stand_in, limit):
        super().__init__(stand_in, limit)
        stand_in.routes["/props"] = lambda _: Http(
            200, {"default_generation_settings": {"n_ctx": self.limit}}
        )

    def overflow(self, request):
        message = (
            f"request ({request.tokens} tokens) exceeds the available context size ({self.limit} tokens)"
        )
        return [
            Http(400, {"error": {"message": message, "n_prompt_tokens": request.tokens, "n_ctx": self.limit}})
        ]


class Truncating(Refusing):
    """Loads its model at the first request, and answers one that is too long as if nothing were wrong."""

    #: The length that the model is loaded with.
    loaded = None

    def answer(self, request):
        self.loaded = self.limit
        return super().answer(request)

    def overflow(self, request):
        request.tokens = self.limit
        return ["Fine."]


class Ollama(Truncating):
    def __init__(self, stand_in, limit, **options):
        super().__init__(stand_in, limit, **options)
        stand_in.routes |= {"/api/ps": self._running, "/api/generate": self._load, "/api/chat": self._chat}

    def _running(self, _):
        models = [{"name": "llama3.2:latest", "context_length": self.loaded}] if self.loaded else []
        return Http(200, {"models": models})

    def _load(self, _):
        self.loaded = self.limit
        return Http(200, {"done_reason": "load"})

    def _chat(self, body):
        if body.get("think") not in (None, True, False, "low", "medium", "high"):
            return Http(400, {"error": "invalid think value"})
        messages = body["messages"]
        images = sum(len(message.get("images", ())) for message in messages)
        tokens = self.count([message["content"] for message in messages], images)
        if tokens > self.limit and body.get("truncate") is False:
            return Http(400, {"error": "the input length exceeds the context length"})
        return Http(200, {"prompt_eval_count": min(tokens, self.limit)})


class LMStudio(Truncating):
    def __init__(self, stand_in, limit, **options):
        super().__init__(stand_in, limit, **options)
        for path in "/props", "/api/ps", "/api/v1/models":
            stand_in.routes[path] = lambda _: Http(200, {"error": "Unexpected endpoint or method."})
        self._list_models()

    def _list_models(self):
        def listing(_):
            instances = [{"id": "llama3.2", "config": {"context_length": self.loaded}}] if self.loaded else []
            model = {"key": "llama3.2", "max_context_length": 131_072, "loaded_instances": instances}
            return Http(200, {"models": [model]})

        self.stand_in.routes["/api/v1/models"] = listing


class OlderLMStudio(LMStudio):
    def _list_models(self):
        def listing(_):
            state = {"state": "loaded", "loaded_context_length": self.loaded} if self.loaded else {}
            model = {"id": "llama3.2", "max_context_length": 131_072, "state": "not-loaded"}
            return Http(200, {"data": [model | state]})

        self.stand_in.routes["/api/v0/models"] = listing
