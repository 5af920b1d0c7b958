"""A copy of one user's index in the data folder, so that a worker loads it instead of building it.

It is a cache: one that is damaged, or was made by other code or from another database, is ignored.
"""

import hashlib
import json
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from zipfile import BadZipFile

from config import current_settings
from local import EMBEDDING_MODEL

if TYPE_CHECKING:
    from recall.index import Index
    from recall.postings import Array
    from recall.segment import Segment

_ROOT = Path(__file__).parents[1]
_SOURCES = (
    *("recall/*.py", "about_you/*.py", "documents/texts.py"),
    *("privacy.py", "models.py", "migrations/versions/*.py"),
)
#: These turn words into terms.
_LIBRARIES = ("pystemmer", "opencc")

STATEMENTS = "statements"


class Position(NamedTuple):
    """How much of the database an index has seen."""

    changes: int
    batch: int
    #: Describes the last of those changes. A restored database reuses numbers, for other changes.
    last_change: str
    #: `User.statements_version`, which says when to look at the saved statements again.
    statements: int

    def leads_to(self, stored: "Position") -> bool:
        """`stored` is where the database stands, with its description of this position's last change."""
        is_behind = self.changes <= stored.changes and self.batch <= stored.batch
        return is_behind and self.statements <= stored.statements and self.last_change == stored.last_change


def folder() -> Path:
    return current_settings().data_dir / "indexes"


def user_ids() -> set[int]:
    return {int(path.name) for path in folder().glob("[0-9]*") if path.name.isdigit()}


def delete_all() -> None:
    shutil.rmtree(folder(), ignore_errors=True)


class IndexFiles:
    """A file for each segment, so that a change rewrites little, and a manifest that names them.

    One more file holds what `about_you` has worked out for the user's statements.
    """

    def __init__(self, user_id: int) -> None:
        self._folder = folder() / str(user_id)
        self._manifest = self._folder / "manifest.json"

    def exist(self) -> bool:
        return self._manifest.exists()

    def position(self) -> Position | None:
        """None if there is no copy that this code can use."""
        return Position(*manifest["position"]) if (manifest := self._read_manifest()) else None

    def hold_only(self, position: Position | None) -> bool:
        """False too if a crash has left an older file, in which there may be deleted words."""
        if not (manifest := self._read_manifest()):
            return False
        return Position(*manifest["position"]) == position and not self._others_than(manifest["segments"])

    def load(self) -> "tuple[Index, Position] | None":
        from recall.index import Index
        from recall.segment import Segment

        if not (manifest := self._read_manifest()):
            return None
        segments = []
        # The newest are read first, since they are the likeliest to be replaced meanwhile.
        for name in reversed(manifest["segments"]):
            if not (arrays := self.read(name)):
                if self._read_manifest() != manifest:
                    return self.load()
                self.delete()
                return None
            segments.append(Segment.from_arrays(name, arrays))
        return Index.from_state(manifest["state"], segments[::-1]), Position(*manifest["position"])

    def save(self, state: dict[str, Any], segments: "Sequence[tuple[str, Segment]]", at: Position) -> None:
        """Each segment comes with the name that it had at `at`."""
        names = [name for name, _ in segments]
        for name, segment in segments:
            if not self._path(name).exists():
                self.write(name, segment.as_arrays())
        manifest = {"code": _code(), "position": at, "segments": names, "state": state}
        with self._replacing(self._manifest) as file:
            file.write(json.dumps(manifest).encode())
        for path in self._others_than(names):
            path.unlink()

    def read(self, name: str, only: Collection[str] = ()) -> "dict[str, Array] | None":
        """The arrays of one file. None if it is missing, or fails its checksums."""
        import numpy as np

        try:
            with self._path(name).open("rb") as file, np.load(file) as arrays:
                return {key: arrays[key] for key in only or arrays}
        except (OSError, BadZipFile, EOFError, KeyError, ValueError):
            return None

    def write(self, name: str, arrays: "dict[str, Array]") -> None:
        import numpy as np

        with self._replacing(self._path(name)) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def delete(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.npz"

    def _others_than(self, segments: Sequence[str]) -> set[Path]:
        return set(self._folder.glob("*")) - {self._manifest, *map(self._path, [*segments, STATEMENTS])}

    @contextmanager
    def _replacing(self, path: Path) -> Iterator[IO[bytes]]:
        """Only one process writes at a time. Nothing is synced, since a copy that is lost is made again."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (pending := path.with_suffix(".pending")).open("wb") as file:
            yield file
        pending.replace(path)

    def _read_manifest(self) -> dict[str, Any] | None:
        try:
            manifest: dict[str, Any] = json.loads(self._manifest.read_bytes())
        except (OSError, ValueError):
            return None
        return manifest if manifest["code"] == _code() else None


@cache
def _code() -> str:
    """Changes with whatever decides an index's contents, so that nobody has to remember a version number."""
    digest = hashlib.sha256(f"{sys.version} {EMBEDDING_MODEL} {[*map(version, _LIBRARIES)]}".encode())
    for pattern in _SOURCES:
        for path in sorted(_ROOT.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()
