"""An installation behind nginx, and the ways to break it."""

import os
import re
import signal
import sqlite3
import time
from contextlib import closing

from tests.servers import MariaDB, Nginx, Server, eventually

OUTAGE_SECONDS = 2
ENTRY_START = re.compile(r"\n(?=\d{4}-\d\d-\d\dT)")


class Site:
    """Two workers on SQLite, or two nodes of one worker on MariaDB. `stack` ends its servers."""

    def __init__(self, stack, folder, database, variables):
        #: When a worker or a node was killed.
        self.crashes = []
        self.file = folder / "chats.db"
        self.mariadb = stack.enter_context(MariaDB(folder / "mariadb")) if database == "mariadb" else None
        self.variables = variables | {
            "DATABASE_URL": self.mariadb.new_database() if self.mariadb else f"sqlite:///{self.file}",
            "SECRET_KEY": "one key for all nodes",
            "FORGETMENOT_DATA_DIR": str(folder / "data"),
            "FORGETMENOT_EMBEDDINGS": "false",
            "FORGETMENOT_TITLES": "false",
            "FORGETMENOT_MESSAGES_PER_MINUTE": "0",
            "FORGETMENOT_PROXIES": "1",
        }
        workers = ["1", "1"] if self.mariadb else ["2"]
        self.nodes = [stack.enter_context(Server(self.variables, "--workers", count)) for count in workers]
        self.nginx = stack.enter_context(Nginx(folder / "nginx", *self.nodes, site=True))

    @property
    def faults(self):
        outage = self.kill_database if self.mariadb else self.lock_database
        return [self.kill_worker, self.kill_node, self.reload_node, self.restart_node, outage]

    def errors(self):
        """Each with its traceback. The logs end with the servers, and a rare fault may not come again."""
        entries = (entry for node in self.nodes for entry in ENTRY_START.split(node.output))
        return [entry for entry in entries if " ERROR " in entry.partition("\n")[0]]

    def kill_worker(self, chance):
        os.kill(chance.choice(eventually(chance.choice(self.nodes).worker_pids)), signal.SIGKILL)
        self.crashes.append(time.monotonic())

    def kill_node(self, chance):
        node = chance.choice(self.nodes)
        node.kill()
        self.crashes.append(time.monotonic())
        node.start()

    def reload_node(self, chance):
        node = chance.choice(self.nodes)
        old = set(node.worker_pids())
        node.signal(signal.SIGHUP)
        eventually(lambda: not old & set(node.worker_pids()), 90)

    def restart_node(self, chance):
        node = chance.choice(self.nodes)
        node.stop()
        node.start()

    def kill_database(self, _chance):
        self.mariadb.kill()
        time.sleep(OUTAGE_SECONDS)
        self.mariadb.start()

    def lock_database(self, _chance):
        with closing(sqlite3.connect(self.file, timeout=30)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            time.sleep(OUTAGE_SECONDS)
