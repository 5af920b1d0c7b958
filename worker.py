"""gunicorn's gevent worker, taught to start with one clear line and to stop without losing a reply.

The master imports this module, so the app's modules are imported only once gevent has patched.
"""

import gc
import os
import signal
from types import FrameType

import gevent
from gevent.event import Event
from gunicorn.errors import AppImportError
from gunicorn.http.message import Request
from gunicorn.workers.ggevent import GeventWorker

from errors import UserError

RETRY_SECONDS = 2
# The master kills a worker at its graceful timeout, and unfinished replies must be saved by then.
SAVING_SECONDS = 5
DISCARDED_BYTES = 128 * 1024
# Python's default of 700 would collect several times in each request, while its objects are all in use.
OBJECTS_BETWEEN_COLLECTIONS = 10_000


class Worker(GeventWorker):  # type: ignore[misc]
    def init_signals(self) -> None:
        self.told_to_stop = Event()
        self.told_to_quit = Event()
        super().init_signals()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.alive = False
        gevent.spawn(self.told_to_stop.set)

    def handle_quit(self, sig: int, frame: FrameType | None) -> None:
        gevent.spawn(self.told_to_quit.set)
        self.handle_exit(sig, frame)

    def notify(self) -> None:
        self.tmp.notify()
        # gunicorn would exit on the spot when its master is killed.
        if os.getppid() != self.ppid:
            self.handle_exit(signal.SIGTERM, None)

    def handle_request(self, listener_name: object, req: Request, sock: object, addr: object) -> None:
        super().handle_request(listener_name, req, sock, addr)
        # gunicorn would discard the rest of a refused upload without ever letting another request run.
        with self.timeout_ctx():
            while req.body.read(DISCARDED_BYTES):
                gevent.sleep(0.001)
            return
        req.force_close()

    def load_wsgi(self) -> None:
        """Only the first worker's failure stops the server. A later one waits for the cause to pass."""
        # Nothing that is imported is garbage, so collecting would only slow the start and later sweeps.
        gc.disable()
        try:
            super().load_wsgi()
        except UserError as error:
            if self.age == 1:
                raise AppImportError(f"Error: {error}") from None
            self._load_when_possible()
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()

    def _load_when_possible(self) -> None:
        gc.enable()
        while not self.told_to_stop.wait(RETRY_SECONDS):
            self.notify()
            try:
                super().load_wsgi()
            except UserError as error:
                self.log.warning("Trying again in %s s: %s", RETRY_SECONDS, error)
            else:
                return
        raise SystemExit

    def run(self) -> None:
        import logs
        from app import close_app

        logs.catch_strays()
        if self.age == 1:
            self._announce()
        serving = gevent.spawn(super().run)
        serving.link(lambda _: self.told_to_stop.set())
        self.told_to_stop.wait()
        gevent.spawn(self._finish, serving).link(lambda _: self.told_to_quit.set())
        self.told_to_quit.wait()
        self.wsgi.extensions["replies"].drain(0)
        close_app(self.wsgi)

    def _finish(self, serving: "gevent.Greenlet[[], None]") -> None:
        """Wait for the replies, watched or not, and for the requests that are under way."""
        gevent.spawn(self._keep_notifying)
        self.wsgi.extensions["replies"].drain(max(self.cfg.graceful_timeout - SAVING_SECONDS, 0))
        serving.join()

    def _keep_notifying(self) -> None:
        while not self.told_to_quit.wait(1):
            self.notify()

    def _announce(self) -> None:
        import accounts
        from config import current_settings

        with self.wsgi.app_context():
            address = (current_settings().public_url or self._address()).rstrip("/")
            token = accounts.setup_token()
        print(f"Forget-me-not is running at {address}", flush=True)
        if token:
            print(f"Create the first account at {address}/setup/{token}", flush=True)

    def _address(self) -> str:
        name = self.sockets[0].getsockname()
        if isinstance(name, str):
            return "http://localhost"
        host = "localhost" if name[0] in {"0.0.0.0", "::"} else name[0]
        return f"http://[{host}]:{name[1]}" if ":" in host else f"http://{host}:{name[1]}"
