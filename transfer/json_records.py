"""Streams the records of a JSON file, holding one in memory at a time."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import ijson
from flask_babel import gettext as _

from errors import UserError
from transfer.schema import CHAT_BYTES

# LibreChat nests two levels for each message.
NESTING = 100_000
RECORD_VALUES = 4_000_000
VALUE_BYTES = 50_000_000

#: The keys that lead from the outermost object to a value.
KeyPath = tuple[str, ...]

#: Where an outermost object may hold the list of records.
WRAPPERS = {("conversations",), ("chats",), ("chat-sessions",), ("chat-next-web-store", "sessions")}
#: Starts the key of each record, where Chatbox holds them side by side.
RECORD_KEY = "session:"

_ESCAPE = re.compile(
    r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(?P<unfinished>.{0,10}\Z)|(?P<half>ud[89a-f]\w\w))",
    re.IGNORECASE | re.DOTALL,
)


class TableRow(NamedTuple):
    path: KeyPath
    value: Any


class Records:
    """The items of the outermost or wrapped list, or else the outermost object itself.

    What is at one of the paths in `tables` comes as `TableRow`s: a list's items, or any other value whole.
    """

    def __init__(self, pieces: Iterable[str], tables: Collection[KeyPath] = ()) -> None:
        self._events = chain.from_iterable(self._parse(pieces))
        self._tables = tables
        self._holders = {path[:-1] for path in [*WRAPPERS, *tables]}
        self._bytes = self._values = 0

    def __iter__(self) -> Iterator[Any]:
        for event, _value in self._events:
            self._bytes = self._values = 0
            if event == "start_array":
                yield from self._items()
            elif event == "start_map":
                yield from self._unwrap(())

    def _items(self) -> Iterator[Any]:
        for event, value in self._events:
            if event == "end_array":
                return
            self._bytes = self._values = 0
            yield self._build(event, value)

    def _unwrap(self, holder: KeyPath) -> Iterator[Any]:
        """What lies beside the records, such as an app's settings and API keys, is passed over."""
        record: dict[str, Any] | None = None if holder else {}
        for event, key in self._events:
            if event == "end_map":
                break
            path, (event, value) = (*holder, key), next(self._events)
            if (held := self._held_at(path, event, value)) is not None:
                for item in held:
                    record = None
                    yield item
            elif record is None:
                self._skip(event)
            else:
                record[key] = self._build(event, value)
        if record is not None:
            yield record

    def _held_at(self, path: KeyPath, event: str, value: Any) -> Iterable[Any] | None:
        """The records or rows of the value that `event` begins, or None if there are none at such a path."""
        if path in self._holders and event == "start_map":
            return self._unwrap(path)
        if path in WRAPPERS and event == "start_array":
            return self._items()
        if path in self._tables:
            rows = self._items() if event == "start_array" else [self._build(event, value)]
            return (TableRow(path, row) for row in rows if row is not None)
        if path[0].startswith(RECORD_KEY):
            self._bytes = self._values = 0
            return [self._build(event, value)]
        return None

    def _skip(self, event: str) -> None:
        depth = 0
        while depth := depth + event.startswith("start_") - event.startswith("end_"):
            self._bytes = self._values = 0
            if depth >= NESTING:
                raise _too_deep()
            event, _value = next(self._events)

    def _build(self, event: str, value: Any) -> Any:
        """Finish the value that `event` begins. ijson's own builder costs the square of the nesting."""
        if event not in {"start_map", "start_array"}:
            return value
        inner: Any = {} if event == "start_map" else []
        outer: list[Any] = []
        key = None
        for event, value in self._events:
            if event == "map_key":
                key = value
            elif event in {"end_map", "end_array"}:
                if not outer:
                    break
                inner = outer.pop()
            else:
                opens = event in {"start_map", "start_array"}
                item = ({} if event == "start_map" else []) if opens else value
                if type(inner) is dict:
                    inner[key] = item
                else:
                    inner.append(item)
                if opens:
                    outer.append(inner)
                    inner = item
                    if len(outer) >= NESTING:
                        raise _too_deep()
        return inner

    def _parse(self, pieces: Iterable[str]) -> Iterator[list[tuple[str, Any]]]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        in_one_value = 0
        for piece in _whole_characters(pieces):
            data = piece.encode()
            try:
                parser.send(data)
            except (ijson.JSONError, ValueError, ArithmeticError):
                yield events
                raise UserError(_("Its JSON is damaged. Download the export again.")) from None
            in_one_value = 0 if events else in_one_value + len(data)
            self._bytes += len(data)
            self._values += len(events) // 2
            if in_one_value > VALUE_BYTES or self._bytes > CHAT_BYTES or self._values > RECORD_VALUES:
                raise too_large()
            yield events
            events.clear()
        try:
            parser.close()
        except ijson.JSONError:
            raise cut_short() from None


def inner_json(text: str) -> Any:
    """JSON that is held as a string, inside other JSON or a database."""
    return json.loads("".join(_whole_characters([text])))


def _too_deep() -> UserError:
    return UserError(
        _("It is nested more than %(limit)d levels deep. Download the export again.", limit=NESTING)
    )


def cut_short() -> UserError:
    return UserError(_("It ends too soon, so it was cut short. Download the export again."))


def too_large() -> UserError:
    return UserError(
        _(
            "One record in it is over %(chat)d MB or %(values)d values, or has a text over %(text)d MB. "
            "Take that chat out of the file.",
            chat=CHAT_BYTES // 10**6,
            values=RECORD_VALUES,
            text=VALUE_BYTES // 10**6,
        )
    )


def _whole_characters(pieces: Iterable[str]) -> Iterator[str]:
    """Replace escaped halves of surrogate pairs, which the parser would garble or refuse."""
    held = ""

    def mend(escape: re.Match[str]) -> str:
        nonlocal held
        if escape["unfinished"] is not None:
            held = escape[0]
            return ""
        return "\ufffd" if escape["half"] else escape[0]

    # The spaces push out an escape that was held back at the very end.
    for piece in chain(pieces, [" " * 12]):
        text, held = held + piece, ""
        if mended := _ESCAPE.sub(mend, text):
            yield mended
