"""What a file holds and, if that is text, which encoding it was saved in."""

from typing import NamedTuple

# These are written in plain ASCII, so source code that holds `~{` or `+A` would be taken for them.
LOOKALIKES_OF_ASCII = ("hz", "utf-7")
# Old Office files begin so, and new ones that have a password. The library does not know it.
OLE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")


class FileType(NamedTuple):
    media_type: str | None
    #: A name that `bytes.decode` takes, or None if this is not text.
    encoding: str | None


def kind_of(data: bytes) -> FileType:
    import chardet

    if data.startswith(OLE_SIGNATURE):
        return FileType("application/x-ole-storage", None)
    found = chardet.detect(
        # A log's colour codes would count as signs of a binary file.
        data.replace(b"\x1b[", b"  "),
        # The first accent may be on the last line.
        max_bytes=len(data) or 1,
        encoding_era=chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME,
        exclude_encodings=LOOKALIKES_OF_ASCII,
        no_match_encoding=None,
        empty_input_encoding=None,
    )
    return FileType("text/plain" if found["encoding"] else found["mime_type"], found["encoding"])
