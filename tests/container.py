"""Builds the image with podman, and checks what docs/container.md promises.

    python -m tests.container BASE_IMAGE

It is left out of CI, because it installs every dependency twice: for release 0.1.0, and for this checkout.
"""

import argparse
import json
import secrets
import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import httpx2

from tests.remote import Remote, create_first_account
from tests.servers import HOST, ROOT, eventually, free_port
from tests.stand_in import StandIn

RELEASE = "f2acece"
# Where slirp4netns shows the host's loopback, on which the stand-in listens.
HOST_FROM_INSIDE = "10.0.2.2"


def podman(*args, check=True):
    done = subprocess.run(["podman", *map(str, args)], capture_output=True, text=True)
    assert not (check and done.returncode), f"podman {args[0]} failed:\n{done.stdout}{done.stderr}"
    return done


def build(tag, folder, base):
    # The other format, OCI, has no health check.
    options = ["--format=docker", "--layers", "--network=host", f"--build-arg=BASE_IMAGE={base}"]
    podman("build", *options, f"--tag={tag}", folder)
    return tag


def build_release(base):
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
        subprocess.run(["tar", "-x", "-C", folder], input=source.stdout, check=True)
        shutil.copy(ROOT / ".dockerignore", folder)
        # It relied on the system for time zones, which a base need not have.
        with_zones = "USER root\nRUN pip install --quiet --no-cache-dir tzdata\nUSER 10001:10001\n"
        Path(folder, "Dockerfile").write_text((ROOT / "Dockerfile").read_text() + with_zones)
        return build("forgetmenot-check:release", folder, base)


class Container:
    """The app with the limits that compose.yaml sets. It is removed when its `with` block ends."""

    def __init__(self, image, volume, stand_in):
        self.name, port = f"forgetmenot-check-{secrets.token_hex(4)}", free_port()
        self.url = f"http://{HOST}:{port}"
        self._options = [
            f"--name={self.name}",
            f"--volume={volume}:/data",
            "--network=slirp4netns:allow_host_loopback=true",
            f"--publish={HOST}:{port}:8000",
            "--stop-timeout=70",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            "--env=FORGETMENOT_EMBEDDINGS=false",
            "--env=FORGETMENOT_TITLES=false",
            "--env=GEMINI_API_KEY=for-the-stand-in",
            f"--env=GOOGLE_GEMINI_BASE_URL={stand_in.url.replace(HOST, HOST_FROM_INSIDE)}",
            image,
        ]

    def __enter__(self):
        podman("create", *self._options)
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, failure=None, *_):
        if failure:
            print(self.output)
        podman("rm", "--force", "--time=0", self.name)

    @property
    def output(self):
        logs = podman("logs", self.name)
        return logs.stdout + logs.stderr

    @property
    def state(self):
        return json.loads(podman("inspect", self.name).stdout)[0]["State"]

    def start(self):
        podman("start", self.name)
        eventually(lambda: self.status() == 200 or not self.state["Running"], 180)
        assert self.state["Running"], self.output

    def stop(self):
        podman("stop", self.name)
        assert self.state["ExitCode"] == 0, self.output

    def status(self):
        try:
            return httpx2.get(f"{self.url}/healthz", trust_env=False, timeout=3).status_code
        except httpx2.HTTPError:
            return None

    def is_healthy(self):
        return podman("healthcheck", "run", self.name, check=False).returncode == 0

    def run(self, *command, check=True):
        return podman("exec", self.name, *command, check=check)


def check_user(app):
    users = podman("top", app.name, "huser").stdout.split()[1:]
    assert set(users) == {"10001"}, users
    assert app.run("touch", "/opt/forgetmenot/bin/forgetmenot", check=False).returncode
    print("No process is root, and none can change the code.")


def check_health(app):
    def rename_table(old, new):
        statement = f"ALTER TABLE {old} RENAME TO {new}"
        app.run(
            "python", "-c", f"import sqlite3; sqlite3.connect('app/forgetmenot.db').execute({statement!r})"
        )

    assert app.is_healthy()
    rename_table("users", "lost")
    assert app.status() >= 500
    assert not app.is_healthy()
    rename_table("lost", "users")
    assert app.is_healthy()
    print("The health check passes, fails while the database is broken, and passes again.")


def check_stop(app, ada, stand_in):
    stand_in.will("Begun, ", go_on := threading.Event(), "and finished.")
    ada.send("Take your time")
    ada.until(lambda page: page.turns[-1].answer == "Begun,")

    stopping = threading.Thread(target=app.stop)
    stopping.start()
    eventually(lambda: app.status() is None)
    # Past the 10 seconds after which an engine would kill it by default.
    stopping.join(15)
    assert stopping.is_alive(), "It did not wait for the reply."
    go_on.set()
    stopping.join()
    assert app.state["ExitCode"] == 0, app.output

    app.start()
    turn = ada.on(app).open().turns[-1]
    assert (turn.status, turn.answer) == ("done", "Begun, and finished."), turn.text
    print("A reply that was running at the stop finished, and was there after the restart.")


def check(base):
    release, current = build_release(base), build("forgetmenot-check:current", ROOT, base)
    with ExitStack() as stack:
        stand_in = stack.enter_context(StandIn())
        volume, empty_volume = (podman("volume", "create").stdout.strip() for _ in range(2))
        stack.callback(podman, "volume", "rm", volume, empty_volume)

        with Container(release, volume, stand_in) as app:
            ada = create_first_account(app)
            ada.ask("My cat is Miso")
            app.stop()
        print("Release 0.1.0 printed the setup link, and held a chat.")

        with Container(current, volume, stand_in) as app:
            ada = ada.on(app)
            assert ada.ask("Who is my cat?").page.questions == ["My cat is Miso", "Who is my cat?"]
            assert stand_in.last.messages[0] == ("user", "My cat is Miso")
            print("After the upgrade the same cookie opened that chat, and the model was given it.")
            check_user(app)
            check_health(app)
            check_stop(app, ada, stand_in)
            assert app.run("forgetmenot", "user", "list").stdout.startswith("ada\tadmin")
            app.run("forgetmenot", "backup", "backup.zip")

        volumes = [f"--volume={empty_volume}:/data", f"--volume={volume}:/old:ro"]
        podman("run", "--rm", "--network=none", *volumes, current, "restore", "/old/backup.zip")
        with Container(current, empty_volume, stand_in) as app:
            assert len(Remote(app, "ada").open(ada.chat_url).turns) == 3
        print("A backup that was made while it ran was restored into a new volume.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("base_image", help="An image with Python 3.11 or newer, such as python:3.11-slim.")
    check(parser.parse_args().base_image)
