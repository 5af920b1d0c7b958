"""Notices that a client has left while there is nothing to send it, which WSGI itself cannot."""

import select
import socket
import ssl

from flask import request


def has_hung_up() -> bool:
    connection = request.environ.get("gunicorn.socket") or request.environ.get("werkzeug.socket")
    # A TLS socket cannot be peeked at. Its client is missed at the next write.
    if connection is None or isinstance(connection, ssl.SSLSocket):
        return False
    readable = select.poll()
    readable.register(connection, select.POLLIN)
    try:
        return bool(readable.poll(0)) and not connection.recv(1, socket.MSG_PEEK)
    except OSError:
        return True
