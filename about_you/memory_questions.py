"""Recognises messages that ask what is remembered, however they are worded."""

from enum import StrEnum

from recall.extension import current_recall

MOST_CHARACTERS = 200
#: Below this probability by its words alone, a message is not worth waiting for its vector.
LEAST_BY_WORDS = 0.01
LEAST_PROBABILITY = 0.3


class MemoryQuestion(StrEnum):
    #: "Where were we?"
    RESUME = "resume"
    #: "What have we talked about lately?"
    OVERVIEW = "overview"
    #: "What do you know about me?"
    PROFILE = "profile"


def asked_in(message: str) -> MemoryQuestion | None:
    from about_you.classifier import likeliest_question

    if len(message) > MOST_CHARACTERS or likeliest_question(message)[1] < LEAST_BY_WORDS:
        return None
    question, probability = likeliest_question(message, current_recall().embedder.embed_query(message))
    return question if probability >= LEAST_PROBABILITY else None
