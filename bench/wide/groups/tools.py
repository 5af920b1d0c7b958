"""Each tool in a reply of its own, and then eight rounds of them in one."""

from bench.wide.stopwatch import FLAT, LINEAR
from bench.wide.visit import FEW, new_chat, soup
from models import McpServer
from tests.stand_in import Call, RunCode
from tests.visitor import HTMX


def run(visit):
    writer, site = visit.writer, visit.services.site
    paragraphs = "".join(f"<p>{writer.lines(5)}</p>" for _ in range(300 * visit.size))
    page = site.serve("/long", f"<title>Long</title><article>{paragraphs}</article>", "text/html")
    short = site.serve("/short", f"<title>Short</title><p>{writer.lines(50)}", "text/html")
    book = site.serve("/book", writer.pdf(20 * visit.size), "application/pdf")
    lookups = [
        Call("search_memory", {"query": "the lease for my sister"}),
        Call("search_memory", {"since": "2000-01-01"}),
        Call("read_chat", {"chat_id": visit.chat.id}),
        Call("read_chat", {"chat_id": visit.chat.id, "start": f"{visit.middle_id}:0"}),
    ]
    search = Call("web_search", {"query": "tide tables"})
    for number in range(FEW):
        for job, call in zip(["by words", "by dates", "from the start", "mid-way"], lookups, strict=True):
            _reply(visit, f"{call.name}, {job}", [call], "Please look it up")
        fact = f"I keep {number + 2} hives of bees."
        _reply(visit, "remember", [Call("remember", {"text": fact})], f"{fact} Is that many?")
        _reply(visit, "web_search", [search], "Find tide tables")
        _reply(visit, "read_page, 1 MB of HTML", [Call("read_page", {"url": page})], page, LINEAR)
        _reply(visit, "read_page, a PDF of 200 pages", [Call("read_page", {"url": book})], book, LINEAR)
        rounds = [search, Call("read_page", {"url": short}), *lookups, search, lookups[0]]
        turn = _reply(visit, "eight rounds", rounds, f"Find tide tables, and read {short}")
        visit.model.will(RunCode("print(1)", writer.lines(100 * visit.size)), "It prints that.")
        with visit.timing("run code", LINEAR):
            visit.send(new_chat(), new=1, code=1)
    visit.read("open the chat with eight rounds", turn.partition("/turns")[0])
    visit.read("the memory that they used", f"{turn}/given", headers=HTMX)
    _call_another_server(visit, writer)


def _reply(visit, job, calls, message, growth=FLAT):
    for call in calls:
        visit.model.will(call)
    with visit.timing(job, growth):
        turn = visit.send(new_chat(), message, new=1, web=1)
        for call in calls:
            visit.stopwatch.note("tool", call.name)
    results = visit.model.last.results
    assert [result.is_error for result in results] == [False] * len(calls), results
    return turn


def _call_another_server(visit, writer):
    for number in range(10 * visit.size):
        visit.services.mcp.offer(f"tool{number}", description=writer.lines(3))
    page = visit.post("/admin/mcp", name="Office", url=visit.services.mcp.url).headers["Location"]
    labels = visit.html("/new").select("#tool-switches label")
    switch = next(label.input["name"] for label in labels if "Office" in label.text)
    for button in ["allow", "deny"] * FEW:
        visit.model.will(Call(f"mcp{visit.ids(McpServer)[0]}_echo", {"text": "hello"}))
        with visit.timing("offer 100 MCP tools, and pause at one", LINEAR):
            turn = visit.send(chat := new_chat(), "Echo hello", "paused", new=1, **{switch: 1})
        with visit.timing(f"{button} it", LINEAR):
            visit.post(f"{turn}/{button}", step=1)
            visit.catch_up(chat)
        assert visit.model.last.results[0].is_error == (button == "deny"), soup(visit.get(chat)).text
    visit.post(f"{page}/delete")
