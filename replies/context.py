"""How much of a window fits into a model's request."""

from collections.abc import Sequence
from dataclasses import dataclass

from config import BYTES_PER_TOKEN, current_settings
from memory import Attached, Pair, Question, Window
from providers.base import Model

TEXT_FILES_SHARE = 0.6
RECALL_SHARE = 0.2


@dataclass(frozen=True)
class Context:
    """Everything is oldest first."""

    pairs: Sequence[Pair]
    unanswered: Sequence[Question]
    files: Sequence[Attached]
    #: Whether the model is missing earlier turns of this chat.
    partial: bool

    @property
    def turn_ids(self) -> list[int]:
        answered = [question for pair in self.pairs for question in pair.questions]
        return [question.turn_id for question in (*answered, *self.unanswered)]


def recall_tokens(model: Model) -> int:
    return min(current_settings().recall_tokens, int(model.context_tokens * RECALL_SHARE))


def text_file_bytes(model: Model) -> int:
    return int(model.context_tokens * BYTES_PER_TOKEN * TEXT_FILES_SHARE)


def fitting_files(files: Sequence[Attached], model: Model) -> list[Attached]:
    """The files that the model can take, the newest having first call on its room."""
    room = {True: text_file_bytes(model), False: model.file_bytes}
    kept = []
    for file in reversed(files):
        if (file.is_text or file.media_type in model.media_types) and file.size <= room[file.is_text]:
            room[file.is_text] -= file.size
            kept.append(file)
    return kept[::-1]


def fit(window: Window, model: Model, *, taken: int = 0, new_files: Sequence[Attached] = ()) -> Context:
    """Drop whole pairs, oldest first, until the window fits beside `taken` bytes of other text."""
    # A question is never sent without its own files: the model would answer as if it had read them.
    older = [file for file in fitting_files([*window.files, *new_files], model) if file not in new_files]
    files = [*older, *new_files]
    room = (model.context_tokens - recall_tokens(model)) * BYTES_PER_TOKEN
    room -= taken + sum(file.size for file in files if file.is_text)
    unanswered, pairs = [], []
    for question in reversed(window.unanswered):
        if (room := room - len(question.text.encode())) < 0:
            break
        unanswered.append(question)
    for pair in reversed(window.pairs):
        if (room := room - pair.size) < 0:
            break
        pairs.append(pair)
    partial = window.trimmed or len(pairs) < len(window.pairs)
    return Context(pairs[::-1], unanswered[::-1], files, partial)


@dataclass(frozen=True)
class Overview:
    """What the page says about the next request."""

    #: The turn at which the window begins, if any come before it.
    begins_at: int | None
    file_ids: frozenset[int]
    #: Files that the user still wants given, but that the model cannot take.
    left_out: Sequence[Attached]


def overview(window: Window, model: Model) -> Overview:
    fitted = fit(window, model)
    file_ids = frozenset(file.id for file in fitted.files)
    begins_at = fitted.pairs[0].questions[0].turn_id if fitted.partial and fitted.pairs else None
    return Overview(begins_at, file_ids, [file for file in window.files if file.id not in file_ids])
