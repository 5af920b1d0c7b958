"""Google Takeout's Gemini Apps activity: a log of single prompts, newest first, among other events."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from transfer.artifacts import Artifact
from transfer.markdown import PatternOutsideCode, paragraphs
from transfer.readers.takeout_wording import LearntWording, canvas_title, is_other_event, known_prompt
from transfer.schema import ParsedChat, digest
from transfer.spool import Spool
from transfer.tree import Message, Role, assemble, moment

APP = "Google Takeout"
SOURCE = "gemini"

#: Prompts with no link to their chat are taken for one chat while no more than this lies between them.
PAUSE = timedelta(minutes=30)
#: A canvas may be logged a moment before the prompt that asked for it.
CANVAS_EARLY_SECONDS = 10

_NON_CHARACTER = "\ufdd0"
_CHAT_LINK = re.compile(r"gemini\.google\.com/(?:u/\d+/)?(?:app|gem/[\w-]+)/([\w-]+)")
# An address that leads nowhere, where the app showed a picture, a canvas or a card.
_PLACEHOLDER = PatternOutsideCode(r"\n{0,2}^<?http://googleusercontent\.com/[\w\\]+/\d+>?[ \t]*$")
# The log does not say whether a canvas is prose or code.
_STARTS_AS_CODE = re.compile(
    r"<[!?a-z]|[{\[]\s*[\"{]|//|/\*|#!|#include"
    r"|(?:import|def|class|function|const|package|using) \S|from \S+ import"
)


@dataclass(slots=True)
class Activity:
    product: str
    #: The prompt, with words such as "Prompted" in the account's language.
    title: str
    time: datetime | None
    #: Text that may hold the chat's address.
    details: str
    #: The HTML of each version of the answer.
    answers: list[str]
    #: Notices under a prompt, or the text of a canvas.
    subtitles: list[str] = field(default_factory=list)
    #: How many pictures and files were attached or made.
    media: int = 0
    #: The Markdown of each canvas that was made in answer.
    canvases: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.time.timestamp() if self.time else 0


def recognises(record: dict[str, Any]) -> bool:
    return "header" in record and "title" in record and ("time" in record or "products" in record)


def activity(record: dict[str, Any]) -> Activity:
    return Activity(
        product=" ".join([record["header"], *(record.get("products") or [])]),
        title=record["title"],
        time=moment(record.get("time")),
        details=f"{record.get('details')} {record.get('titleUrl')}",
        answers=[item["html"] for item in record.get("safeHtmlItem") or [] if item.get("html")],
        subtitles=[item["name"] for item in record.get("subtitles") or [] if item.get("name")],
        media=len(record.get("attachedFiles") or []) or int("imageFile" in record),
    )


class Log:
    """Collects a whole file's activity, since a chat's prompts may lie anywhere in it."""

    def __init__(self) -> None:
        #: How many entries were kept, how many of those `chats` has gone through, and how many were not.
        self.kept = self.taken = self.others = 0
        self.guessed = False
        self._entries: Spool[Activity] = Spool()
        self._canvases: Spool[Activity] = Spool()
        self._prompt_times: list[float] = []
        self._wording = LearntWording()
        self._knows_language = False

    def add(self, entry: Activity) -> None:
        found = _CHAT_LINK.search(entry.details)
        link = found[1] if found else ""
        if not re.search("gemini|bard", entry.product, re.IGNORECASE):
            self.others += 1
        elif known_prompt(entry.title, entry.product) is not None:
            self._knows_language = True
            self._keep(link, entry, is_prompt=True)
        elif canvas := _canvas(entry):
            self._canvases.add(link, entry.seconds, canvas)
            self.kept += 1
        elif is_other_event(entry.title):
            self.others += 1
        else:
            if entry.answers:
                self._wording.learn(entry.title)
            self._keep(link, entry, is_prompt=bool(entry.answers or link))

    def chats(self) -> Iterator[tuple[str, list[Activity]]]:
        """Each chat's name and prompts, oldest first."""
        self._prompt_times.sort()
        for link, entries in self._entries.groups():
            prompts = self._prompts(link, entries)
            if not link:
                for run in _runs(prompts):
                    self.guessed = True
                    yield digest(run[0].time and run[0].seconds // 1, *run[0].title.split()), run
            elif chat := list(prompts):
                yield link, chat
        # A canvas with no prompt near it is a chat of its own.
        for _, canvases in self._canvases.groups():
            for canvas in canvases:
                self.taken += 1
                yield digest(canvas.seconds // 1, *canvas.canvases[0].split()[:10]), [canvas]

    def close(self) -> None:
        self._entries.close()
        self._canvases.close()

    def _keep(self, link: str, entry: Activity, *, is_prompt: bool) -> None:
        self._entries.add(link, entry.seconds, entry)
        self.kept += 1
        if is_prompt:
            self._prompt_times.append(entry.seconds)

    def _prompts(self, link: str, entries: Iterable[Activity]) -> Iterator[Activity]:
        # With no wording to go by, a link to a chat is the best sign of a prompt.
        trusts_link = link and not (self._knows_language or self._wording.is_learnt)
        for entry in entries:
            self.taken += 1
            if (prompt := known_prompt(entry.title, entry.product)) is not None:
                entry.title = prompt
            elif entry.answers or self._wording.fits(entry.title) or trusts_link:
                entry.title = self._wording.prompt(entry.title)
            else:
                self.others += 1
                continue
            if self._canvases.count and entry.time:
                entry.canvases = self._take_canvases(link, entry.seconds)
            yield entry

    def _take_canvases(self, link: str, asked: float) -> list[str]:
        """Those made between a prompt and the next in any chat. As a rule they name no chat themselves."""
        following = bisect_right(self._prompt_times, asked)
        until = min([asked + PAUSE.total_seconds(), *self._prompt_times[following : following + 1]])
        made = self._canvases.take(("", link), asked - CANVAS_EARLY_SECONDS, until - CANVAS_EARLY_SECONDS)
        self.taken += len(made)
        return [canvas for entry in made for canvas in entry.canvases]


def read(name: str, prompts: list[Activity]) -> ParsedChat:
    messages: list[Message] = []
    repeats: Counter[str] = Counter()
    last = None
    for prompt in prompts:
        # Time zones differ by quarters of an hour, so JSON and HTML exports agree on this much of the time.
        mark = digest(prompt.time and int(prompt.seconds) % 900, *prompt.title.split())
        repeats[mark] += 1
        question = f"{mark} {repeats[mark]}"
        messages.append(
            Message(question, last, Role.USER, prompt.title.strip(), prompt.time, media=prompt.media)
        )
        last = question
        *earlier, newest = [*filter(None, map(_markdown, prompt.answers))] or [""]
        for version, answer in enumerate(filter(None, [*earlier, paragraphs([newest, *prompt.canvases])])):
            last = f"{question} {version}"
            messages.append(Message(last, question, Role.ASSISTANT, answer, prompt.time))
    parsed = assemble(SOURCE, name, messages, current=last)
    parsed.from_log = True
    return parsed


def _canvas(entry: Activity) -> Activity | None:
    """If an entry holds a canvas, that as the answer to an empty prompt."""
    # A web page has the canvas in the lines after its title.
    line, _, below = entry.title.partition("\n")
    title = canvas_title(line)
    if title is None or (entry.answers and title == line):
        return None
    drafts = dict.fromkeys(text.strip() for text in [below, *entry.subtitles] if text.strip())
    texts = [Artifact(draft, title, _language(draft)).markdown() for draft in drafts]
    texts += [Artifact(_markdown(answer), title).markdown() for answer in entry.answers]
    return Activity(entry.product, "", entry.time, "", [], canvases=texts) if any(texts) else None


def _language(canvas: str) -> str | None:
    if not _STARTS_AS_CODE.match(canvas):
        return None
    return "html" if canvas.startswith("<") else ""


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
    if "//googleusercontent.com/" in markdown:
        markdown = _PLACEHOLDER.replace(markdown)
    return markdown.replace(_NON_CHARACTER, "\\").strip()
