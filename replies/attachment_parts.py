"""How attachments go into a request."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import prompt_tags
from background import off_loop
from database import db, release_connection
from documents import images, spreadsheets, texts
from documents.texts import FileText
from memory import FileGivenAs, WindowFile
from models import Attachment
from parts import File, Part, Text
from providers.base import Message
from recall.file_excerpts import PassageFinder
from recall.recall_query import head_and_tail
from tokens import estimate

EARLIER = "[Files attached earlier in this chat, not to the message that follows:]"
END_OF_EARLIER = "[End of the files from earlier.]"
EXCERPTS = (
    "is too long to give whole. These excerpts, {share:.1%} of it, were chosen for the message that follows. "
    "If the answer needs the rest, as a total or a full summary does, say that you saw only part"
)
GENERATED = "[You made this image in your last answer:]"
FOR_CODE = "is given to your code as the CSV below. It begins"
#: Of a spreadsheet that code can read, so much is given as text too.
PREVIEW_CHARACTERS = 1000
#: For the note on excerpts, and for each excerpt's label.
EXCERPTS_TOKENS, LABEL_TOKENS = 70, 10

_OUR_BRACKET = re.compile(r"\[(?=\s*(?:End of (?:the )?file|Attached file|Files attached))", re.IGNORECASE)


def by_turn(
    files: Sequence[WindowFile], in_window: Collection[int], asked: list[str], *, runs_code: bool
) -> dict[int, list[Part]]:
    """What goes ahead of each turn's question. Files whose turn has left the window go with the oldest.

    Excerpts differ for each message, so they go with the newest. They are chosen for what was `asked`,
    which is newest first.
    """
    parts: dict[int, list[Part]] = defaultdict(list)
    earlier: dict[int, list[Part]] = defaultdict(list)
    for attached in files:
        file = db.session.get(Attachment, attached.id)
        if file and attached.generated:
            earlier[max(in_window)] += [Text(GENERATED), part_for(file, attached, asked)]
        elif file:
            turn_id = attached.turn_id if attached.turn_id in in_window else min(in_window)
            turn_id = max(in_window) if attached.form is FileGivenAs.EXCERPTS else turn_id
            given = (runs_code and _for_code(file, attached)) or [part_for(file, attached, asked)]
            (parts if turn_id == attached.turn_id else earlier)[turn_id] += given
    for turn_id, older in earlier.items():
        parts[turn_id][:0] = [Text(EARLIER), *older, Text(END_OF_EARLIER)]
    return dict(parts)


def _for_code(file: Attachment, attached: WindowFile) -> list[Part]:
    """A spreadsheet's CSV takes the place and the room of its whole text. Empty for any other file."""
    if (
        attached.form is not FileGivenAs.TEXT
        or not file.path.exists()
        or not spreadsheets.is_spreadsheet(file)
    ):
        return []
    release_connection()
    parts: list[Part] = []
    for sheet, path in spreadsheets.as_csv(file).items():
        name = f"{file.name}, sheet {sheet}" if sheet else file.name
        with path.open(encoding="utf-8") as csv:
            parts.append(delimited(f"{name!r} {FOR_CODE}", csv.read(PREVIEW_CHARACTERS)))
        parts.append(File(name, "text/csv", path))
    return parts


def part_for(file: Attachment, attached: WindowFile, asked: list[str]) -> Part:
    if not file.path.exists():
        return Text(f"[The attached file {file.name!r} is no longer available.]")
    if attached.form is FileGivenAs.FILE:
        return image_part(file) if images.is_image(file) else File(file.name, file.media_type, file.path)
    content = texts.read(file)
    if attached.form is FileGivenAs.TEXT:
        return delimited(repr(file.name), off_loop(content.labelled))
    release_connection()
    excerpts, share = off_loop(_excerpts, content, asked, attached.tokens.total - EXCERPTS_TOKENS)
    return delimited(f"{file.name!r} {EXCERPTS.format(share=share)}", excerpts)


def delimited(heading: str, text: str) -> Text:
    """No file can end its own part or open a block of memory, and go on as if the user were speaking."""
    inside = _OUR_BRACKET.sub("(", prompt_tags.escape(f"{heading}]\n{text}"))
    return Text(f"[Attached file {inside}\n[End of file]")


def _excerpts(content: FileText, asked: list[str], tokens: float) -> tuple[str, float]:
    """As many as fit, and their share of the whole."""
    chosen: list[tuple[int, int]] = []
    for start, end in PassageFinder(content).best_first(list(map(head_and_tail, asked))):
        tokens -= estimate(content.text[start:end]).total + LABEL_TOKENS
        if tokens < 0 and chosen:
            break
        chosen.append((start, end))
    return joined_excerpts(content, chosen), sum(end - start for start, end in chosen) / len(content.text)


def joined_excerpts(content: FileText, chosen: Sequence[tuple[int, int]]) -> str:
    """In the file's order, and under their pages."""
    pieces = []
    for (done, _), spans in groupby(sorted(chosen), lambda span: content.section_around(span[0])):
        if place := content.place_at(done):
            pieces.append(f"\n[{place.with_columns}]\n")
        for start, end in spans:
            pieces += ["\n[…]\n" * (start > done), content.text[start:end]]
            done = end
    return "".join(pieces).strip("\n")


def image_part(file: Attachment) -> Part:
    """Never the original, which may say where it was taken."""
    copy = images.copy_of(file.path)
    # An image that was imported or restored has no copy until it is first needed.
    if not copy.exists():
        release_connection()
        images.scale(file)
    if media_type := images.media_type_of(copy):
        return File(file.name, media_type, copy)
    return Text(f"[The attached image {file.name!r} could not be opened.]")


def paragraphs_joined(parts: Sequence[Part]) -> Iterator[Part]:
    """A service may run texts together with nothing between them, and refuses an empty one."""
    for kind, run in groupby(parts, type):
        if kind is not Text:
            yield from run
        elif text := Message("user", tuple(run)).text:
            yield Text(text)
