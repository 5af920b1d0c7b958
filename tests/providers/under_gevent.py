"""Run by `test_cancelling.py`, patched by gevent: hangs up whenever a line comes on standard input."""

import sys
import threading

from background import off_loop
from providers.base import Cancellation
from tests.providers.asking import KINDS, ask, make_provider


def hang_up_when_told(cancellation):
    off_loop(sys.stdin.readline)
    cancellation.set()


if __name__ == "__main__":
    for kind in KINDS:
        provider = make_provider(kind, sys.argv[1])
        for _ in range(2):
            print(ask(provider).text)
            cancellation = Cancellation()
            threading.Thread(target=hang_up_when_told, args=[cancellation]).start()
            print(ask(provider, cancellation=cancellation).fault)
