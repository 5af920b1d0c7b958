"""One reader for each app's export. They trust a record's shape: the caller skips one that breaks them."""

from typing import Any, Protocol

from transfer.readers import ai_studio, chatgpt, claude, deepseek, librechat, open_webui, own
from transfer.schema import ParsedChat


class Reader(Protocol):
    """A format with one record for each chat. Takeout, a log of single prompts, is read another way."""

    APP: str

    def recognises(self, record: dict[str, Any]) -> bool: ...

    def read(self, record: dict[str, Any]) -> ParsedChat: ...


# DeepSeek's records would pass for ChatGPT's, so it is asked first.
READERS: tuple[Reader, ...] = (own, deepseek, chatgpt, claude, ai_studio, open_webui, librechat)
