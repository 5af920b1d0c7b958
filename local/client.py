"""The web process's side of the model server: starts it when needed, and asks it for things."""

import base64
import contextlib
import hashlib
import os
import socket
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from local import child_process, protocol
from local.catalogue import EMBEDDING_WIDTH
from local.protocol import Frame, Unavailable

if TYPE_CHECKING:
    from config import Settings
    from local.runtime import Floats

LONGEST_TEMP_PATH = 50  # A socket's whole path must fit in about 100 bytes.
BACKLOG = 1024


class PendingCall:
    """One request to the model server. Iterate for the frames of its answer; may raise `Unavailable`."""

    def __init__(self, local_models: "LocalModels", request: Frame, timeout: float | None = None) -> None:
        self._local_models, self._request, self._timeout = local_models, request, timeout
        self._socket: socket.socket | None = None
        self.is_hung_up = False

    def __iter__(self) -> Iterator[Frame]:
        try:
            with self._local_models.connect(self._timeout) as self._socket:
                if not self.is_hung_up:
                    yield from self._exchange(self._socket)
        except (TimeoutError, BlockingIOError) as error:
            raise Unavailable(protocol.BUSY, failed=False) from error
        except OSError as error:
            if not self.is_hung_up:
                reason = f"The process that runs local models is not answering. ({error})"
                raise Unavailable(reason, failed=True) from error

    def hang_up(self) -> None:
        """From any thread: end the iteration quietly, and the model server's work with it."""
        self.is_hung_up = True
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _exchange(self, connection: socket.socket) -> Iterator[Frame]:
        connection.sendall(protocol.encode(self._request))
        with connection.makefile("rb") as lines:
            while (line := lines.readline()).endswith(b"\n"):
                if (frame := protocol.decode(line)) == protocol.END:
                    return
                yield frame
        raise ConnectionResetError("It stopped, and will be started again when next needed.")


class LocalModels:
    """The process that runs local models, shared by all that use one data folder.

    Whichever needs it first starts it, and it ends with that one; the next in need starts another.
    """

    def __init__(self, settings: "Settings") -> None:
        self.trial_model = settings.trial_model
        self._settings = settings
        self._process: subprocess.Popen[bytes] | None = None
        self._indexing: WeakSet[PendingCall] = WeakSet()

    def embed(self, texts: Sequence[str], *, urgent: bool, timeout: float | None) -> "Floats":
        """A unit vector for each text. Raises `Unavailable`, at once if the model is not here yet.

        What is not urgent runs at low priority, in a queue of its own. `timeout` is the longest wait
        for the next few vectors.
        """
        import numpy as np

        request = {"action": "embed", "texts": list(texts), "urgent": urgent, "timeout": timeout}
        vectors = np.empty((len(texts), EMBEDDING_WIDTH), np.float32)
        call = PendingCall(self, request, timeout)
        if not urgent:
            self._indexing.add(call)
        for frame in call:
            some = np.frombuffer(base64.b64decode(frame["vectors"]), np.float32)
            vectors[frame["places"]] = some.reshape(-1, EMBEDDING_WIDTH)
        if call.is_hung_up:
            raise Unavailable("The server is stopping.", failed=False)
        return vectors

    def stop_indexing(self) -> None:
        """Give up this process's requests that are not urgent, which can take many seconds."""
        for call in list(self._indexing):
            call.hang_up()

    def wait_for_embedder(self) -> Iterator[int]:
        """Yield the download's percentage until the model is here. Raises `Unavailable` if it fails."""
        for frame in PendingCall(self, {"action": "fetch_embedder"}):
            yield frame["percent"]

    def reply(self, system: str, messages: Sequence[str]) -> PendingCall:
        """Ask the trial model. Frames hold the `percent` downloaded, then `text`, then how it `ended`."""
        return PendingCall(self, {"action": "reply", "system": system, "messages": list(messages)})

    def close(self) -> None:
        """End the model server if it was started from here. Using it again starts another."""
        process, self._process = self._process, None
        if process:
            process.communicate()

    def connect(self, timeout: float | None) -> socket.socket:
        address = self._address()
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return _connect_to(address, timeout)

        from filelock import FileLock

        with FileLock(address.with_name("start.lock"), timeout=timeout or 30, poll_interval=0.01):
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                return _connect_to(address, timeout)
            self._start(address)
            return _connect_to(address, timeout)

    def _start(self, address: Path) -> None:
        self.close()
        address.unlink(missing_ok=True)
        # Listening before the model server runs lets requests queue up while it starts.
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(address))
            listener.listen(BACKLOG)
            self._process = child_process.start(
                "local.server",
                listener.fileno(),
                self._settings.cache_dir,
                self.trial_model,
                pass_fds=[listener.fileno()],
            )

    def _address(self) -> Path:
        """Not in the data folder, which may be too deep for a socket or shared between machines."""
        key = hashlib.sha256(os.fsencode(self._settings.data_dir)).hexdigest()[:16]
        return _private_folder() / f"{key}-{protocol.VERSION}.sock"


def _private_folder() -> Path:
    temp = tempfile.gettempdirb()
    folder = Path(
        os.fsdecode(temp) if len(temp) <= LONGEST_TEMP_PATH else "/tmp", f"forgetmenot-{os.getuid()}"
    )
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise Unavailable(f"Other users can reach {folder}. Delete it, or set TMPDIR.", failed=True)
    return folder


def _connect_to(address: Path, timeout: float | None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(str(address))
    except OSError:
        connection.close()
        raise
    return connection
