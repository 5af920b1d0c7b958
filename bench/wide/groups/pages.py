"""The pages and partials that belong to no one feature."""

from bench.wide.visit import SAMPLES, soup
from tests.visitor import HTMX

COLD_PAGE_BYTES = 60_000
PAGES = "/ /new /chats /archive /bin /search /search?q=budget /settings /usage /healthz /manifest.webmanifest"
PARTIALS = "/search?q=plan /search/similar?q=money /consent /preview /preview/frame"


def run(visit):
    _weigh_cold_page(visit)
    for path in PAGES.split():
        visit.read(path, path)
    for path in PARTIALS.split():
        visit.read(path, path, headers=HTMX)
    visit.read("a static file", "/static/app.css")
    visit.read("a page's joined styles", visit.html("/new").select_one("link[rel=stylesheet]")["href"])
    visit.read("the list's last page", f"/chats?after={visit.short_chats[50].id}", headers=HTMX)
    for number in range(SAMPLES):
        visit.submit("save settings", "/settings", instructions=f"Be brief {number}")
        visit.submit("choose a theme", "/appearance", theme="system")
        visit.submit("answer the question of consent", "/consent", allow="1")


def _weigh_cold_page(visit):
    """The requests and bytes, as sent, of a first visit to a chat of 20 turns or more."""
    page = visit.get(visit.chat.path)
    linked = soup(page).select("link[href], script[src], img[src]")
    addresses = {tag.get("href") or tag["src"] for tag in linked}
    responses = [page, *(visit.get(address) for address in addresses if not address.startswith("data:"))]
    weight = sum(response.num_bytes_downloaded for response in responses)
    visit.stopwatch.remarks.append(
        f"Cold page: {len(responses)} requests, {weight:,} bytes. The limit is {COLD_PAGE_BYTES:,}."
    )
