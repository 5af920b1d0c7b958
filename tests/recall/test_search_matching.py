"""What a search finds, and in what order."""

from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from database import now
from recall import searching, snippets
from recall.index import Index
from recall.indexed_turns import IndexedTurn
from recall.passages import batches
from recall.search_query import MatchQuality, SearchQuery
from recall.search_terms import FoldedText

DENTIST = "我的牙医是王建国医生，电话13812345678"

#: What is typed, an answer that it must find, and what must be marked there.
FOUND = [
    ("牙医电话", DENTIST, ["牙医", "电话"]),
    ("电话牙医", DENTIST, ["牙医", "电话"]),
    ("牙医的电话", DENTIST, ["牙医", "电话"]),
    ("王医生", DENTIST, ["王", "医生"]),
    ("猫名字", "那只猫呀，名字叫豆沙", ["猫", "名字"]),
    ("병원예약", "내일 병원 예약이 있어요", ["병원", "예약"]),
    ("5678", DENTIST, ["5678"]),
    ("4242", "Card 5105105105104242 ends there", ["4242"]),
    ("13812345678", "Call 138 1234 5678", ["138 1234 5678"]),
    ("138-1234-5678", DENTIST, ["13812345678"]),
    ("1840", "The deposit is 1,840 euros", ["1,840"]),
    ("北京故宫", "北京**故宫**博物院", ["北京故宫"]),
    ("京故", "北京*故宫*博物院", ["京故"]),
    ("故宫博物院", "北京[故宫](https://example.org/palace)博物院", ["故宫博物院"]),
    ("palace", "北京[故宫](https://example.org/palace)博物院", ["palace"]),
    ("retrieval", "**R**etrieval comes first", ["Retrieval"]),
    ("3*4*5", "It is 3*4*5", ["3*4*5"]),
    ("__init__.py", "Open `__init__.py`", ["__init__.py"]),
    ("puppy", "Two puppies", ["puppies"]),
    ("puppies", "A puppy", ["puppy"]),
    ("running", "She runs", ["runs"]),
    ("iphone 15", "An iPhone15", ["iPhone15"]),
    ("iphone15", "An iPhone 15", ["iPhone 15"]),
    ("invoice", "Call fetchInvoiceTotal", ["Invoice"]),
    ("invoices", "Call fetchInvoiceTotal", ["Invoice"]),
    ("InvoiceTotal", "Call fetchInvoiceTotal", ["InvoiceTotal"]),
    ("request", "An XMLHTTPRequest", ["Request"]),
    ("脚踏车", "我的腳踏車", ["腳踏車"]),
    ("腳踏車", "我的脚踏车", ["脚踏车"]),
    ("看着", "他看著我", ["看著"]),
    ("lodzi", "Mieszkam w Łodzi", ["Łodzi"]),
    ("tromso", "Tromsø", ["Tromsø"]),
    ("da nang", "Đà Nẵng", ["Đà Nẵng"]),
    ("ışık", "IŞIK", ["IŞIK"]),
    ("istanbul", "İSTANBUL", ["İSTANBUL"]),
    ("اكل", "أَكَلَ الولد", ["أَكَلَ"]),
    ("2024", "عام ٢٠٢٤", ["٢٠٢٤"]),
    ("שלום", "שָׁלוֹם", ["שָׁלוֹם"]),
    ("किताब", "मेरी किताब यहाँ है", ["किताब"]),
    ("โรงพยาบาล", "ฉันไปโรงพยาบาลเมื่อวาน", ["โรงพยาบาล"]),
    ("ໂຮງໝໍ", "ຂ້ອຍໄປໂຮງໝໍມື້ວານ", ["ໂຮງໝໍ"]),
]
NOT_FOUND = [
    ("牙医地址", DENTIST),
    ("李医生", DENTIST),
    ("王医生", "国王住在很远很远的一座城堡里面，从来没有见过任何一位医生"),
    ("8765", DENTIST),
    ("345", "It is 3*4*5"),
    ("voice", "Call fetchInvoiceTotal"),
    ("โรงเรียน", "ฉันไปโรงพยาบาลเพื่อเรียน"),
]


def search(visitor, text):
    return visitor.open(f"/search?{urlencode({'q': text})}").html


def marks(page, turn_number):
    return [mark.text for mark in page.select(f".hit[href$='#turn-{turn_number}'] mark")]


