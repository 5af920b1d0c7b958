"""Gets a missing or damaged model in the background, and tries again later when that fails."""

import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from local import checksums, child_process, protocol
from local.catalogue import model_folder
from local.protocol import Unavailable

FIRST_PAUSE = 60
LONGEST_PAUSE = 3600


class Download:
    def __init__(self, cache_dir: Path, repository: str) -> None:
        self.folder = model_folder(cache_dir, repository)
        self._cache_dir, self._repository = cache_dir, repository
        self._lock = threading.Lock()
        self._attempt: threading.Thread | None = None
        self._percent = 0
        self._failure: str | None = None
        self._pause = FIRST_PAUSE
        self._retry_at = 0.0
        self._checked: checksums.Version = ()
        self._is_sound = False

    def require(self) -> checksums.Version:
        """Raise `Unavailable` unless a sound copy is here, and start to get one if that is due."""
        if version := self._sound_version():
            return version
        if time.monotonic() >= self._retry_at:
            self._start()
        damage = f"The copy in {self.folder} is damaged. " if self.folder.exists() else ""
        if self._failure:
            raise Unavailable(damage + self._failure, failed=True)
        raise Unavailable(f"{damage}{self._repository} is being downloaded ({self._percent}%).", failed=False)

    def wait(self) -> Iterator[int]:
        """Get the model now, even just after a failure, and yield the percentage as it goes."""
        if self._sound_version():
            return
        attempt = self._start()
        while True:
            yield self._percent
            attempt.join(0.25)
            if not attempt.is_alive():
                break
        self.require()

    def _sound_version(self) -> checksums.Version | None:
        with self._lock:
            if (version := checksums.version_of(self.folder)) != self._checked:
                self._checked, self._is_sound = version, checksums.is_sound(self.folder)
            return version if self._is_sound else None

    def _start(self) -> threading.Thread:
        with self._lock:
            if self._attempt is None or not self._attempt.is_alive():
                self._percent = 0
                self._attempt = threading.Thread(target=self._attempt_download, daemon=True)
                self._attempt.start()
            return self._attempt

    def _attempt_download(self) -> None:
        try:
            self._run_installer()
        except (Unavailable, OSError) as cause:
            self._retry_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self._failure = (
                f"Could not download {self._repository} from Hugging Face. Check the connection and "
                f"the disk, or set HF_ENDPOINT to a mirror. ({cause})"
            )

    def _run_installer(self) -> None:
        with child_process.start(
            "local.install", self._cache_dir, self._repository, stdout=subprocess.PIPE
        ) as child:
            for line in child.stdout or ():
                self._percent = protocol.decode(line)["percent"]
                # Only now, so that a machine that is always offline reports one steady state.
                self._failure = None
        if not self._sound_version():
            raise Unavailable(f"It stopped with status {child.returncode}.", failed=True)
