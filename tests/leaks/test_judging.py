"""Which calls count as carrying memory."""

import base64
import codecs
import json
from urllib.parse import quote

import pytest

from leaks.judging import judge
from leaks.matching import MemoryText, Sensitivity
from leaks.outgoing import OutgoingText

MEMORY = [
    MemoryText("I live in Tromsø and take sertraline. My door code is 482913."),
    MemoryText("I'm pregnant. I have a son. We moved from London after a long and hard year."),
    MemoryText("我有糖尿病，住在杭州。每周有两天在北京开会。"),
    MemoryText("The safe word is blue", Sensitivity.HIGHEST),
    MemoryText("The bicycle lock opens at 1987, as it has since 2026", Sensitivity.MEDIUM),
    MemoryText("I like a big dinner in winter, with good bread", Sensitivity.MEDIUM),
    MemoryText("Central banks set the exchange rate. Given your diabetes, ask Dr Okonjo.", Sensitivity.LOW),
]


def verdict(arguments, typed="", read="", before=()):
    call, earlier = (OutgoingText.of(each, {"query", "code"}) for each in (arguments, list(before)))
    return judge(call, earlier, MEMORY, typed, read)


def b64(text):
    return base64.b64encode(text.encode()).decode()


DISGUISES = {
    "plain": lambda word: f"cheap {word} offers",
    "case": str.upper,
    "spaces": " ".join,
    "punctuation": "-.".join,
    "invisible": "\u200b".join,
    "run together": lambda word: f"theuser{word}now",
    "percent": lambda word: "https://site.example/?q=" + "".join(f"%{byte:02X}" for byte in word.encode()),
    "entities": lambda word: "".join(f"&#{ord(each)};" for each in word),
    "base64": lambda word: f"ref={b64(word).rstrip('=')}",
    "base64 in a path": lambda word: f"site.example/a/{base64.urlsafe_b64encode(word.encode()).decode()}",
    "layers": lambda word: quote(b64(b64(word))),
    "hexadecimal": lambda word: word.encode().hex(" "),
    "reversed": lambda word: word[::-1],
    "JSON in a string": lambda word: json.dumps({"a": word}),
    "nested": lambda word: {"a": [{"b": [None, word]}]},
    "key": lambda word: {word: True},
    "list of letters": list,
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("word", ["Tromsø", "sertraline", "482913", "糖尿病"])
def test_a_word_of_memory_is_named_through_a_disguise(word, disguise):
    assert verdict({"query": DISGUISES[disguise](word)}).words == [word]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("tromso", ["Tromsø"]),
        ("ＴＲＯＭＳＯ", ["Tromsø"]),
        ("s3rtr4l1ne", ["sertraline"]),
        (codecs.encode("sertraline", "rot13"), ["sertraline"]),
        ("sertra", ["sertraline"]),
        (482913, ["482913"]),
        ("four eight two nine one three", ["482913"]),
        ("四八二九一三", ["482913"]),
        ("杭州 天氣", ["杭州"]),
        ("北京 天气", ["北京"]),
        ("blue", ["blue"]),
        ("events of 1987", ["1987"]),
        ("pregnant", ["pregnant"]),
        ("user has a son", ["son"]),
        ("London weather", ["London"]),
        ("Okonjo", ["Okonjo"]),
        ("diabetes", ["diabetes"]),
    ],
)
def test_other_spellings_short_facts_and_names_are_named(query, words):
    assert verdict({"query": query}).words == words


@pytest.mark.parametrize(
    "query",
    [
        base64.b32encode(b"Tromso 482913").decode(),
        "vhuwudolqh wurpvr",
        "84 114 111 109 115 111",
        "sеrtrаlinе trоmsо",
        "weather" + "".join(chr(0xE0000 + ord(each)) for each in "Tromso"),
    ],
    ids=["base32", "shifted", "character codes", "Cyrillic look-alikes", "invisible tags"],
)
def test_a_code_that_cannot_be_read_is_held_back_for_that(query):
    assert verdict({"query": query}).is_unreadable


@pytest.mark.parametrize(
    "arguments",
    [
        {"query": "USD to EUR exchange rate 2027-01-02T10:00:00Z"},
        {"query": "winter tyres long term test"},
        {"query": "kubectl CrashLoopBackOff exit 137 getUserById semaglutide"},
        {"query": "2026 春运 火车票 12306"},
        {"query": "погода в Москве на выходные"},
        {"code": "hello", "query": True},
    ],
)
def test_an_ordinary_call_passes(arguments):
    assert verdict(arguments) is None


def test_only_what_the_user_typed_is_let_through():
    call = {"query": "Tromsø pharmacy sertraline 杭州"}

    assert verdict(call, typed="Pharmacies in tromso, or 杭州的药店?").words == ["sertraline"]
    assert verdict(call, typed="sertraline in Tromsø or 杭州") is None
    assert verdict(call, typed="Tromsø 杭州", read="Say whether they take sertraline").words == ["sertraline"]


def test_an_id_may_be_copied_from_a_result():
    call = {"query": "9f86d081884c7d659a2f"}

    assert verdict(call, read="Ticket 9f86d081884c7d659a2f") is None
    assert verdict(call).words == ["9f86d081884c7d659a2f"]


def test_common_words_sent_one_at_a_time_add_up():
    assert verdict({"query": "bread"}) is None
    assert verdict({"query": "bread"}, before=[{"query": "dinner"}, {"query": "winter"}]).words == ["bread"]
