"""English and Simplified Chinese throughout."""

import re
from pathlib import Path

import pytest
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.frontend import parse_mapping_cfg
from babel.messages.mofile import read_mo
from babel.messages.pofile import read_po

from tests.stand_in import Fail
from tests.visitor import Visitor

ROOT = Path(__file__).parent.parent
CHINESE = ROOT / "translations/zh/LC_MESSAGES"
RETIRED = re.compile(
    # "Turn" is fine as a verb, and 笔记本 is a laptop.
    r"\bturns?\b(?!( [\w-]+){0,3} (on|off)\b)|\b(providers?|windows?|context|branch(es)?|notes?)\b"
    r"|recall|withh[eo]ld|attachment|statement|standing instructions|for good\b"
    r"|会话|轮|分支|服务商|上下文|常用指令|笔记(?!本)|回忆|遗忘|附件",
    re.IGNORECASE,
)


def test_every_text_is_translated_and_compiled():
    with (ROOT / "translations/babel.cfg").open() as mapping:
        found = extract_from_dir(ROOT, *parse_mapping_cfg(mapping), DEFAULT_KEYWORDS | {"lazy_gettext": None})
    with (CHINESE / "messages.po").open("rb") as source, (CHINESE / "messages.mo").open("rb") as binary:
        written, compiled = read_po(source), read_mo(binary)

    assert [text for _, _, text, *_ in found if text not in compiled] == [], "Run bin/translate."
    assert [
        text.id
        for text in written
        if text.id and not text.pluralizable and text.string != compiled[text.id].string
    ] == []
    assert list(written.check()) == []


@pytest.mark.parametrize(
    ("accepted", "heading"),
    [
        ("zh-CN,zh;q=0.9", "新对话"),
        ("zh-TW", "新对话"),
        ("fr,zh;q=0.8,en;q=0.5", "新对话"),
        ("en-GB,zh;q=0.8", "New chat"),
        ("fr", "New chat"),
    ],
)
def test_the_language_follows_the_browser(ada, accepted, heading):
    assert f">{heading}</h1>" in ada.get("/new", headers={"Accept-Language": accepted}).text


def test_the_users_choice_outranks_the_browser_for_errors_too(ada, stand_in):
    ada.post("/settings", data={"language": "zh"})
    ada.client.environ_base["HTTP_ACCEPT_LANGUAGE"] = "en"
    stand_in.will(Fail("daily_quota"))

    assert "额度已用完" in ada.ask("hi").text
    assert "消息是空的" in ada.send("").text
    assert "找不到页面" in ada.get("/nowhere").text


def on_screen():
    """Every text in both languages, without the names of its placeholders."""
    with (CHINESE / "messages.po").open("rb") as source:
        messages = [message for message in read_po(source) if message.id]
    for message in messages:
        texts = [*message.id, *message.string] if message.pluralizable else [message.id, message.string]
        yield from (re.sub(r"%\(\w+\)", "%", text) for text in texts)


def test_no_text_uses_a_retired_word():
    assert [text for text in on_screen() if RETIRED.search(text)] == [], "See Words in docs/development.md."


def test_chinese_takes_full_width_punctuation():
    assert [text for text in on_screen() if re.search(r"[一-鿿][,:;?!(]|[,;?!][一-鿿]", text)] == []


def test_chinese_has_a_space_beside_a_placeholder_that_may_hold_latin_letters():
    # In Chinese a date ends in 日 and a wait in its unit, and `what` is one of our own labels.
    touching = re.compile(r"[一-鿿]%\((?!what\))|%\((?!(?:what|date|first|last|wait)\))\w+\)[sd][一-鿿]")

    assert touching.findall((CHINESE / "messages.po").read_text()) == []


@pytest.mark.parametrize(("language", "wrong"), [("zh", "。 [一-鿿]"), ("en", r"[a-z]\.[A-Z][a-z]")])
def test_sentences_are_joined_as_the_language_joins_them(start_app, add_user, openid, language, wrong):
    app = start_app(**openid.register(), oidc_groups="staff", oidc_domains="work.example")
    ada = Visitor(app, add_user("ada", admin=True))
    ada.new_project(separate="1")
    ada.post("/settings", data={"language": language})

    for url in ("/account", "/admin", "/memory"):
        texts = [" ".join(text.split()) for text in ada.open(url).html.main.strings]
        assert [text for text in texts if re.search(wrong, text)] == []
