"""What clients were told and what the model heard, against what is stored."""

from collections import Counter

from bench.faults.errand import ASKS
from bench.faults.model import place_of_question, question_in
from models import Status
from replies.steps import steps_of

ALLOWED_LOSS_SECONDS = 1


def crash_losses(told, turns, crashes):
    """For each interrupted answer that someone watched, the seconds of it that they saw and lost."""
    interrupted = (turn for turn in turns if turn.status is Status.INTERRUPTED and turn.question in told)
    return [
        _loss(seen, turn.answer.split(), crashes)
        for turn in interrupted
        if (seen := told[turn.question].words)
    ]


def _loss(seen, saved, crashes):
    unsaved = [at for word, at in seen.items() if word not in saved]
    if not unsaved:
        return 0
    first, last = min(unsaved), max(unsaved)
    # A slow client is still reading after the crash, which is no time that the server had for saving.
    return max((at for at in crashes if first <= at <= last), default=last) - first


def withdrawn_questions(told, chats):
    """Those that are kept for the message box because their sender asked for it."""
    kept = (message["text"] for chat in chats for message in chat.withdrawn or ())
    return [question for question in kept if question in told and told[question].stopped]


def broken_promises(told, must_remember, turns, withdrawn, stand_in, losses):
    """How often each promise was broken."""
    copies = Counter(turn.question for turn in turns) + Counter(withdrawn)
    done = {turn.question: turn.answer.split() for turn in turns if turn.status is Status.DONE}
    whole_answers = stand_in.default.whole_answers
    return {
        "accepted questions lost": sum(question not in copies for question in told),
        "questions doubled": sum(count > 1 for count in copies.values()),
        "finished answers changed": sum(
            words != done.get(question) for question, news in told.items() for words in news.finished
        ),
        "incomplete answers stored as done": sum(
            words not in whole_answers[question] for question, words in done.items()
        ),
        "answers shown with a gap or a repeat": sum(news.jumbled for news in told.values()),
        "turns left running": sum(turn.unfinished for turn in turns),
        "histories without the last answer": sum(
            _forgot(request, must_remember.get(question_in(request))) for request in stand_in.requests
        ),
        "crashes that cost over a second of text": sum(loss > ALLOWED_LOSS_SECONDS for loss in losses),
    }


def broken_tool_promises(runs, heard, repeats, allowed, turns):
    """`runs` and `heard` must be from before `turns` were read. None of these depends on a clock."""
    stored = {step.arguments["ticket"]: step.result for turn in turns for step in steps_of(turn.parts)}
    return {
        "calls that ran twice": len(runs) - len(set(runs)),
        "finished calls that were made and run again": len(repeats.intersection(runs)),
        "calls that ran without being stored": sum(ticket not in stored for ticket in runs),
        "results that the model heard and that were lost": sum(
            not (result := stored.get(ticket)) or result.is_error for ticket in heard
        ),
        "calls that ran without their click": sum(
            ticket.endswith(ASKS) and ticket not in allowed for ticket in runs
        ),
    }


def _forgot(request, last_word):
    # One message before the question comes the answer before it.
    before = request.messages[: place_of_question(request)][-1:]
    return last_word is not None and not any(text.split()[-1] == last_word for _, text in before)
