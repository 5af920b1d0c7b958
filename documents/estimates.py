"""How many tokens a stored file comes to."""

from threading import Condition

from cachetools import LRUCache, cached

from background import off_loop
from documents import images, texts
from models import Attachment
from tokens import IMAGE, PDF_PAGE, Tokens, estimate

#: For a PDF whose pages have not been counted.
BYTES_PER_PAGE = 50_000


def tokens_as_file(file: Attachment) -> Tokens:
    """Only images and PDFs go to a model as files."""
    if file.media_type != texts.PDF:
        return IMAGE if images.is_image(file) else Tokens()
    outline = texts.outline_of(file)
    return PDF_PAGE * ((outline and outline.sections) or 1 + file.size // BYTES_PER_PAGE)


def tokens_as_text(file: Attachment) -> Tokens | None:
    """None if it has no text. A text file that is gone is only named, so it costs nothing."""
    outline = texts.outline_of(file)
    if not file.encoding and (outline is None or outline.problem):
        return None
    try:
        return _measured(texts.StoredFile.of(file))
    except OSError:
        return Tokens()


# A stored file never changes.
@cached(LRUCache(10_000), condition=Condition())
def _measured(source: texts.StoredFile) -> Tokens:
    return off_loop(lambda: estimate(source.read().labelled()))
