"""One completion being made. It has a thread of its own, so that its request can notice a hang-up."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from queue import SimpleQueue
from threading import Thread
from typing import Any, Literal

from flask import Flask, current_app, g

from accounts import api_tokens
from api.errors import ApiError
from api.v1 import faults, images, memory_report, own_words, prompt
from api.v1.conversation import Conversation
from api.v1.schema import CompletionRequest
from api.v1.stored_chats import StoredHistory, is_stored
from database import OUTAGES, db, release_connection, writing
from errors import UserError
from models import ApiToken, Status, Turn, Usage, User
from parts import Text, Thought, ToolCall
from privacy import SHARED_MEMORY, reach_of
from providers.base import Fault, Model, ProviderError
from replies import steps, tool_loop
from replies.answer import Answer
from replies.generation import Generation
from replies.prompt import AnswerSoFar, Prompt
from replies.tool_loop import ToolUse
from tools.base import Caller, Tool

log = logging.getLogger(__name__)

FinishReason = Literal["stop", "length", "content_filter", "tool_calls"]

#: The protocol counts these as ways for an answer to end, and not as errors.
FINISH_REASONS: dict[Fault, FinishReason] = {
    Fault.TOKEN_LIMIT: "length",
    Fault.SAFETY: "content_filter",
    Fault.RECITATION: "content_filter",
}
ENDING_SECONDS = 5


class Completion(Generation):
    """The `tool_loop.LoopHost` for a request to the API."""

    def __init__(
        self, token: ApiToken, asked: CompletionRequest, conversation: Conversation, model: Model
    ) -> None:
        caller = Caller(token.user_id, model.provider.recipient, reach=reach_of(token) or SHARED_MEMORY)
        super().__init__(model, caller, Answer())
        self.asked = asked
        #: The answer as it comes, and then None. By that time everything below is final.
        self.fragments: SimpleQueue[Text | Thought | None] = SimpleQueue()
        self.finish_reason: FinishReason = "stop"
        #: To the client's own tools.
        self.calls: list[ToolCall] = []
        self.error: UserError | None = None
        self.memory: dict[str, Any] = {"reach": token.reach, "chat_id": None}
        self._token_id, self._conversation = token.id, conversation
        #: As the request has just read it, which is new enough for the first prompt.
        self._first_token: ApiToken | None = token
        #: As they came, for a chat that is stored.
        self._files = conversation.current.files
        self._is_stored = is_stored(token, asked)
        self._cut_off_by: Fault | None = None
        self._used: tuple[prompt.MemoryUsed, StoredHistory] | None = None
        app = current_app._get_current_object()  # type: ignore[attr-defined]
        self._thread = Thread(target=self._run, args=(app, g.get("request_id")), daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Hang up on the model, unless it has finished."""
        self.cancellation.set()
        self._thread.join(ENDING_SECONDS)

    def find_tools(self) -> Sequence[Tool]:
        token = self._token()
        return prompt.memory_tools(self.asked, token, self.caller)

    def commit(self) -> None:
        """Nothing is kept of an answer until it ends."""
        release_connection()

    def _run(self, app: Flask, request_id: str | None) -> None:
        with app.app_context():
            g.request_id = request_id
            try:
                self._generate()
                # The answer is the client's even if a full disk then refuses the rest.
                self._report_memory()
                self._count_usage()
                self._store()
            except Exception:
                log.exception("A completion was not recorded")
            finally:
                self.fragments.put(None)

    def _generate(self) -> None:
        try:
            self._conversation = images.with_copies(
                self._conversation, self.model, self.caller.user_id, self.cancellation
            )
            tool_loop.run(self)
        except ProviderError as error:
            if error.fault in FINISH_REASONS:
                self.finish_reason, self._cut_off_by = FINISH_REASONS[error.fault], error.fault
            # A stop sequence may come before the first word.
            elif not (error.fault is Fault.EMPTY and self.asked.options.stop):
                self.error = faults.as_api_error(error, self.asked)
                log.info("completion fault=%s", error.fault)
        except UserError as error:
            self.error = error
        except OUTAGES:
            log.exception("Storage failed")
            self.error = ApiError("The server cannot reach its storage. Try again in a moment.", 503)
        except Exception:
            log.exception("A completion failed")
            self.error = faults.as_api_error(ProviderError(Fault.INTERNAL), self.asked)
        release_connection()

    def _token(self) -> ApiToken:
        """As it is now, and so is everything that is read after it."""
        if first := self._first_token:
            self._first_token = None
            return db.session.merge(first, load=False)
        db.session.expunge_all()
        if (token := api_tokens.find_again(self._token_id)) is None:
            raise ApiError("This token has just been revoked.", 401, code="invalid_api_key")
        # Its project may have stopped being separate.
        self.caller = replace(self.caller, reach=reach_of(token) or SHARED_MEMORY)
        return token

    def _next_prompt(self, tool_use: ToolUse) -> Prompt:
        self.answer.take_back()
        token, so_far = self._token(), AnswerSoFar(self.answer.parts, tool_use)
        history = StoredHistory(token, self._conversation)
        built, used = prompt.build(
            self.asked,
            history.in_force(),
            token,
            self.caller,
            self._prepared,
            self._capacity,
            so_far,
            history.window,
        )
        self._used = used, history
        release_connection()
        return prompt.after(built, self.prompt if so_far.parts else None, self.usage.tokens_out or 0)

    def _asks_about_image(self, asked: Prompt) -> bool:
        return bool(self._conversation.files)

    def _wait_to_retry(self, error: ProviderError) -> bool:
        """Clients try again by themselves, and are told how long to wait."""
        return False

    def _show(self, fragment: Text | Thought) -> None:
        if fragment.text:
            self.fragments.put(fragment)

    def _handle_call(self, call: ToolCall, place: int, tool_use: ToolUse) -> None:
        if not self.asked.tools:
            super()._handle_call(call, place, tool_use)
        elif self.asked.tool_choice == "none":
            # Some servers let their model call even so.
            if not self._has_said_something:
                raise ProviderError(Fault.BAD_CALL)
        elif self.asked.parallel_tool_calls or not self.calls:
            self.calls.append(call)
            self.finish_reason = "tool_calls"

    def _count_usage(self) -> None:
        with writing():
            if User.lock(self.caller.user_id):
                Usage.add(
                    self.caller.user_id,
                    self.model.provider.name,
                    self._model_name,
                    messages=1,
                    failures=int(self.error is not None),
                    tokens_in=self.usage.tokens_in or 0,
                    tokens_out=self.usage.tokens_out or 0,
                )

    def _report_memory(self) -> None:
        if self._used and not self.error:
            used, history = self._used
            self.memory |= memory_report.of(used, self.answer.parts, self.caller)
            self.memory["turns_left_out"] = history.left_out

    def _store(self) -> None:
        is_final = self.answer.text.strip() and not (self.calls or self.error)
        if not (self._is_stored and is_final and self.prompt and self._used):
            return
        _, history = self._used
        if token := api_tokens.find_again(self._token_id):
            typed = own_words.typed_in(self.asked, self._conversation)
            turn = self._as_turn(self.prompt)
            self.memory["chat_id"] = history.add(token, turn, self._files, is_typed=bool(typed))

    @property
    def _model_name(self) -> str:
        return (self.usage.model or self._prepared.name)[:255]

    def _as_turn(self, last: Prompt) -> Turn:
        turn = Turn(status=Status.STOPPED if self.cancellation.is_set() else Status.DONE, given=last.given)
        if self._cut_off_by:
            turn.status, turn.fault = Status.FAILED, self._cut_off_by
        turn.parts, turn.recall_failed = steps.closed(self.answer.parts), last.recall_failed
        turn.provider, turn.asked_model, turn.model = self.caller.recipient, self.model.id, self._model_name
        turn.tokens_in, turn.tokens_out = self.usage.tokens_in, self.usage.tokens_out
        turn.duration_ms = round((time.monotonic() - self.started) * 1000)
        return turn
