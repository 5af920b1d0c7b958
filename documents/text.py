"""Which encoding a text file was saved in."""

# These are written in plain ASCII, so source code that holds `~{` or `+A` would be taken for them.
LOOKALIKES_OF_ASCII = ("hz", "utf-7")


def encoding_of(data: bytes) -> str | None:
    """A name that `bytes.decode` takes and people know, or None if this is not text."""
    import chardet

    return chardet.detect(
        # A log's colour codes would count as signs of a binary file.
        data.replace(b"\x1b[", b""),
        # The first accent may be on the last line.
        max_bytes=len(data) or 1,
        exclude_encodings=LOOKALIKES_OF_ASCII,
        no_match_encoding=None,
    )["encoding"]
