"""Private MariaDB, gunicorn and nginx servers on free loopback ports, for tests and benchmarks.

Each starts when its `with` block is entered, and leaves no process behind when the block ends.
"""

import contextlib
import http.client
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pymysql
import pytest

from tests.tiers import require_slow_tier

ROOT = Path(__file__).parent.parent
HOST = "127.0.0.1"
AS_ROOT = os.geteuid() == 0
OUR_SETTINGS = ("FORGETMENOT_", "GEMINI_", "GOOGLE_", "OPENAI_", "GUNICORN_", "DATABASE_URL", "SECRET_KEY")


def need(program):
    """The program's path. Without it, the test is skipped."""
    path = shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    return path or pytest.skip(f"{program} is not installed")


def free_port():
    """A port below those that the system hands to clients, so that it is still free after a restart."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, 15_000 + secrets.randbelow(17_000)))
            return probe.getsockname()[1]


def eventually(condition, seconds=30, pause=0.02):
    """Call `condition` until its result is true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} s: {condition.__qualname__}"
        time.sleep(pause)
    return result


def _running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Program:
    """A server in a process group of its own, which keeps its port from one start to the next."""

    environment = None

    def __init__(self, folder):
        require_slow_tier(type(self).__name__)
        self.folder = Path(folder).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def output(self):
        """All that it has printed, over every start."""
        return (self.folder / "output.log").read_text(errors="replace")

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def launch(self):
        """Start without waiting for an answer."""
        with (self.folder / "output.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self):
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self):
        eventually(lambda: not self.running or self.answers(), 90)
        assert self.running, f"{type(self).__name__} did not start:\n{self.output}"

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        """Ask with SIGTERM, and wait for the end."""
        self.signal(signal.SIGTERM)
        self.process.wait(90)

    def kill(self):
        """`kill -9` the whole group, with any child that has left it."""
        if not self.running:
            return
        children = psutil.Process(self.process.pid).children(recursive=True)
        os.killpg(self.process.pid, signal.SIGKILL)
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.wait()
        eventually(lambda: not any(map(_running, children)))


class MariaDB(Program):
    """A server whose default charset is latin1. Set TEST_MYSQLD to a `mysqld` to use MySQL instead."""

    def __init__(self, folder):
        super().__init__(folder)
        self.password = secrets.token_hex(12)
        mysqld = os.environ.get("TEST_MYSQLD")
        options = ["--no-defaults", f"--datadir={self.folder / 'data'}", f"--tmpdir={self.folder}"]
        options += ["--user=root"] * AS_ROOT
        if mysqld:
            self._install = [mysqld, *options, "--initialize-insecure"]
            options += ["--mysqlx=OFF", "--skip-log-bin"]
        else:
            options += ["--innodb-log-file-size=32M"]
            self._install = [need("mariadb-install-db"), *options, "--skip-test-db"]
        self.command = [
            mysqld or need("mariadbd"),
            *options,
            f"--bind-address={HOST}",
            f"--port={self.port}",
            "--socket=socket",
            "--skip-name-resolve",
            "--character-set-server=latin1",
            "--max-connections=500",
            f"--init-file={self.folder / 'grant.sql'}",
        ]

    def launch(self):
        if not (self.folder / "data").exists():
            subprocess.run(self._install, check=True, capture_output=True)
        (self.folder / "grant.sql").write_text(
            f"CREATE USER IF NOT EXISTS 'tester'@'{HOST}' IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO 'tester'@'{HOST}';\n"
        )
        super().launch()

    def connect(self):
        return pymysql.connect(host=HOST, port=self.port, user="tester", password=self.password)

    def answers(self):
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"chats_{secrets.token_hex(4)}"
        with self.connect() as connection:
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return f"mysql+pymysql://tester:{self.password}@{HOST}:{self.port}/{name}"

    def fill_if_empty(self, name, source):
        """Give a database that has no tables those of the database `source`, with their rows."""
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(f"USE {name}")
            if cursor.execute("SHOW TABLES"):
                return
            cursor.execute("SET foreign_key_checks = 0")
            cursor.execute(f"SHOW TABLES FROM {source}")
            for (table,) in cursor.fetchall():
                # CREATE TABLE LIKE would leave out the foreign keys.
                cursor.execute(f"SHOW CREATE TABLE {source}.`{table}`")
                cursor.execute(cursor.fetchone()[1])
                cursor.execute(f"INSERT INTO `{table}` SELECT * FROM {source}.`{table}`")
            connection.commit()


class Server(Program):
    """`forgetmenot serve`, run from a scratch folder with `env` as its only settings."""

    def __init__(self, env, *args):
        super().__init__(tempfile.mkdtemp(prefix="serve-"))
        self.url = f"http://{HOST}:{self.port}"
        self.command = [sys.executable, ROOT / "launcher.py", "serve", "--port", str(self.port), *args]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(OUR_SETTINGS)}
        self.environment = inherited | {name: str(value) for name, value in env.items()}

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def answers(self):
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=60)) as connection:
            try:
                connection.request("HEAD", "/static/app.css")
                return bool(connection.getresponse())
            except OSError:
                return False

    def worker_pids(self):
        return [child.pid for child in psutil.Process(self.process.pid).children() if _running(child)]


class Nginx(Program):
    """nginx in front of `Server`s: on its default settings, or with `site=True` as `deploy/` sets it up.

    The site serves HTTPS under a certificate of its own, which is at `certificate`.
    """

    def __init__(self, folder, *upstreams, site=False, read_timeout=None):
        super().__init__(folder)
        self.command = [need("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        self.url = f"{'https' if site else 'http'}://{HOST}:{self.port}"
        self.plain_port = free_port()
        self.certificate = self.folder / "fullchain.pem"
        servers = " ".join(f"server {HOST}:{upstream.port} max_fails=0;" for upstream in upstreams)
        timeout = f"proxy_read_timeout {read_timeout or 60}s;"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            {"user root;" * AS_ROOT} daemon off; pid nginx.pid; worker_rlimit_nofile 8192;
            events {{ worker_connections 4096; }}
            http {{
                types {{ text/css css; application/javascript js; image/svg+xml svg; }}
                access_log access.log;
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                {self._site(servers, timeout) if site else self._defaults(servers, timeout)}
            }}""")

    def _defaults(self, servers, timeout):
        return f"""
            upstream app {{ {servers} }}
            server {{ listen {HOST}:{self.port}; location / {{ proxy_pass http://app; {timeout} }} }}"""

    def _site(self, servers, timeout):
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
            f" -addext subjectAltName=IP:{HOST} -keyout privkey.pem -out fullchain.pem"
        )
        subprocess.run([need("openssl"), *request.split()], cwd=self.folder, check=True, capture_output=True)
        site = (ROOT / "deploy" / "nginx.conf").read_text()
        for pattern, here in {
            r"server 127\.0\.0\.1:8000 max_fails=0;": servers,
            r"listen \[::\].*;": "",
            r"listen 80\b": f"listen {HOST}:{self.plain_port}",
            r"listen 443\b": f"listen {HOST}:{self.port}",
            r"/etc/letsencrypt/live/[^/]+|/var/log/nginx": str(self.folder),
            r"/opt/forgetmenot": str(ROOT),
            r"proxy_read_timeout \w+;": timeout,
        }.items():
            site, found = re.subn(pattern, here, site)
            assert found, f"deploy/nginx.conf no longer holds {pattern}"
        return site


def files_holding(folder, text):
    return [file.name for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]
