from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.visitor import HTMX

TEXTS = [
    "周六去图书馆还Python教材",
    "Crème brûlée at the Straße café",
    "ＡＢＣ１２３ in full width",
    "Is C++ 100% faster than snake_case, or 3.14 times?",
    "To be or not to be, don’t ask 🦊",
    "图书很多，书馆很少",
    "Concatenate the internationalisation files",
    "𠮷野家",
]
CASES = {
    **dict.fromkeys(["教材", "python", "PYTH", "教材 周六", "教材，周六", "python教材"], (0,)),
    **dict.fromkeys(["creme brulee", "CAFÉ crème", "strasse", '"creme", (cafe)!'], (1,)),
    **dict.fromkeys(["abc123", "ａｂｃ"], (2,)),
    **dict.fromkeys(["c++", "100%", "snake_case", "case", "3.14", "times?"], (3,)),
    **dict.fromkeys(["not to be", "don't", "🦊"], (4,)),
    **dict.fromkeys(["concat", "internationalisation"], (6,)),
    **dict.fromkeys(["cat", "internationalism", "file python", "c#", "%", "_", "*", "\\", "\0", "馆图"], ()),
    **dict.fromkeys(["书", "图书馆"], (0, 5)),
    "𠮷": (7,),
}


@pytest.mark.both_databases
def test_search_behaves_as_people_expect(ada, told):
    for text in TEXTS:
        told(ada, text, title="Untitled")

    def places(text):
        page = ada.open(f"/search?{urlencode({'q': text})}")
        return tuple(sorted(int(hit["href"].rpartition("-")[2]) - 1 for hit in page.html.select(".hit")))

    assert {text: places(text) for text in CASES} == CASES


def test_the_words_may_be_spread_over_a_turn_but_not_over_two(ada, told, found):
    told(ada, ("Name a bird", "Heron"), ("Name a fish", "Pike"))

    assert found(ada, "heron bird") == ["You Name a bird AI Heron"]
    assert found(ada, "heron fish") == []


def test_matches_are_marked_as_they_were_written_and_the_rest_stays_text(ada, told):
    told(ada, "ﬁne <script>alert(1)</script> Straße, Cafe\u0301 and ＡＢＣ")

    hit = ada.open("/search?q=strasse+cafe+abc+script").html.select_one(".hit")

    assert [mark.text for mark in hit.select("mark")] == [
        "script",
        "script",
        "Straße",
        "Cafe\u0301",
        "ＡＢＣ",
    ]
    assert not hit.select("script")


@pytest.mark.parametrize(("padding", "word"), [("lorem ipsum ", "heron"), ("长", "白鹭")])
def test_a_match_deep_in_a_long_message_gets_a_short_snippet(ada, told, found, padding, word):
    told(ada, padding * 2999 + word + " " + padding * 3000)  # This puts the Chinese word across a cut.

    (snippet,) = found(ada, word)

    assert word in snippet
    assert len(snippet) < 250


def test_a_result_jumps_to_its_turn(ada, told):
    told(ada, "The heron came first", *(f"Turn {n}" for n in range(80)))

    link = ada.open("/search?q=heron").html.select_one(".hit")["href"]

    url, _, anchor = link.partition("#")
    assert "The heron came first" in ada.open(url).html.find(id=anchor).text


def test_titles_are_found_first_and_follow_renames(ada, told):
    chat = told(ada, "Something", title="Herons")
    told(ada, "A heron")

    def titles(text):
        return [link.text for link in ada.open(f"/search?q={text}").html.select("main h2 a")]

    assert titles("heron") == ["Herons", "An old chat"]
    ada.post(f"{chat}/settings", data={"title": "Egrets"})
    assert (titles("heron"), titles("egret")) == (["An old chat"], ["Egrets"])


def test_every_result_can_be_reached_newest_first(ada, told):
    told(ada, *(f"heron {n}" for n in range(70)))
    url, seen = "/search?q=heron", []

    while url:
        page = ada.open(url).html
        seen += [span.text for span in page.select(".hit span")]
        url = (page.select_one("a[rel=next]") or {}).get("href")

    assert seen == [f"You heron {n}" for n in reversed(range(70))]


def test_htmx_gets_only_the_results(ada, told):
    told(ada, "A heron")

    partial = ada.get("/search?q=heron", headers=HTMX).text

    assert "<mark>heron</mark>" in partial
    assert "<form" not in partial


def test_odd_requests_get_a_plain_answer(ada, bo, told):
    told(ada, "A heron")

    for visitor in (ada, bo):
        for query in ("", "q=", "q=a&skip=-1", "q=a&skip=2000000000"):
            assert visitor.get(f"/search?{query}").status_code == 200
    assert ada.get(f"/search?q={'a' * 501}").status_code == 422


def test_results_follow_the_typing(ada, told, site, open_page):
    told(ada, ("Name a bird", "The grey heron."), "Herbs for the garden")
    page = open_page(site)
    page.goto("/search")
    expect(page.locator("input[name=q]")).to_be_focused()

    page.keyboard.type("her")
    expect(page.locator(".hit")).to_have_count(2)
    page.keyboard.type("on")
    expect(page.locator("mark")).to_have_text(["heron"])
    page.locator(".hit").click()

    expect(page.locator(".answer").first).to_have_text("The grey heron.")


def test_back_from_a_hit_keeps_the_query_and_its_results(ada, told, site, open_page):
    told(ada, ("Name a bird", "The grey heron."))
    page = open_page(site)
    page.goto("/search")
    expect(page.locator("input[name=q]")).to_be_focused()
    page.keyboard.type("grey heron")
    expect(page.locator("mark")).to_have_text(["grey heron"])
    page.locator(".hit").click()
    expect(page.locator(".answer")).to_be_visible()

    page.go_back()

    expect(page.locator("input[name=q]")).to_have_value("grey heron")
    expect(page.locator(".hit")).to_have_count(1)


FILLER = "".join(f"Line {n} concatenates nothing.\n\n" for n in range(200))


@pytest.mark.parametrize(
    ("turn", "typed", "marked"),
    [
        (("Write", f"{FILLER}Two cats.\n\n{FILLER}"), "cat", ["cats"]),
        ((f"{FILLER}我的腳踏車\n\n{FILLER}", "Noted."), "脚踏车", ["腳踏車"]),
        (("Write", f"{FILLER}北京**故宫**博物院\n\n{FILLER}"), "北京故宫", ["北京", "故宫"]),
    ],
    ids=["a long answer", "a folded question", "across bold"],
)
def test_a_hit_far_down_a_turn_is_scrolled_to_and_marked(ada, told, site, open_page, turn, typed, marked):
    told(ada, "Before", turn, "After")
    page = open_page(site)
    page.goto(f"/search?{urlencode({'q': typed})}")

    page.locator(".hit").click()

    expect(page.locator("#turn-2 mark")).to_have_text(marked)
    expect(page.locator("#turn-2 mark").first).to_be_in_viewport()
