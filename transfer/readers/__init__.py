"""One reader for each app's export. They trust a record's shape: the caller skips one that breaks them."""

from collections.abc import Iterator
from typing import Any, Protocol

from transfer.backup_tables import BackupTables
from transfer.json_records import KeyPath
from transfer.readers import (
    ai_studio,
    chatgpt,
    cherry_studio,
    claude,
    deepseek,
    grok,
    librechat,
    lobechat,
    nextchat,
    open_webui,
    own,
)
from transfer.schema import ParsedChat


class Reader(Protocol):
    """A format with one record for each chat. Takeout's log and Chatbox's sessions are read other ways."""

    APP: str

    def recognises(self, record: dict[str, Any]) -> bool: ...

    def read(self, record: dict[str, Any]) -> ParsedChat: ...


class TableReader(Protocol):
    """A format that spreads a chat over rows, all of which must be kept before any chat can be joined."""

    APP: str

    def keep(self, tables: BackupTables, table: str, row: Any, /) -> None: ...

    def chat_keys(self, tables: BackupTables, /) -> Iterator[str]: ...

    def join(self, tables: BackupTables, key: str, /) -> ParsedChat: ...


# DeepSeek's records would pass for ChatGPT's, so it is asked first.
READERS: tuple[Reader, ...] = (
    own, deepseek, chatgpt, claude, ai_studio, open_webui, librechat, grok, cherry_studio, lobechat, nextchat,
)  # fmt: skip

#: The reader and the name of each table that a JSON file may hold.
JSON_TABLES: dict[KeyPath, tuple[TableReader, str]] = {
    **{path: (cherry_studio, table) for path, table in cherry_studio.JSON_TABLES.items()},
    **{path: (lobechat, table) for path, table in lobechat.JSON_TABLES.items()},
}
