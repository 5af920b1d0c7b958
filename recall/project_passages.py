"""The passages of a project's files that bear on a message, for files that are too long to give whole.

They belong to no turn and are never recalled outside their project, so each worker indexes them apart
from the user's chats, when they first fail to fit.
"""

import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from background import off_loop
from database import now, release_connection
from models import Attachment
from recall import passages
from recall.index import Index
from recall.index_cache import BATCH_BYTES
from recall.indexed_turns import IndexedFile, IndexedTurn
from recall.keyword_matches import KeywordMatches

MOST_BYTES = 200_000_000
MOST_PASSAGES = 200
#: The share of its neighbour's score that a passage gains, since a subject runs on past a cut.
NEIGHBOUR_SHARE = 0.3


class FilePassage(NamedTuple):
    attachment: int
    start: int
    length: int


class _FileIndex:
    """Each file stands as a turn of its own, under the file's id. A stored file never changes."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.index = Index()
        self.file_ids: set[int] = set()

    def catch_up(self, project_id: str, files: Sequence[IndexedFile]) -> None:
        new = [file for file in files if file.id not in self.file_ids]
        if new:
            # With the new ones, in case an earlier attempt failed part of the way through them.
            self.index.remove((), [file.id for file in new])
        entries = (
            IndexedTurn(project_id, file.id, now(), "", recallable=True, documents=(file,)) for file in new
        )
        for batch in passages.batches(entries, BATCH_BYTES, self.index.wants_tail):
            self.index.add(batch)
        self.file_ids.update(file.id for file in new)

    def drop_all_but(self, file_ids: set[int]) -> None:
        if gone := self.file_ids - file_ids:
            self.file_ids -= gone
            self.index.remove((), gone)


class ProjectPassages:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._indexes: LRUCache[str, _FileIndex] = LRUCache(
            MOST_BYTES, lambda each: min(each.index.nbytes, MOST_BYTES)
        )

    def best_first(
        self, project_id: str, files: Sequence[Attachment], keywords: Mapping[str, float]
    ) -> list[FilePassage]:
        """Those that match, and then the openings of the files. `files` must all have text."""
        readable = list(map(IndexedFile, files))
        with self._lock:
            cached = self._indexes.setdefault(project_id, _FileIndex())
        release_connection()
        with cached.lock:
            off_loop(cached.drop_all_but, {file.id for file in readable})
            off_loop(cached.catch_up, project_id, readable)
            with self._lock:
                self._indexes[project_id] = cached
            return off_loop(_ranked, cached.index, keywords) if cached.index.segments else []


def _ranked(index: Index, keywords: Mapping[str, float]) -> list[FilePassage]:
    files = index.column("attachment")
    own = KeywordMatches.of(index, keywords, np.ones(len(files), bool)).scores(len(files))
    scores, are_neighbours = own.astype(np.float32), files[1:] == files[:-1]
    scores[1:] += NEIGHBOUR_SHARE * own[:-1] * are_neighbours
    scores[:-1] += NEIGHBOUR_SHARE * own[1:] * are_neighbours
    best = np.lexsort([index.column("start"), -scores])[:MOST_PASSAGES]
    columns = (index.column(name)[best].tolist() for name in FilePassage._fields)
    return [FilePassage(*row) for row in zip(*columns, strict=True)]
