"""Seeded accounts that use everything an export has to carry."""

import random
from datetime import UTC, datetime, timedelta

from accounts import add_user
from chat import attachments
from database import db, writing
from models import Chat, Note, Status, Turn
from parts import Code, CodeOutput, Text, Thought, ToolCall, ToolResult, WebSource
from repeats import withholding
from tests.transfer.exports import chatgpt, encoded
from tests.visitor import PASSWORD

SCRAPS = [
    "tea",
    "𠮷野家 🦊",
    "\n",
    "\r\n",
    " ",
    "\0",
    '"',
    "\\ud83e",
    "<b>",
    "\u2028",
    "【3†source】",
    "```",
    "'",
]
FILES = [
    b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "周六去图书馆还书，别忘了。".encode(),
    encoded([chatgpt("Decoy", "a")]),
]


def make_account(name, seed):
    dice = random.Random(seed)
    user = add_user(name, PASSWORD)
    with writing():
        user.language, user.timezone = dice.choice([(None, "UTC"), ("zh", "Asia/Shanghai")])
        user.instructions, user.recall_on = dice.choice([("", True), ("Be brief.\n简短", False)])
        user.thinking = dice.choice([None, "auto"])
        db.session.add(Note(user_id=user.id, text=f"I like {seed}", written_at=_time(dice)))
        for number in range(dice.randint(1, 4)):
            _make_chat(user, dice, size=dice.choice([1, 3, 12, 12, 130]), number=number)
    withholding.check_everything(user)
    return user


def _make_chat(user, dice, size, number):
    flags = {
        name: dice.random() < 0.4 for name in ("pinned", "archived", "private", "recall_on", "whole_chat")
    }
    chat = Chat(
        user=user,
        title=dice.choice(["", "Tea 🦊", "长" * 120]),
        source=dice.choice([None, f"chatgpt:{number}"]),
        instructions=_text(dice),
        model=dice.choice([None, "gemini-pro-latest"]),
        created_at=_time(dice),
        active_at=_time(dice),
        binned_at=dice.choice([None, None, datetime.now(UTC)]),
        tools_on=[None, ["web"], ["code", "web"]][number % 3],
        **flags,
    )
    turns = []
    for _ in range(size):
        parent = dice.choice([None, *turns]) if dice.random() < 0.3 or not turns else turns[-1]
        turns.append(_make_turn(chat, parent, dice))
    chat.last_turn_id = dice.choice(turns).id
    for turn in list(chat.lineage(chat.last_turn_id)):
        turn.on_branch = True
    chat.record_change(grown=sum(turn.measure() for turn in turns))


def _make_turn(chat, parent, dice):
    turn = Turn(
        chat=chat,
        parent_id=parent and parent.id,
        on_branch=False,
        question=_text(dice),
        answer=_text(dice),
        status=dice.choice([Status.DONE, Status.STOPPED, Status.INTERRUPTED, Status.FAILED]),
        created_at=_time(dice),
        forgotten=dice.random() < 0.2,
        refused=dice.random() < 0.2,
        fault=dice.choice([None, "quota"]),
        provider=dice.choice([None, "gemini"]),
        model=dice.choice([None, "gemini-2.5-pro"]),
        tokens_in=dice.choice([None, 0, 512]),
        given=dice.choice([None, {"window": []}]),
    )
    db.session.add(turn)
    db.session.flush()
    if turn.id % 5 == 0:
        turn.parts = [*_steps(turn.question), *[Text(turn.answer)] * bool(turn.answer)]
    if dice.random() < 0.06:
        file = attachments.save(chat.user, dice.choice(["a.txt", "../图.png"]), dice.choice(FILES))
        file.dropped = dice.random() < 0.3
        attachments.attach(turn, [file])
    if dice.random() < 0.06 and not chat.private:
        db.session.add(
            Note(user_id=chat.user.id, turn_id=turn.id, text=f"Note {turn.id}", written_at=_time(dice))
        )
    return turn


def _steps(text):
    """As they are after any import, so that another changes nothing."""
    source = WebSource(1, "https://example.com/茶", text)
    return [
        Thought(f"So{text}"),
        Code(f"print({text!r})"),
        CodeOutput(text, "timed_out"),
        ToolCall("a", "web_search", text),
        ToolCall("b", "read_page", "{}"),
        ToolResult("b", "read_page", text, is_error=True, fault="timeout", imported=True),
        ToolResult("a", "web_search", text, sources=(source,), imported=True),
    ]


def _text(dice):
    return "".join(dice.choices(SCRAPS, k=dice.randint(0, 6)))


def _time(dice):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(microseconds=dice.choice([0, dice.randrange(10**13)]))
