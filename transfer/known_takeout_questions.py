"""Recognises the prompts of a Takeout log that were imported before, by their time and their words.

Takeout has no ids. From one export to the next a chat may lose its first prompt or gain its link, and
Google's wording may change, so the names that a reader derives from these cannot be relied on alone.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import select

from chat.branches import IDS_PER_STATEMENT
from database import db, in_batches
from models import Chat, Turn, User
from transfer.readers.takeout import SOURCE
from transfer.schema import ParsedChat, TurnRecord
from transfer.tree import FOREIGN_KEY, unanswered_key


@dataclass
class _Stored:
    source: str
    words: str
    #: The key of each version of its answer, oldest first.
    keys: list[str] = field(default_factory=list)


class KnownTakeoutQuestions:
    def __init__(self, user: User) -> None:
        self._seconds, self._ids = array("q"), array("q")
        imported = (
            select(Turn.created_at, Turn.id)
            .join(Chat)
            .where(Chat.user_id == user.id, Chat.source.startswith(f"{SOURCE}:"))
            .where(Turn.key.startswith(FOREIGN_KEY))
            .order_by(Turn.created_at)
        )
        for time, turn_id in db.session.execute(imported.execution_options(yield_per=1000)):
            self._seconds.append(_second(time))
            self._ids.append(turn_id)

    def place(self, parsed: ParsedChat) -> list[ParsedChat]:
        """Give known prompts their stored chat and keys. A new one goes with the prompt before it."""
        candidates = self._at({_second(turn.created_at) for turn in parsed.chat.turns})
        if not candidates:
            return [parsed]
        by_question = defaultdict(list)
        for turn in parsed.chat.turns:
            by_question[unanswered_key(turn.key)].append(turn)

        keys: dict[str | None, str] = {}
        sources: dict[str, str] = {}
        for question, versions in by_question.items():
            if stored := _take_match(candidates[_second(versions[0].created_at)], versions[0], parsed):
                sources[question] = stored.source
                keys.update(_stored_keys(versions, stored))

        source = next(iter(sources.values()), parsed.chat.source)
        chats: dict[str, list[TurnRecord]] = defaultdict(list)
        for turn in parsed.chat.turns:
            source = sources.get(unanswered_key(turn.key), source)
            chats[source].append(
                replace(turn, key=keys.get(turn.key, turn.key), parent=keys.get(turn.parent, turn.parent))
            )
        current = keys.get(parsed.chat.current, parsed.chat.current)
        return [_part(parsed, source, turns, current) for source, turns in chats.items()]

    def _at(self, seconds: set[int]) -> dict[int, list[_Stored]]:
        ids = sorted(
            turn_id
            for second in seconds
            for turn_id in self._ids[bisect_left(self._seconds, second) : bisect_right(self._seconds, second)]
        )
        found: dict[int, list[_Stored]] = defaultdict(list)
        prompts: dict[tuple[str, str], _Stored] = {}
        turns = select(Chat.source, Turn.key, Turn.question, Turn.created_at).join(Chat).order_by(Turn.id)
        for some in in_batches(ids, IDS_PER_STATEMENT):
            for source, key, question, time in db.session.execute(turns.where(Turn.id.in_(some))):
                name = (str(source), unanswered_key(key))
                if name not in prompts:
                    prompts[name] = _Stored(str(source), _words(question))
                    found[_second(time)].append(prompts[name])
                prompts[name].keys.append(key)
        return found


def _take_match(candidates: list[_Stored], turn: TurnRecord, parsed: ParsedChat) -> _Stored | None:
    """Of the prompts stored at a turn's time, the one with its words, give or take Google's around them."""
    words = _words(turn.question)
    match = max(
        (stored for stored in candidates if words in stored.words or stored.words in words),
        key=lambda stored: (stored.words == words, stored.source == parsed.chat.source),
        default=None,
    )
    if match:
        candidates.remove(match)
    return match


def _stored_keys(versions: list[TurnRecord], stored: _Stored) -> dict[str | None, str]:
    asked, question = unanswered_key(versions[0].key), unanswered_key(stored.keys[0])
    if asked == question:
        return {}
    answered = iter([key for key in stored.keys if key != question])
    return {turn.key: next(answered, question + turn.key.removeprefix(asked)) for turn in versions}


def _part(parsed: ParsedChat, source: str, turns: list[TurnRecord], current: str | None) -> ParsedChat:
    """Some of a chat's turns, as a chat of their own."""
    keys = {turn.key for turn in turns}
    chat = replace(
        parsed.chat,
        source=source,
        turns=[turn if turn.parent in keys else replace(turn, parent=None) for turn in turns],
        current=current if current in keys else turns[-1].key,
        active_at=max(turn.created_at for turn in turns),
    )
    return replace(parsed, chat=chat)


def _second(time: datetime) -> int:
    return int(time.timestamp())


def _words(text: str) -> str:
    return " ".join(text.split())
