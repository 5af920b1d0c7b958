"""Older text found again: quoted to the model, and searched by the user.

Importing this is cheap: numpy and the index are loaded when first needed.
"""

from recall.extension import Recall
from recall.quotes import INSTRUCTIONS, Quote, present
from recall.service import (
    delete_saved_index,
    embed_all,
    embedding_problem,
    finder_for,
    save_index,
    search,
    search_by_meaning,
    start_embedding,
    turns_like,
    warm,
)
from recall.tables import unverified_turns

__all__ = [
    "INSTRUCTIONS",
    "Quote",
    "Recall",
    "delete_saved_index",
    "embed_all",
    "embedding_problem",
    "finder_for",
    "present",
    "save_index",
    "search",
    "search_by_meaning",
    "start_embedding",
    "turns_like",
    "unverified_turns",
    "warm",
]
