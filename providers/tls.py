"""The trusted certificates, read once. That takes longer than most requests, and blocks the worker."""

import os
from functools import cache
from ssl import SSLContext

import httpx2


def tls_context() -> SSLContext:
    return _context_for(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _context_for(*_sources: str | None) -> SSLContext:
    """The library reads these variables itself."""
    return httpx2.create_ssl_context()
