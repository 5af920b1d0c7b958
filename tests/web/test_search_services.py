"""The search services, and the admin's forms for them."""

import pytest

from providers.base import Cancellation
from tests.visitor import Visitor
from tests.web.sites import searxng_answer
from web.search_services import Brave, SearchResult, SearXNG, Tavily

KEY = "a-key-for-the-stand-in"
FLOWER = "https://example.com/flower"
BRAVE = {
    "title": "Tom &amp; Ada",
    "url": FLOWER,
    "description": "It&#x27;s <strong>blue</strong> &amp; small",
}
TAVILY = {"title": "Flower", "url": FLOWER, "content": "Blue", "score": 0.8, "raw_content": None}


def brave_error(code):
    return {"type": "ErrorResponse", "error": {"code": code, "detail": f"About {KEY}"}}


def save_key(admin, service, key=KEY):
    return admin.open("/admin").form("Save the key").submit(service=service, api_key=key)


def press(admin, label):
    """What the page says afterwards."""
    page = admin.open("/admin")
    page.form(label, within=page.html.select_one("#web-search")).submit()
    return admin.open("/admin").html.select(".flash")[-1].text.strip()


def test_searxng_gives_distinct_web_addresses_and_its_own_answers(search_service):
    results = [
        (FLOWER, "Flower"),
        ("javascript:alert(1)", "Trap"),
        ("magnet:?xt=1", "File"),
        (FLOWER, "Flower"),
    ]
    more = {"answers": ["1 USD = 7.1 CNY", {"answer": "42"}], "unresponsive_engines": [["bing", "timeout"]]}
    search_service.serve("/sub/search", searxng_answer(*results, **more))

    answer = SearXNG(f"{search_service.url}/sub/").search("汇率 & more", "day", Cancellation())

    assert answer == ([SearchResult(FLOWER, "Flower", "About Flower", "")], ("1 USD = 7.1 CNY", "42"))
    assert search_service.visits[0].fields == {"q": "汇率 & more", "format": "json", "time_range": "day"}


def test_brave_is_asked_in_its_own_way_and_its_html_becomes_text(search_service):
    search_service.serve(
        "/brave", {"type": "search", "web": {"results": [BRAVE | {"page_age": "2026-05-01"}]}}
    )

    answer = Brave(KEY).search("flower", "month", Cancellation())

    assert answer.results == [SearchResult(FLOWER, "Tom & Ada", "It's blue & small", "2026-05-01")]
    [visit] = search_service.visits
    assert (visit.headers["X-Subscription-Token"], visit.fields["q"]) == (KEY, "flower")
    assert visit.fields["freshness"] == "pm"


def test_tavily_is_asked_in_its_own_way(search_service):
    search_service.serve("/tavily", {"query": "flower", "answer": None, "results": [TAVILY]})

    assert Tavily(KEY).search("flower", None, Cancellation()).results == [(FLOWER, "Flower", "Blue", "")]
    [visit] = search_service.visits
    assert (visit.headers["Authorization"], visit.fields["query"]) == (f"Bearer {KEY}", "flower")


def test_the_test_button_says_what_to_fix(ada, search_service):
    failed = searxng_answer(unresponsive_engines=[["google", "CAPTCHA"]])
    cases = {
        "search": [
            (200, searxng_answer((FLOWER, "Flower")), "SearXNG answered with 1 result."),
            (403, "", "add json to search.formats"),
            (429, "", "server.limiter"),
            (200, failed, "google (CAPTCHA)"),
            (200, "<html>", "something other than search results"),
            (200, {"results": [1]}, "something other than search results"),
            (404, "", "Check FORGETMENOT_SEARXNG_URL"),
        ],
        "brave": [
            (422, brave_error("SUBSCRIPTION_TOKEN_INVALID"), "Brave refused the key"),
            (429, brave_error("RATE_LIMITED"), "asked too often"),
            (200, {"type": "search"}, "0 results"),
        ],
        "tavily": [
            (401, {"detail": {"error": f"Unauthorized: {KEY}"}}, "Tavily refused the key"),
            (432, {"detail": {"error": "Over the limit"}}, "plan is used up"),
            (500, "", "error 500"),
        ],
    }
    for service, answers in cases.items():
        if service != "search":
            save_key(ada, service)
        for status, body, advice in answers:
            search_service.serve(f"/{service}", body, status=status)

            said = press(ada, "Test")

            assert advice in said
            assert KEY not in said


@pytest.mark.both_databases
def test_a_saved_key_takes_the_place_of_searxng_until_it_is_removed(ada, search_service):
    save_key(ada, "brave", "the-first-key")
    save_key(ada, "tavily", f" {KEY}\n")
    assert KEY not in ada.get("/admin").text
    press(ada, "Test")
    press(ada, "Remove the saved key")
    press(ada, "Test")

    assert [target.partition("?")[0] for target in search_service.targets] == ["/tavily", "/search"]
    assert search_service.visits[0].headers["Authorization"] == f"Bearer {KEY}"


def test_a_bad_entry_is_refused_and_keeps_the_saved_key(ada, bo):
    save_key(ada, "brave")

    for service, key in [("tavily", ""), ("tavily", "two words"), ("tavily", "密钥"), ("bing", KEY)]:
        assert save_key(ada, service, key).status_code == 422
    assert bo.post("/admin/search/delete").status_code == 404

    assert "Searches go to Brave." in ada.open("/admin").text


def test_the_key_is_encrypted_in_a_backup_and_comes_back_with_the_old_signing_key(
    start_app, add_user, cli, search_service, monkeypatch, tmp_path
):
    monkeypatch.setenv("SECRET_KEY", "the first signing key")
    save_key(Visitor(start_app(), add_user("ada", admin=True)), "brave")
    assert cli("backup", backup := tmp_path / "backup.zip").exit_code == 0
    monkeypatch.setenv("SECRET_KEY", "the second signing key")
    monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / "restored"))

    assert "The search key was saved under another" in cli("restore", backup).output
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("forgetmenot.db*"))
    ada = Visitor(start_app(), "ada")
    assert "enter it again" in press(ada, "Test")
    rotated = cli("rotate-key", "--old-key-stdin", input="the first signing key\n").output
    assert "The search key is now encrypted" in rotated
    press(ada, "Test")

    assert [visit.headers["X-Subscription-Token"] for visit in search_service.visits] == [KEY]
