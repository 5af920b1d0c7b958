"""Renders a running answer once, for all who read it in this worker."""

import re
from collections.abc import Hashable
from threading import Lock
from weakref import WeakValueDictionary

from cachetools import TTLCache
from markupsafe import Markup

from rendering import offload
from rendering.stream import Frame, Stream

# Where `static/updates.js` puts typed text: inside the innermost block that ends the tail.
_CLOSING_TAGS = re.compile(r"(?:</code></pre>)?(?></(?:p|h\d|[ou]l|li|blockquote|div|t[a-z]++)>\n?)*+\Z")
_CLOSING_TAGS_LENGTH = 400


class _SharedStream:
    """A stream, and the sum of its frames so far."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.text = ""
        self.settled: list[Markup] = []
        self.tail = Markup()
        self.tail_version = 0
        #: What has been added to the tail since it was rendered.
        self.typed: list[str] = []
        self._stream = Stream()

    def agrees_with(self, text: str) -> bool:
        """A reader of the saved text may be a little behind one who reads it from memory."""
        return text.startswith(self.text) or (bool(text) and self.text.startswith(text))

    def advance_to(self, text: str) -> None:
        if len(text) <= len(self.text) or not text.startswith(self.text):
            return
        self.text = text
        frame = self._stream.feed(text)
        if frame.settled:
            self.settled.append(frame.settled)
        if frame.tail is not None:
            self.tail, self.typed = frame.tail, []
            self.tail_version += 1
        elif frame.typed:
            self.typed.append(frame.typed)

    def tail_with_typed(self) -> Markup:
        closing = _CLOSING_TAGS.search(self.tail, max(len(self.tail) - _CLOSING_TAGS_LENGTH, 0))
        if not self.typed or not closing:
            return self.tail
        return self.tail[: closing.start()] + "".join(self.typed) + self.tail[closing.start() :]


_lock = Lock()
_streams: WeakValueDictionary[Hashable, _SharedStream] = WeakValueDictionary()
# A stream ends with its last reader. A long one is kept a while, as that reader may be refreshing.
_recently_read: TTLCache[Hashable, _SharedStream] = TTLCache(maxsize=4, ttl=60)


class StreamReader:
    """One page's place in a running answer. Readers who give the same `key` share the rendering."""

    def __init__(self, key: Hashable, text_so_far: str) -> None:
        with _lock:
            _recently_read.expire()
            shared = _streams.get(key)
            if shared is None or not shared.agrees_with(text_so_far):
                shared = _streams[key] = _SharedStream()
        self._key, self._shared = key, shared
        self._settled = self._tail_version = self._typed = 0

    def can_follow(self, text_so_far: str) -> bool:
        """False once the answer has been replaced, which takes a new reader."""
        return self._shared.agrees_with(text_so_far)

    def read(self, text_so_far: str) -> Frame:
        """What this reader has not been given yet. With long text, it may wait."""
        shared = self._shared
        with shared.lock:
            shared.advance_to(text_so_far)
        if offload.is_long(text_so_far):
            with _lock:
                _recently_read[self._key] = shared
        if not self._tail_version:
            offload.wait_to_send(text_so_far)
        with shared.lock:
            if self._tail_version == shared.tail_version:
                frame = Frame(typed="".join(shared.typed[self._typed :]))
            else:
                frame = Frame(Markup().join(shared.settled[self._settled :]), shared.tail_with_typed())
            self._settled, self._typed = len(shared.settled), len(shared.typed)
            self._tail_version = shared.tail_version
        return frame
