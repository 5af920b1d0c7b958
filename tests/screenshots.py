"""Takes the READMEs' screenshots from a real server, in Chromium.

    python -m tests.screenshots

The past chats and the answer are scripted. What is remembered of them is the app's own work.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import expect, sync_playwright

from tests.browsing import ask, sign_in
from tests.remote import create_first_account
from tests.servers import ROOT, Server, need
from tests.stand_in import StandIn


class Scene(NamedTuple):
    file: str
    locale: str
    #: Each chat's age in days, title, question and answer.
    past: list[tuple[int, str, str, str]]
    question: str
    answer: str
    title: str


ENGLISH = Scene(
    "screenshot.png",
    "en-GB",
    [
        (190, "Scratching posts", "I have a cat called Mochi. Which scratching post is best?", "Sisal."),
        (95, "Reading a label", "I have a severe shellfish allergy. What is surimi?", "Fish paste."),
        (20, "Untracking a file", "How do I untrack a file in git?", "Use `git rm --cached`."),
        (5, "Lingyin Temple", "Is Lingyin Temple in Hangzhou worth a trip?", "Yes. Go before nine."),
        (1, "Sorting dicts", "How do I sort a list of dicts in Python?", "Give `sorted` a `key`."),
    ],
    "Plan a weekend in Hangzhou for me",
    "On Saturday, see **Lingyin Temple** before nine, and on Sunday the Longjing tea fields.\n\n"
    "The local speciality is shrimp, so with your **shellfish allergy** order the Dongpo pork. "
    "And find someone to feed Mochi.",
    "A weekend in Hangzhou",
)
CHINESE = Scene(
    "screenshot.zh.png",
    "zh-CN",
    [
        (190, "猫抓板怎么选", "我养了一只猫，叫年糕。猫抓板哪种好？", "剑麻的最耐用。"),
        (95, "看懂配料表", "我对虾蟹严重过敏。鱼糜是什么？", "鱼肉打成的泥。"),
        (20, "取消跟踪文件", "git 怎么取消跟踪一个文件？", "用 `git rm --cached`。"),
        (5, "灵隐寺", "杭州的灵隐寺值得去吗？", "值得，九点前去人少。"),
        (1, "字典排序", "Python 里怎么给字典列表排序？", "给 `sorted` 传 `key`。"),
    ],
    "周末去杭州怎么玩？",
    "周六九点前去**灵隐寺**，周日逛龙井茶园。\n\n"
    "当地名菜是龙井虾仁，但你**对虾蟹过敏**，改点东坡肉吧。出发前记得找人喂年糕。",
    "杭州周末行程",
)


def as_export(past):
    for days, title, question, answer in past:
        at = (datetime.now(UTC) - timedelta(days)).isoformat()
        turn = {"key": "a", "question": question, "answer": answer, "status": "done", "created_at": at}
        chat = {"source": f"forgetmenot:{days:024x}", "title": title, "created_at": at, "active_at": at}
        yield {"format": "forgetmenot.chat", "version": 1, "turns": [turn], **chat}


def take(scene, browser, folder):
    with StandIn() as stand_in:
        settings = {"GEMINI_API_KEY": "for-the-stand-in", "GOOGLE_GEMINI_BASE_URL": stand_in.url}
        with Server(settings | {"FORGETMENOT_DATA_DIR": folder / "data"}) as server:
            create_first_account(server)
            (folder / "chats.json").write_text(json.dumps(list(as_export(scene.past))))
            command = [sys.executable, ROOT / "launcher.py", "import", "chats.json", "--user", "ada"]
            subprocess.run(command, cwd=folder, env=server.environment, check=True)

            size = {"width": 1200, "height": 800}
            page = browser.new_page(base_url=server.url, locale=scene.locale, viewport=size)
            page.goto("/login?next=/new")
            sign_in(page)
            stand_in.will(scene.answer)
            stand_in.will(scene.title)
            turn = ask(page, scene.question)
            expect(page.locator("#chat-list")).to_contain_text(scene.title)
            turn.locator(".memory-used").click()
            expect(turn.locator(".given").first).to_be_visible()
            page.mouse.move(0, 0)
            page.screenshot(path=ROOT / "docs" / scene.file, animations="disabled")
            page.close()


if __name__ == "__main__":
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium-headless-shell") or need("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        for scene in (ENGLISH, CHINESE):
            with tempfile.TemporaryDirectory() as scratch:
                take(scene, browser, Path(scratch))
