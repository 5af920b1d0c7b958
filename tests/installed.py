"""Installs the project elsewhere, and holds a chat with `forgetmenot serve`.

    python -m tests.installed [SOURCE]

SOURCE is anything that pip can install, such as git+file:///path. The default is a wheel built now.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.remote import create_first_account
from tests.servers import ROOT, Server
from tests.stand_in import StandIn


def pip(*args, python=sys.executable):
    command = [sys.executable, "-m", "pip", "--python", python, "--quiet", "--disable-pip-version-check"]
    subprocess.run([*command, *args], check=True)


def install(folder, source=None):
    if source is None:
        pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        (source,) = folder.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    scripts = folder / "venv" / "bin"
    # As constraints, the pins fix the versions but cannot make up for a dependency that is not declared.
    pip(
        "install",
        "--no-compile",
        "--constraint",
        ROOT / "requirements.txt",
        source,
        python=scripts / "python",
    )
    return scripts / "forgetmenot"


def hold_a_chat(program, folder):
    with StandIn() as stand_in:
        settings = {
            "FORGETMENOT_DATA_DIR": folder / "data",
            "FORGETMENOT_EMBEDDINGS": "false",
            "FORGETMENOT_TITLES": "false",
            "GEMINI_API_KEY": "for-the-stand-in",
            "GOOGLE_GEMINI_BASE_URL": stand_in.url,
        }
        server = Server(settings)
        server.command[:2] = [program]
        with server:
            ada = create_first_account(server)
            ada.ask("My cat is Miso")
            turn = ada.ask("Who is my cat?")

            assert turn.answer == "Answer to: Who is my cat?"
            assert stand_in.last.messages[0] == ("user", "My cat is Miso")
            for element in turn.page.html.select("script[src], link[href]"):
                assert ada.get(element.get("src") or element["href"]).status_code == 200
            assert "勿忘我" in ada.get("/new", headers={"Accept-Language": "zh"}).text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        hold_a_chat(install(Path(scratch), *sys.argv[1:]), Path(scratch))
    print("The installed command held a chat.")
