"""How much of a window fits into a model's request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory import FileGivenAs, Pair, Question, Window, WindowFile
from models import Chat
from providers.base import Model
from replies import earlier
from replies.capacity import RequestFit, TokenBudget
from tokens import MESSAGE, PDF_PAGE, Tokens, estimate

TEXT_FILES_SHARE = 0.6
#: Gemini's limit for one PDF.
MOST_PAGES = 1000
#: For the excerpts of one file that is too long to give whole.
FEWEST_EXCERPT_TOKENS, MOST_EXCERPT_TOKENS = 400, 16_000
#: An image model is given the images of so many answers. Any other gets those of the last alone.
ANSWERS_WITH_IMAGES = 10
#: What the page allows for a message that has not been written yet.
SHORT_MESSAGE = Tokens(ascii=20)


@dataclass(frozen=True)
class FittedWindow:
    """Everything is oldest first."""

    pairs: Sequence[Pair]
    unanswered: Sequence[Question]
    files: Sequence[WindowFile]

    @property
    def turn_ids(self) -> list[int]:
        answered = [question for pair in self.pairs for question in pair.questions]
        return [question.turn_id for question in (*answered, *self.unanswered)]


def fitting_files(files: Sequence[WindowFile], model: Model) -> list[WindowFile]:
    """The files that the model can take, each in its best form, the newest having first call on its room."""
    text_tokens, file_bytes = model.context_tokens * TEXT_FILES_SHARE, model.file_bytes
    kept = []
    for file in reversed(files):
        if file.media_type in model.media_types and file.size <= file_bytes and not _is_too_long(file, model):
            file_bytes -= file.size
            kept.append(file)
        elif (as_text := _as_text(file, text_tokens)) and as_text.tokens.total <= text_tokens:
            text_tokens -= as_text.tokens.total
            kept.append(as_text)
    return kept[::-1]


def own_files(files: Sequence[WindowFile], model: Model, room: TokenBudget) -> list[WindowFile]:
    """A message's own files are all sent: one that seems not to fit goes in its smallest form."""
    fitting = fitting_files(files, replace(model, context_tokens=room.capacity.tokens))
    by_id = {file.id: file for file in fitting}
    return [by_id.get(file.id) or _as_text(file, 0) or file for file in files]


def can_shrink(file: WindowFile) -> bool:
    return file.text_tokens is not None and file.tokens.total > FEWEST_EXCERPT_TOKENS + 1


def _is_too_long(file: WindowFile, model: Model) -> bool:
    """Whether a PDF has so many pages that its text had better go instead."""
    most = min(model.context_tokens * TEXT_FILES_SHARE, PDF_PAGE.media * MOST_PAGES)
    return file.text_tokens is not None and file.tokens.media > most


def _as_text(file: WindowFile, tokens: float) -> WindowFile | None:
    """Whole if that fits in so many tokens. Excerpts leave half of them for other files."""
    if (whole := file.text_tokens) is None:
        return None
    if whole.total <= max(tokens, FEWEST_EXCERPT_TOKENS):
        return file._replace(form=FileGivenAs.TEXT, tokens=whole)
    allowed = min(max(tokens / 2, FEWEST_EXCERPT_TOKENS), MOST_EXCERPT_TOKENS)
    return file._replace(form=FileGivenAs.EXCERPTS, tokens=whole * (allowed / whole.total))


def fit(
    window: Window, model: Model, room: TokenBudget, new_files: Sequence[WindowFile] = ()
) -> FittedWindow:
    """Fill the room with earlier files, and then with whole turns from the newest back.

    `new_files` are the question's own, and already have their room.
    """
    recent = window.pairs[-ANSWERS_WITH_IMAGES if model.makes_images else -1 :]
    allowed = fitting_files(
        [*_files_of(window.files, recent), *new_files], replace(model, context_tokens=room.capacity.tokens)
    )
    new_ids = {file.id for file in new_files}
    older = room.take_any([file for file in allowed if file.id not in new_ids], lambda file: file.tokens)
    unanswered = room.take_newest(window.unanswered, lambda question: estimate(question.text) + MESSAGE)
    has_gap = len(unanswered) < len(window.unanswered)
    pairs = () if has_gap else room.take_newest(window.pairs, lambda pair: pair.tokens)
    return FittedWindow(pairs, unanswered, [*_files_of(older, pairs), *new_files])


def _files_of(files: Sequence[WindowFile], pairs: Sequence[Pair]) -> list[WindowFile]:
    """The user's files outlast their turns, but the model's images go only with their answers."""
    answered = {pair.questions[-1].turn_id for pair in pairs}
    return [file for file in files if not file.generated or file.turn_id in answered]


@dataclass(frozen=True)
class RequestPreview:
    """What the page says about the next request."""

    #: How much the model gets of what comes before the window.
    coverage: earlier.Coverage
    #: The turn at which the window begins, unless the model gets all that comes before it.
    begins_at: int | None
    #: The last turn, if not even that fits.
    begins_after: int | None
    #: Whether the model has no room for more turns, so that using the whole chat would change nothing.
    is_full: bool
    file_ids: frozenset[int]
    #: Files that the user still wants given, but that the model cannot take.
    left_out: Sequence[WindowFile]
    in_excerpts: Sequence[WindowFile]


def overview(chat: Chat, window: Window, model: Model) -> RequestPreview:
    measurement = RequestFit.latest(window, model)
    room = TokenBudget(measurement.capacity)
    room.reserve(measurement.system + SHORT_MESSAGE)
    fitted = fit(window, model, room)
    is_full = len(fitted.pairs) + len(fitted.unanswered) < len(window.pairs) + len(window.unanswered)
    first = fitted.pairs[0].questions if fitted.pairs else fitted.unanswered
    before_id = first[0].turn_id if first else (window.last_turn_id or 0) + 1
    coverage = earlier.coverage(chat, window, model, room, before_id=before_id)
    is_marked = coverage is not earlier.Coverage.WHOLE
    file_ids = frozenset(file.id for file in fitted.files)
    return RequestPreview(
        coverage=coverage,
        begins_at=first[0].turn_id if is_marked and first else None,
        begins_after=window.last_turn_id if is_marked and not first else None,
        is_full=is_full,
        file_ids=file_ids,
        left_out=[file for file in window.files if not (file.id in file_ids or file.generated)],
        in_excerpts=[file for file in fitted.files if file.form is FileGivenAs.EXCERPTS],
    )
