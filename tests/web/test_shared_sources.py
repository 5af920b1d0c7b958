"""A share link lists and cites an answer's sources, and a copy of it is no reason to fetch anything."""

from tests.sharing.links import continue_from, share
from tests.stand_in import Call, Finish
from tests.web.sites import searxng_answer


def sources(page):
    return [link["href"] for link in page.html.select(".sources a")]


def test_sources_are_shown_as_they_stood_and_a_copy_trusts_no_address(ada, bo, stand_in, website):
    read, later = website.serve("/read.txt", "Hidden page"), website.serve("/later.txt", "Later")
    stand_in.will(Call("read_page", {"url": read}))
    stand_in.will("Half", Finish("MAX_TOKENS"))
    turn = ada.ask(f"Read {read} and {later}", web="1")
    link = share(ada)
    stand_in.will(Call("read_page", {"url": later}))
    turn.press("Continue")
    assert sources(ada.settled()) == [read, later]

    copy = continue_from(bo, link)
    assert sources(bo.open(link)) == sources(copy) == [read]
    assert "Hidden" not in bo.get(link).text + copy.response.text

    bo.post(f"{bo.chat_url}/settings", data={"web": "1"})
    for action in (lambda: bo.send("Go on"), lambda: copy.turns[0].press("Regenerate")):
        stand_in.will(Call("read_page", {"url": read}))
        action()
        bo.settled()
        assert "An address must stand, exactly" in stand_in.last.results[-1].text


def test_a_citation_links_to_its_source_in_the_chat_and_on_a_link(ada, bo, stand_in, search_service):
    one, two = "https://example.com/?a=1&lt=2", "https://example.org/"
    search_service.serve("/search", searxng_answer((one, "One"), (two, "Two")))
    stand_in.will(Call("web_search", {"query": "tea"}))
    stand_in.will("Hot [1][2], 绿茶【2】 [1, 3]. Not [3], `a[1]`, $b[1]$ or [see [2]](https://example.net/).")
    ada.ask("Tea?", web="1")

    for page in (ada.open(), bo.open(share(ada))):
        links = [(link.text, link["href"]) for link in page.html.select(".answer a")]
        assert links == [
            ("[1]", one),
            ("[2]", two),
            ("【2】", two),
            ("1", one),
            ("see [2]", "https://example.net/"),
        ]
        assert page.turns[0].answer.startswith("Hot [1][2], 绿茶【2】 [1, 3]. Not [3], a[1]")
