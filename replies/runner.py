"""The replies that this worker is running. They outlive their requests."""

import logging
import time
from threading import Thread

from flask import Flask, current_app, g
from sqlalchemy import update

from about_you.extension import current_about_you
from background import PeriodicJob, lag
from database import OUTAGES, db, release_connection, rows_changed, writing
from memory import current_memory
from models import Chat, Status, Turn
from providers.base import Fault, ProviderError
from recall.extension import current_recall
from repeats import withholding
from replies import queue, steps, title_writer
from replies.checkpoints import Checkpoints
from replies.generation import summed
from replies.reply import Activity, Reply

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 0.4
SWEEP_SECONDS = 2
SAVE_AGAIN_SECONDS = 0.5


class ReplyRunner:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._running: dict[int, Reply] = {}
        self._jobs: list[PeriodicJob] = []
        self._checkpoints = Checkpoints()
        self.titles = title_writer.TitleWriter(app)
        self.draining = False
        self._out_of_time = False

    def start(self) -> None:
        self._jobs = [
            PeriodicJob(self._app, self._checkpoint, seconds=CHECKPOINT_SECONDS),
            PeriodicJob(self._app, self._sweep, seconds=SWEEP_SECONDS, delay=0.5),
        ]

    def drain(self, seconds: float) -> None:
        """Take up no more questions, let replies finish, and after `seconds` save the rest as interrupted."""
        self.draining = True
        self._wait_for_all(seconds)
        self._out_of_time = True
        for reply in list(self._running.values()):
            reply.cancellation.set()
        self._wait_for_all(3)
        self.titles.close()

    def close(self) -> None:
        self.drain(0)
        for job in self._jobs:
            job.close()

    def find(self, turn: Turn) -> Reply | None:
        """The reply that is writing this turn, if it runs in this worker."""
        reply = self._running.get(turn.id)
        return reply if reply and reply.claim == turn.claim else None

    def claim_next(self, chat: Chat) -> Turn | None:
        """Claim a locked chat's next question. Hand it to `run` once the claim is committed."""
        return None if self.draining else queue.claim_next(chat)

    def run(self, turn: Turn | None) -> None:
        if turn is not None:
            reply = self._running[turn.id] = Reply(turn, self._checkpoints.commit)
            Thread(target=self._run, args=(reply, g.get("request_id")), daemon=True).start()

    def _run(self, reply: Reply, request_id: str | None) -> None:
        with self._app.app_context():
            g.request_id = request_id
            try:
                status = self._generate(reply)
                if not lag.is_busy:
                    current_about_you().judge_now(reply.turn_id)
                self._save_until_done(reply, status)
                _log(reply, status)
            except Exception:
                log.exception("Reply %s was not saved", reply.turn_id)
            finally:
                if self._running.get(reply.turn_id) is reply:
                    del self._running[reply.turn_id]
                reply.end()
            current_recall().index_now()

    def _generate(self, reply: Reply) -> Status:
        try:
            reply.generate()
        except ProviderError as error:
            reply.fault, reply.fault_detail = error.fault, error.detail or None
        except Exception:
            log.exception("Reply %s failed", reply.turn_id)
            reply.fault = Fault.INTERNAL
        if reply.cancellation.is_set():
            reply.fault = None
            return Status.INTERRUPTED if self._out_of_time or reply.was_given_up else Status.STOPPED
        if reply.fault:
            return Status.FAILED
        return Status.PAUSED if steps.open_calls(reply.answer.parts) else Status.DONE

    def _save_until_done(self, reply: Reply, status: Status) -> None:
        """Hold on to the answer for as long as the database is away or the disk is full."""
        duration_ms = round((time.monotonic() - reply.started) * 1000)
        while True:
            try:
                self._save(reply, status, duration_ms)
                return
            except OUTAGES:
                if self._out_of_time:
                    raise
                release_connection()
                reply.announce(Activity("unsaved"))
                time.sleep(SAVE_AGAIN_SECONDS)

    def _save(self, reply: Reply, status: Status, duration_ms: int, *, judged: bool = False) -> None:
        # The turn was read for the prompt, and may have changed since.
        db.session.expunge_all()
        with writing():
            chat = Chat.lock(reply.chat_id)
            turn = chat.find_turn(reply.turn_id) if chat else None
            if chat is None or turn is None or turn.claim != reply.claim:
                return
            turn.parts, turn.fault, turn.duration_ms = reply.answer.parts, reply.fault, duration_ms
            turn.fault_detail = reply.fault_detail if reply.fault is Fault.REJECTED else None
            turn.model = (reply.usage.model or reply.model.name)[:255]
            turn.tokens_in, turn.tokens_out = reply.usage.tokens_in, reply.usage.tokens_out
            if reply.prompt is not reply.saved_prompt:
                turn.given = reply.prompt.given if reply.prompt else None
            turn.recall_failed = bool(reply.prompt and reply.prompt.recall_failed)
            # Something was taken away during the reply. Looking for repeats of it is too slow for a lock.
            if not (must_judge := turn.withheld and not judged):
                if _was_refused(reply):
                    _leave_out(turn, reply)
                is_stopped = status is Status.PAUSED and turn.stop_requested
                queue.end(chat, turn, Status.STOPPED if is_stopped else status)
                # The accounts have had the earlier requests already.
                total = summed(reply.earlier_usage, reply.usage)
                turn.tokens_in, turn.tokens_out = total.tokens_in, total.tokens_out
                title_job = title_writer.claim(chat, turn, reply.model)
                following = self.claim_next(chat)
        if must_judge:
            withholding.judge_before_ending(turn)
            self._save(reply, status, duration_ms, judged=True)
            return
        # After any other change during the reply, such as a file removed, the window is read again instead.
        if reply.prompt and reply.prompt.version == chat.version - 1 and not turn.refused:
            current_memory().append(turn, reply.prompt.new_files)
        self.run(following)
        if title_job:
            self.titles.start(title_job)

    def _checkpoint(self) -> None:
        self._checkpoints.save(list(self._running.values()))

    def _sweep(self) -> None:
        if not self.draining:
            ours = {reply.chat_id for reply in list(self._running.values())}
            for chat_id in queue.stalled_chats() - ours:
                self.run(queue.recover(chat_id))

    def _wait_for_all(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._running and time.monotonic() < deadline:
            time.sleep(0.02)


def _was_refused(reply: Reply) -> bool:
    """Whether sending this question again would only make the next one fail too."""
    if reply.text.strip() or steps.steps_of(reply.answer.parts):
        return False
    if reply.fault is Fault.REJECTED:
        return bool(reply.prompt and reply.prompt.new_files)
    return reply.fault in {Fault.BLOCKED, Fault.SAFETY, Fault.IMAGE_BLOCKED, Fault.TOO_LONG, Fault.NO_IMAGES}


def _leave_out(turn: Turn, reply: Reply) -> None:
    turn.refused = True
    parent = db.session.get(Turn, turn.parent_id) if turn.parent_id else None
    # Two refusals in a row point at an unanswered question that both were sent with.
    if parent and parent.refused and reply.prompt:
        rows_changed(update(Turn).where(Turn.id.in_(reply.prompt.joined_ids)).values(refused=True))


def _log(reply: Reply, status: Status) -> None:
    first_word = f"{(reply.first_word - reply.started) * 1000:.0f}ms" if reply.first_word else "-"
    outcome = f"outcome={status} fault={reply.fault or '-'}"
    tokens = f"tokens_in={reply.usage.tokens_in} tokens_out={reply.usage.tokens_out}"
    log.info("reply turn=%s %s first_word=%s %s", reply.turn_id, outcome, first_word, tokens)


def current_runner() -> ReplyRunner:
    replies: ReplyRunner = current_app.extensions["replies"]
    return replies
