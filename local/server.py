"""The model server. It keeps the models, so that no web worker has to."""

import base64
import contextlib
import ctypes
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from local import child_process, protocol
from local.catalogue import EMBEDDING_MODEL
from local.checksums import Version
from local.download import Download
from local.protocol import Frame, Unavailable

if TYPE_CHECKING:
    from local.embedder import Embedder
    from local.trial_model import TrialModel

IDLE_SECONDS = 300
#: A request to index more texts than this is part of a backlog, and uses the idle cores.
FEW_TEXTS = 50

Model = TypeVar("Model")


class LazyModel(Generic[Model]):
    """Holds one model, loaded on first use, and again if its files change."""

    def __init__(self, download: Download, load: Callable[[Path], Model]) -> None:
        self.download = download
        self._load = load
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._version: Version = ()

    def get(self) -> Model:
        version = self.download.require()
        with self._lock:
            if self._model is None or version != self._version:
                self._model, self._version = None, version
                try:
                    self._model = self._load(self.download.folder)
                except Exception as error:
                    reason = f"Could not load {self.download.folder}. Delete it to get it again. ({error})"
                    raise Unavailable(reason, failed=True) from error
                _release_freed_memory()
            return self._model

    def unload(self) -> None:
        with self._lock:
            self._model = None
        _release_freed_memory()


class Models:
    """What clients can ask for. Each method yields the frames of its answer."""

    def __init__(self, cache_dir: Path, trial_model: str, idle_seconds: float = IDLE_SECONDS) -> None:
        self._embedder = LazyModel(Download(cache_dir, EMBEDDING_MODEL), _load_embedder)
        self._trial = LazyModel(Download(cache_dir, trial_model), _load_trial_model)
        # Three queues, so that a query waits for neither indexing nor a reply.
        self._querying, self._indexing, self._replying = (threading.Lock() for _ in range(3))
        self._idle_seconds = idle_seconds
        self._unloading: threading.Timer | None = None

    def fetch_embedder(self) -> Iterator[Frame]:
        yield from ({"percent": percent} for percent in self._embedder.download.wait())

    def embed(self, texts: list[str], urgent: bool, timeout: float | None) -> Iterator[Frame]:
        asked = time.monotonic()
        embedder = self._embedder.get()
        if not urgent and sys.platform == "linux":
            os.nice(10)  # On Linux this lowers only the thread, which ends with the request, and its own.
        threads = 1 if urgent or len(texts) <= FEW_TEXTS else child_process.usable_cores()
        with self._querying if urgent else self._indexing:
            # In a rush, work for those who gave up would make everyone else late too.
            if timeout is not None and time.monotonic() - asked > timeout:
                raise Unavailable(protocol.BUSY, failed=False)
            for places, vectors in embedder.embed(texts, threads):
                yield {"places": places, "vectors": base64.b64encode(vectors.tobytes()).decode()}
        if threads > 1:
            _release_freed_memory()
        # These will be stored, and the model reads its files as it runs.
        if not urgent and self._embedder.get() is not embedder:
            raise Unavailable(protocol.BUSY, failed=False)

    def reply(self, system: str, messages: list[str]) -> Iterator[Frame]:
        yield from ({"percent": percent} for percent in self._trial.download.wait())
        with self._replying:
            if self._unloading:
                self._unloading.cancel()
            try:
                yield from self._trial.get().reply(system, messages)
            finally:
                self._unloading = threading.Timer(self._idle_seconds, self._trial.unload)
                self._unloading.daemon = True
                self._unloading.start()


def _load_embedder(folder: Path) -> "Embedder":
    from local.embedder import Embedder

    return Embedder(folder)


def _load_trial_model(folder: Path) -> "TrialModel":
    from local.trial_model import TrialModel

    return TrialModel(folder)


def _release_freed_memory() -> None:
    """glibc keeps freed memory for itself until it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _answer(connection: socket.socket, models: Models) -> None:
    """Serve one request. A client stops the work by hanging up, which makes the next write fail."""
    actions: dict[str, Callable[..., Iterator[Frame]]] = {
        "fetch_embedder": models.fetch_embedder,
        "embed": models.embed,
        "reply": models.reply,
    }
    with contextlib.suppress(ConnectionError), connection, connection.makefile("rb") as lines:
        if not (line := lines.readline()).endswith(b"\n"):
            return
        request = protocol.decode(line)
        try:
            for frame in actions[request.pop("action")](**request):
                connection.sendall(protocol.encode(frame))
            connection.sendall(protocol.encode(protocol.END))
        except Unavailable as error:
            connection.sendall(protocol.encode(error.frame()))


def main(descriptor: str, cache_dir: str, trial_model: str) -> None:
    listener = socket.socket(fileno=int(descriptor))
    listener.setblocking(True)
    child_process.end_with_parent(clean_up=Path(listener.getsockname()).unlink)
    models = Models(Path(cache_dir), trial_model)
    while True:
        connection, _ = listener.accept()
        threading.Thread(target=_answer, args=(connection, models), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
