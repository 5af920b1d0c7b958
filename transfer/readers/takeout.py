"""Google Takeout's Gemini Apps activity: a log of single prompts, newest first, among other events."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from transfer.schema import ParsedChat, digest
from transfer.spool import Spool
from transfer.tree import Message, Role, assemble, moment

APP = "Google Takeout"

#: Prompts with no link to their chat are taken for one chat while no more than this lies between them.
PAUSE = timedelta(minutes=30)

_PROMPTED = re.compile(
    r"(?:Prompted|Branched|Asked|Said|Submitted query|Pokyn|Hiciste la petición|Υποβλήθηκε το ερώτημα)"
    r"(?::?\s|\Z)"
    r"|(?:Eingegebener Prompt|Wysłano zapytanie|Has dicho|Prompt|Запрос|送信したメッセージ|已提示)\s?[:：]\s?"
)
_OTHER_EVENT = re.compile(r"(?:Used|Created|Gave feedback|Cleared|Selected|Uploaded|Visited|Searched for)\b")
_LABEL = re.compile(r"[^:：\n]{1,30}[:：]\s?")
_NON_CHARACTER = "\ufdd0"
_CHAT_LINK = re.compile(r"gemini\.google\.com/(?:u/\d+/)?(?:app|gem/[\w-]+)/([\w-]+)")


@dataclass(slots=True)
class Activity:
    product: str
    #: The prompt, behind a word such as "Prompted" in the account's language.
    title: str
    time: datetime | None
    #: Text that may hold the chat's address.
    details: str
    #: The HTML of each version of the answer.
    answers: list[str]


def recognises(record: dict[str, Any]) -> bool:
    return "header" in record and "title" in record and ("time" in record or "products" in record)


def activity(record: dict[str, Any]) -> Activity:
    return Activity(
        product=" ".join([record["header"], *(record.get("products") or [])]),
        title=record["title"],
        time=moment(record.get("time")),
        details=f"{record.get('details')} {record.get('titleUrl')}",
        answers=[item["html"] for item in record.get("safeHtmlItem") or [] if item.get("html")],
    )


class Log:
    """Collects a whole file's activity, since a chat's prompts may lie anywhere in it."""

    def __init__(self) -> None:
        self.spool: Spool[Activity] = Spool()
        #: How many entries `chats` has gone through, and how many were not prompts.
        self.taken = self.others = 0
        self.guessed = False
        #: How the answered prompts begin, in a language whose word for "Prompted" is not known.
        self._openings: Counter[str] = Counter()

    def add(self, entry: Activity) -> None:
        known = _PROMPTED.match(entry.title)
        if not re.search("gemini|bard", entry.product, re.IGNORECASE) or _OTHER_EVENT.match(entry.title):
            self.others += 1
            return
        if entry.answers and not known:
            self._openings[_opening(entry.title)] += 1
        link = _CHAT_LINK.search(entry.details)
        self.spool.add(link[1] if link else "", entry.time.timestamp() if entry.time else 0, entry)

    def chats(self) -> Iterator[tuple[str, list[Activity]]]:
        """Each chat's name and prompts, oldest first."""
        for link, entries in self.spool.groups():
            prompts = self._prompts(entries)
            if not link:
                for run in _runs(prompts):
                    self.guessed = True
                    yield digest(run[0].time and run[0].time.timestamp() // 1, *run[0].title.split()), run
            elif chat := list(prompts):
                yield link, chat

    def close(self) -> None:
        self.spool.close()

    def _prompts(self, entries: Iterable[Activity]) -> Iterator[Activity]:
        for entry in entries:
            self.taken += 1
            opening = _opening(entry.title)
            if known := _PROMPTED.match(entry.title):
                entry.title = entry.title[known.end() :]
            elif not self._openings[opening]:
                self.others += 1
                continue
            elif _LABEL.fullmatch(opening) and self._openings[opening] > max(1, self._openings.total() / 2):
                entry.title = entry.title.removeprefix(opening)
            yield entry


def read(name: str, prompts: list[Activity]) -> ParsedChat:
    messages: list[Message] = []
    repeats: Counter[str] = Counter()
    last = None
    for prompt in prompts:
        # Time zones differ by quarters of an hour, so JSON and HTML exports agree on this much of the time.
        mark = digest(prompt.time and int(prompt.time.timestamp()) % 900, *prompt.title.split())
        repeats[mark] += 1
        question = f"{mark} {repeats[mark]}"
        messages.append(Message(question, last, Role.USER, prompt.title.strip(), prompt.time))
        last = question
        for version, answer in enumerate(filter(None, map(_markdown, prompt.answers))):
            last = f"{question} {version}"
            messages.append(Message(last, question, Role.ASSISTANT, answer, prompt.time))
    parsed = assemble("gemini", name, messages, current=last)
    parsed.from_log = True
    return parsed


def _opening(title: str) -> str:
    label = _LABEL.match(title)
    return label[0] if label else "".join(title.split(maxsplit=1)[:1])[:30]


def _runs(prompts: Iterable[Activity]) -> Iterator[list[Activity]]:
    run: list[Activity] = []
    for prompt in prompts:
        if run and not (prompt.time and run[-1].time and prompt.time - run[-1].time <= PAUSE):
            yield run
            run = []
        run.append(prompt)
    if run:
        yield run


def _markdown(html: str) -> str:
    import html_to_markdown

    # Passing options costs more than converting, and only tables and pictures need any.
    options = None
    if "<table" in html or "<img" in html:
        options = html_to_markdown.ConversionOptions(skip_images=True, br_in_tables=True, compact_tables=True)
    # The converter would double backslashes, and so break the LaTeX that answers hold as plain text.
    markdown = html_to_markdown.convert(html.replace("\\", _NON_CHARACTER), options).content or ""
    return markdown.replace(_NON_CHARACTER, "\\").strip()
