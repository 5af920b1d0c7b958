"""Judges by meaning whether an answer repeats, in English or Chinese, what the user said in the other."""

from flask import current_app

from config import current_settings
from database import db, release_connection
from local import Unavailable
from recall import tokenising
from repeats.matching import ForgottenText, Sentence

#: In a model-written sample, translations scored 0.54 to 0.76 and other sentences at most 0.46.
LEAST_COSINE = 0.5
MOST_SENTENCES = 10
#: Enough for the model to load. Inside a transaction, others would wait that long too.
SECONDS, SECONDS_WHILE_WRITING = 15, 0.4


def pairs_to_compare(original: ForgottenText, answer: list[Sentence]) -> list[tuple[str, str]]:
    told = [sentence.text for sentence in answer if sentence.is_about_the_user or len(answer) == 1]
    said, told = original.statements[:MOST_SENTENCES], told[:MOST_SENTENCES]
    return [(one, other) for one in said for other in told if _is_chinese(one) != _is_chinese(other)]


def any_means_the_same(pairs: list[tuple[str, str]]) -> bool:
    """False if the embedding model is off or cannot be had."""
    if not current_settings().embeddings:
        return False
    texts = list({text for pair in pairs for text in pair})
    if not (is_writing := db.session.info.get("writing")):
        release_connection()
    timeout = SECONDS_WHILE_WRITING if is_writing else SECONDS
    try:
        found = current_app.extensions["local"].embed(texts, urgent=True, timeout=timeout)
    except Unavailable:
        return False
    vectors = dict(zip(texts, found, strict=True))
    return any(vectors[one] @ vectors[other] >= LEAST_COSINE for one, other in pairs)


def _is_chinese(text: str) -> bool:
    return bool(tokenising.RUN.search(text))
