"""Fills an account through the release's pages, exports it and backs it up. Every import is the release's."""

import io
import json
import sys
from pathlib import Path

from PIL import Image

import accounts
from app import close_app, create_app
from commands import cli
from tests.visitor import PASSWORD, Visitor


def fill(ada):
    ada.post("/settings", data={"instructions": "Be brief.", "timezone": "Asia/Shanghai"})
    ada.post("/memory/notes", data={"text": "I live in Tromsø"})

    ada.ask("Plan a trip")
    wording = ada.ask("Go by train")
    ada.open(f"{wording.url}/edit").form("Send as a new version").submit(question="Go by ferry")
    ada.settled().turns[1].press("Regenerate")
    ada.open(ada.settled().turns[0].url).form("Save as a note").submit(text="I like trips")
    ada.post("/memory/notes", data={"text": "我对花生过敏"})

    ada.new_chat()
    picture = io.BytesIO()
    Image.new("RGB", (8, 8), "blue").save(picture, "PNG")
    picture.seek(0)
    shopping = io.BytesIO("周六去图书馆还书，别忘了买燕麦奶。".encode("gbk"))
    ada.ask("Read these", files=[(picture, "sky.png"), (shopping, "清单.txt")])

    ada.new_chat()
    ada.ask("My sailboat is called Heron")
    ada.open(ada.ask("My locker code is 4471").url).form("Forget this").submit()

    ada.new_chat(private=True)
    ada.ask("My diary is under the Quince tree")

    ada.new_chat()
    ada.ask("My old bicycle is called Rocinante")
    ada.post(f"{ada.chat_url}/delete")


def main():
    assert Path(accounts.__file__).is_relative_to(sys.argv[1])
    app = create_app()
    with app.app_context():
        accounts.add_user("ada", PASSWORD, admin=True)
    ada = Visitor(app, "ada")
    fill(ada)
    Path("account.json").write_text(json.dumps({"cookie": ada.client.get_cookie("forgetmenot").value}))
    close_app(app)
    cli(["export", "export.zip", "--user", "ada"], standalone_mode=False)
    cli(["backup", "backup.zip"], standalone_mode=False)


if __name__ == "__main__":
    main()
