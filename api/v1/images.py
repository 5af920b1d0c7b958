"""A client's images as models are given them. They are cached, since each comes again with every message."""

import hashlib
from dataclasses import replace
from threading import Lock

from cachetools import TTLCache

from api.errors import ApiError
from api.v1.conversation import ClientImage, ClientTurn, Conversation, size_of_files
from api.v1.schema import invalid
from background import off_loop
from documents import images
from documents.images import ImageProblem
from parts import File, Part
from providers.base import Cancellation, Model

#: As much as OpenAI looks at with `detail: low`.
LOW_DETAIL_PIXELS = 512 * 512
CACHE_BYTES, CACHE_SECONDS = 64_000_000, 1800
REASONS = {
    ImageProblem.DAMAGED: "it could not be opened, and may be damaged",
    ImageProblem.TOO_LARGE: "it has too many pixels",
    ImageProblem.SEVERAL_PAGES: "it has several pages",
}


class _Cache:
    """By user too, or the time that a request takes would tell whether someone else has sent an image."""

    def __init__(self) -> None:
        self._copies: TTLCache[object, bytes] = TTLCache(CACHE_BYTES, CACHE_SECONDS, getsizeof=len)
        self._lock = Lock()

    def copy_of(self, image: ClientImage, user_id: int) -> bytes:
        key = user_id, off_loop(hashlib.sha256, image.content).digest(), image.is_low_detail
        with self._lock:
            copy = self._copies.get(key)
        copy = copy or _scaled(image, user_id)
        with self._lock:
            self._copies[key] = copy
        return copy


_cache = _Cache()


def with_copies(
    conversation: Conversation, model: Model, user_id: int, cancellation: Cancellation
) -> Conversation:
    """This waits, so release the database connection first."""

    def given(part: Part) -> Part:
        if not isinstance(part, ClientImage) or cancellation.is_set():
            return part
        copy = _cache.copy_of(part, user_id)
        return File(part.name, images.COPY_TYPES[copy[:1]], copy)

    def with_its_copies(turn: ClientTurn) -> ClientTurn:
        return replace(turn, question=list(map(given, turn.question)))

    history, current = map(with_its_copies, conversation.history), with_its_copies(conversation.current)
    scaled = conversation._replace(history=list(history), current=current)
    if size_of_files(scaled.files) > model.file_bytes:
        most = model.file_bytes // 2**20
        raise invalid("messages", f"{model.id} takes at most {most} MB of images and files in one request")
    return scaled


def _scaled(image: ClientImage, user_id: int) -> bytes:
    pixels = LOW_DETAIL_PIXELS if image.is_low_detail else images.MOST_PIXELS
    copy, problem = images.scale_in_memory(image.content, user_id, pixels)
    if problem is ImageProblem.UNFINISHED:
        raise ApiError("An image could not be read in time. Try again in a moment.", 503, param=image.param)
    if problem:
        raise invalid(image.param, REASONS[problem])
    return copy
