"""Times a page in Chromium, up to the end of the frame that first shows a word."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from threading import Thread

from playwright.sync_api import sync_playwright

from bench.contender import PATIENCE_SECONDS, Conversation
from bench.model import TICKET, first_word, last_word
from tests.servers import HOST, need

WATCH = """
window.whenPainted = async (word) => {
  const path = `//body//text()[contains(., "${word}")]`;
  for (;;) {
    await new Promise(requestAnimationFrame);
    const found = document.evaluate(path, document).iterateNext();
    if (!found?.parentElement.checkVisibility()) continue;
    await scheduler.postTask(() => {}, { priority: "user-blocking" });
    return performance.now();
  }
};
addEventListener("keydown", (event) => { window.pressedAt = event.timeStamp; }, true);
if (sessionStorage.word) window.painted = whenPainted(sessionStorage.word);
"""
STATIC_WORD = "Staticword"
STATIC_PAGE = f"""<!doctype html><link rel="icon" href="data:,"><p>{STATIC_WORD}</p><textarea></textarea>
<script>
onkeydown = async (event) => {{
  if (event.key !== "Enter") return;
  event.preventDefault();
  const answer = fetch("/", {{ method: "POST", body: event.target.value }});
  event.target.value = "";
  document.querySelector("p").textContent = await (await answer).text();
}};
</script>"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        only_loopback = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"
        yield playwright.chromium.launch(executable_path=need("chromium"), args=[only_loopback])


@contextmanager
def opened(browser, server, person, chat):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.add_init_script(WATCH)
        server.admit(person, context)
        page = context.new_page()
        page.goto(server.url + chat.path)
        page.wait_for_selector(server.composer)
        yield page


def refresh(page, word):
    """Milliseconds from the reload to `word`."""
    page.evaluate("word => { sessionStorage.word = word; }", word)
    page.reload(wait_until="commit")
    return _rest(page, _painted_at(page))


def send(page, server, model):
    """Milliseconds from Enter to the answer's first word."""
    question, ticket = model.question()
    page.click(server.composer)
    page.keyboard.insert_text(question)
    page.wait_for_timeout(200)
    page.evaluate("word => { window.painted = whenPainted(word); }", first_word(ticket))
    page.keyboard.press("Enter")
    milliseconds = _painted_at(page) - page.evaluate("pressedAt")
    page.get_by_text(last_word(ticket)).first.wait_for()
    return _rest(page, milliseconds)


def floor(browser, model, samples):
    """The medians of `refresh` and `send` for a page of one line, whose server answers at once."""
    with _StaticSite() as site, opened(browser, site, None, Conversation("static", last=None)) as page:
        refreshes = [refresh(page, STATIC_WORD) for _ in range(samples)]
        return median(refreshes), median(send(page, site, model) for _ in range(samples))


class _StaticSite(ThreadingHTTPServer):
    composer = "textarea"

    def __init__(self):
        super().__init__((HOST, 0), _StaticHandler)
        self.url = f"http://{HOST}:{self.server_port}"

    def __enter__(self):
        Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def admit(self, person, context):
        """It has no accounts."""


class _StaticHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # Headers and body leave in one packet.
    wbufsize = -1

    def do_GET(self):
        self._answer(STATIC_PAGE)

    def do_POST(self):
        [ticket] = TICKET.findall(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self._answer(f"{first_word(ticket)} {last_word(ticket)}")

    def _answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(text)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """Requests are not logged."""


def _painted_at(page):
    too_late = f"new Promise((_, fail) => setTimeout(fail, {PATIENCE_SECONDS * 1000}, 'Never painted'))"
    return page.evaluate(f"Promise.race([painted, {too_late}])")


def _rest(page, milliseconds):
    """Leave time for what follows the paint, so that it is not charged to the next sample."""
    page.wait_for_timeout(400 + milliseconds)
    return milliseconds
