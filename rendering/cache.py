"""Keeps rendered HTML, so that a refresh does not render it again."""

import hashlib
import sys
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from cachetools import LRUCache, cached

P = ParamSpec("P")
Html = TypeVar("Html", bound=str | bytes)

ENTRY_BYTES = 300  # A key, and the cache's own records of it.


def cached_html(megabytes: int) -> Callable[[Callable[P, Html]], Callable[P, Html]]:
    """Cache a function of strings, dropping the least recently used results past a size.

    Callers who ask for one result at the same time wait for the first of them to make it.
    """
    cache: LRUCache[bytes, str | bytes] = LRUCache(megabytes * 2**20, getsizeof=_size)
    return cached(cache, key=_digest, condition=threading.Condition())


def _size(html: str | bytes) -> int:
    return sys.getsizeof(html) + ENTRY_BYTES


def _digest(*texts: str) -> bytes:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).digest()
