"""Times a page in Chromium, up to the end of the frame that first shows a word."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from bench.contender import PATIENCE_SECONDS
from bench.model import first_word, last_word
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


def _painted_at(page):
    too_late = f"new Promise((_, fail) => setTimeout(fail, {PATIENCE_SECONDS * 1000}, 'Never painted'))"
    return page.evaluate(f"Promise.race([painted, {too_late}])")


def _rest(page, milliseconds):
    """Leave time for what follows the paint, so that it is not charged to the next sample."""
    page.wait_for_timeout(400 + milliseconds)
    return milliseconds