@pytest.mark.both_databases
def test_words_are_found_however_they_were_written(ada, told):
    for _, answer, _ in FOUND:
        told(ada, ("?", answer))

    found = [(typed, marks(search(ada, typed), number)) for number, (typed, _, _) in enumerate(FOUND, 1)]

    assert found == [(typed, marked) for typed, _, marked in FOUND]


def test_what_only_looks_alike_is_not_found(ada, told):
    for _, answer in NOT_FOUND:
        told(ada, ("?", answer))

    found = [typed for number, (typed, _) in enumerate(NOT_FOUND, 1) if marks(search(ada, typed), number)]

    assert found == []


@pytest.mark.parametrize(
    ("typed", "whole", "scattered"),
    [
        ("牙医电话", "牙医电话在这里", DENTIST),
        ("北京故宫", "北京**故宫**博物院", "故宫在北京"),
        ("new york", "I love New York", "York has a new station"),
        ("puppy", "A puppy", "Two puppies"),
        ("5678", "PIN 5678", DENTIST),
    ],
)
def test_the_whole_phrase_comes_before_pages_of_newer_matches(ada, told, typed, whole, scattered):
    told(ada, ("?", whole))
    told(ada, *(("?", scattered) for _ in range(70)))
    url, seen = f"/search?{urlencode({'q': typed})}", []

    while url:
        page = ada.open(url).html
        seen += [int(hit["href"].rpartition("-")[2]) for hit in page.select(".hit")]
        url = (page.select_one("a[rel=next]") or {}).get("href")

    assert seen == [1, *range(71, 1, -1)]


def test_a_phrase_too_old_to_be_ranked_first_is_still_found(ada, told, found, monkeypatch):
    monkeypatch.setattr(searching, "MOST_RANKED", 2)
    told(ada, "New York", "York is new", "York is not new")

    assert found(ada, "new york") == ["You York is not new", "You York is new", "You New York"]


def test_the_snippet_shows_the_whole_phrase_and_not_an_earlier_word(ada, told, found):
    told(ada, "Something new. " + "Filler. " * 300 + "Then New York.")

    assert "New York" in found(ada, "new york")[0]


PIECES = [*"aBéßİǅΣςﬁ㎏½²1234５٣牙医的腳かガ한โ่ำकिأَ🦊❤️_.+#%'-\u200b\u0301", "iPhone", "XML", "puppies"]
chunks = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(chunks, min_size=1, max_size=4), st.data())
def test_whatever_is_copied_from_a_message_finds_it(written, data):
    text, query = " ".join(written), SearchQuery(data.draw(st.sampled_from(written)))
    index = Index()
    for batch in batches([IndexedTurn("chat", 1, now(), text)], 1000, index.wants_tail):
        index.add(batch)

    assert "".join(piece for piece, _ in snippets.marked(query, text)) == text
    if query.terms:
        assert searching.candidates(index, query, 0)
        assert query.match(FoldedText(text)) is not MatchQuality.NONE


def labels(visitor, text):
    return [[badge.text for badge in hit.select(".badge")] for hit in search(visitor, text).select(".hit")]


@pytest.mark.both_databases
def test_another_version_is_found_and_labelled_but_never_recalled(ada, recalled):
    first = ada.ask("Plan a trip")
    ada.ask("My booking reference is QX7P2M")
    assert labels(ada, "qx7p2m") == [[]]
    ada.post(f"{first.url}/edit", data={"question": "Plan a holiday", "key": "edit"})
    ada.settled()

    assert labels(ada, "qx7p2m") == [["Another version"]]
    assert "QX7P2M" in ada.open(search(ada, "qx7p2m").select_one(".hit")["href"].partition("#")[0]).text
    assert "QX7P2M" not in recalled(ada, "What is my booking reference?")


def test_a_question_is_listed_once_however_often_it_was_answered(ada, stand_in):
    stand_in.default = lambda _request: ["Noted."]
    ada.ask("Plan a trip")
    turn = ada.ask("Name a heron")
    ada.post(f"{turn.url}/regenerate", data={"key": "again"})
    ada.settled()

    assert labels(ada, "heron") == [[]]


def test_a_forgotten_turn_is_labelled(ada):
    turn = ada.ask("My boat is called Heron")
    ada.post(f"{turn.url}/forget")

    assert labels(ada, "heron") == [["Forgotten"]]
