"""Attaching the largest files that people have, asking about them, and finding words in them."""

import random

from PIL import Image

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import new_chat, soup
from config import ATTACHMENT_BYTES
from tests.pictures import saved
from tests.visitor import HTMX


def run(visit):
    writer, size = visit.writer, visit.size
    files = {
        "a picture of 20 MB": _noise(ATTACHMENT_BYTES * size // 10),
        "a text of 1 MB": writer.lines(1500 * size).encode(),
        "a Word file of 300 pages": writer.word_document(30 * size),
        "300 slides": writer.slides(30 * size),
        "a PDF of 500 pages": writer.pdf(50 * size),
        "a sheet of 100,000 rows": writer.sheet(10_000 * size),
    }
    for name, data in files.items():
        file = _upload(visit, name, data)
        visit.read(f"{name}: download", f"/attachments/{file}", LINEAR, samples=1)
        with visit.timing(f"{name}: send", LINEAR):
            turn = visit.send(chat := new_chat(), writer.sentence(), new=1, attachment=file)
        with visit.timing(f"{name}: follow up, and index", LINEAR):
            visit.send(chat, writer.sentence())
        with visit.timing(f"{name}: once more", LINEAR):
            visit.send(chat, writer.sentence())
        visit.read(f"{name}: search", "/search?q=government", LINEAR, samples=1, headers=HTMX)
        visit.read("open a chat with a file", chat, samples=1)
        visit.submit("take a file out of its chat", f"/attachments/{file}/context", dropped="1")
        visit.submit(f"{name}: forget", f"{turn}/forget", LINEAR)
    unsent = _upload(visit, "a short text", b"Minutes")
    visit.submit("discard an upload", f"/attachments/{unsent}/delete")


def _upload(visit, name, data):
    with visit.timing(f"{name}: upload", LINEAR):
        chip = visit.post("/attachments", {"file": (name, data)})
    return soup(chip).input["value"]


def _noise(size):
    """Noise does not compress, so the file has three bytes for each pixel."""
    rows = size // 6100
    return saved(Image.frombytes("RGB", (2000, rows), random.randbytes(6000 * rows)), "PNG")
