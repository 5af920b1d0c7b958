"""Run by `test_hanging_up.py`, patched by gevent: hangs up whenever a line comes on standard input."""

import sys
import threading

from background import off_loop
from providers.base import Hangup
from tests.providers.asking import KINDS, ask, make_provider


def hang_up_when_told(hangup):
    off_loop(sys.stdin.readline)
    hangup.set()


if __name__ == "__main__":
    for kind in KINDS:
        provider = make_provider(kind, sys.argv[1])
        for _ in range(2):
            print(ask(provider).text)
            hangup = Hangup()
            threading.Thread(target=hang_up_when_told, args=[hangup]).start()
            print(ask(provider, hangup=hangup).fault)
