"""Each app's export is recognised, and gives its dialogue and nothing else."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import select

from database import db
from models import Chat, Turn
from tests.transfer.exports import (
    START,
    activity,
    activity_page,
    ai_studio,
    card,
    chatgpt,
    chatgpt_tree,
    claude,
    deepseek,
    node,
)
from transfer.readers import chatgpt_markup
from transfer.readers.local_dates import read_date


@pytest.mark.both_databases
def test_chatgpt_keeps_edits_regenerations_and_the_branch_that_was_open(bring, stored):
    report = bring(
        chatgpt_tree(
            "Tea",
            node("q", "root", "user", "Green or black?"),
            node("a1", "q", "assistant", "Green."),
            node("a2", "q", "assistant", "Black."),
            node("why", "a1", "user", "Why?"),
            node("because", "why", "assistant", "It is lighter."),
            node("edit", "root", "user", "Coffee?", at=99),
            current="because",
        )
    )

    assert (report.apps, report.new_chats, report.new_turns) == (["ChatGPT"], 1, 4)
    assert stored() == {"Tea": [("Green or black?", "Green."), ("Why?", "It is lighter.")]}
    assert stored(every_version=True)["Tea"][2:] == [("Green or black?", "Black."), ("Coffee?", "")]


def test_titles_dates_models_and_shelves_are_kept(app, bring):
    chat = chatgpt("Tea", "Green?", "Yes.", create_time=START - 5, update_time=START + 60.5, is_archived=True)
    chat["mapping"]["m1"]["message"]["metadata"] = {"model_slug": "gpt-4o"}

    bring([chat])

    with app.app_context():
        chat, turn = db.session.execute(select(Chat, Turn).join(Turn)).one()
    times = [moment.timestamp() - START for moment in (chat.created_at, turn.created_at, chat.active_at)]
    assert times == [-5, 0, 60.5]
    assert (chat.title, chat.archived, turn.model, turn.provider) == ("Tea", True, "gpt-4o", None)


def test_chatgpt_leaves_out_hidden_tool_and_reasoning_records(bring, stored):
    spoken = [{"content_type": "audio_transcription", "text": "Weather?"}, {"asset_pointer": "file-1"}]
    hidden = {"is_visually_hidden_from_conversation": True}

    report = bring(
        chatgpt_tree(
            "Rain",
            node("1", "root", "system", "You are helpful"),
            node("2", "1", "user", "My profile", kind="user_editable_context"),
            node("3", "2", "user", spoken, kind="multimodal_text"),
            node("4", "3", "assistant", "Hmm", kind="thoughts"),
            node("5", "4", "assistant", "Let me look."),
            node("6", "5", "assistant", "search('rain')", recipient="web"),
            node("7", "6", "tool", "12 mm"),
            node("8", "7", "assistant", "Secret", metadata=hidden),
            node("9", "8", "assistant", "It rains."),
        )
    )

    assert stored() == {"Rain": [("Weather?", "Let me look.\n\nIt rains.")]}
    assert report.skipped == {"hidden": 6, "media": 1}


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("Yes【3†source】.", "Yes."),
        ("Yes. :contentReference[oaicite:0]{index=0}", "Yes."),
        ("【注意】路滑", "【注意】路滑"),
        ("Yes.\ue200cite\ue202turn0search1\ue202turn0news2\ue201", "Yes."),
        ('Visit \ue200entity\ue202["city", "Oslo", 0]\ue201 soon', "Visit Oslo soon"),
        ("See \ue200url\ue202the map\ue202https://example.com\ue201", "See [the map](https://example.com)"),
        ("\ue203Quoted\ue204 and cut \ue200cite\ue202turn0", "Quoted and cut "),
    ],
)
def test_citation_markers_go_and_the_sentence_stays(text, clean):
    assert chatgpt_markup.clean(text) == clean


def test_loops_missing_parents_and_a_missing_current_node_lose_no_text(bring, stored):
    bring(
        chatgpt_tree(
            "Knot",
            node("a", "b", "user", "In a loop", at=1),
            node("b", "a", "assistant", "Still looping", at=2),
            node("c", "gone", "user", "Orphan", at=9),
            node("d", "root", "user", "Older", at=3),
            current="nowhere",
        )
    )

    assert stored() == {"Knot": [("Orphan", "")]}
    assert set(stored(every_version=True)["Knot"]) == {
        ("In a loop", "Still looping"),
        ("Orphan", ""),
        ("Older", ""),
    }


def test_an_answer_to_a_picture_does_not_join_the_answer_before_it(bring, stored):
    bring(chatgpt("Pets", "Hello", "Hi.", [{"content_type": "image_asset_pointer"}], "A cat."))

    assert stored() == {"Pets": [("Hello", "Hi."), ("", "A cat.")]}


def test_claude_prefers_text_blocks_and_opens_the_newest_branch(bring, stored):
    root = "00000000-0000-4000-8000-000000000000"
    thinking = {"type": "thinking", "thinking": "Hmm"}
    report = bring(
        [
            claude(
                "Cats",
                {"text": "A name?", "parent_message_uuid": root},
                {"text": "Biscuit.", "parent_message_uuid": "m0", "created_at": "2025-03-01T08:01:00Z"},
                {
                    "sender": "assistant",
                    "text": "Hmm Crumb.",
                    "content": [thinking, {"type": "text", "text": "Crumb."}, {"type": "tool_use"}],
                    "parent_message_uuid": "m0",
                    "created_at": "2025-03-01T08:02:00Z",
                },
            ),
            claude("Nothing said"),
            {"uuid": "x", "name": "No list at all"},
        ]
    )

    assert stored() == {"Cats": [("A name?", "Crumb.")]}
    assert (report.new_turns, report.skipped) == (2, {"empty": 2, "hidden": 2})


def test_the_text_of_a_claude_attachment_stays_with_its_question(ada, bring, stand_in):
    attached = [{"file_name": "lease.pdf", "extracted_content": "The rent is 900 kroner. 租金"}]
    report = bring([claude("Lease", {"text": "Read this", "attachments": attached}, {"text": "Done."})])
    ada.chat_url = "/"

    ada.ask("How much?")

    assert report.attachments == 1
    assert "lease.pdf" in ada.open().turns[0].text
    assert "The rent is 900 kroner. 租金" in stand_in.last.messages[0][1]


@pytest.mark.both_databases
def test_deepseek_keeps_its_branches_and_counts_searches_and_files(app, bring, stored):
    attached = {"type": "FILE", "files": [{"file_id": "f", "file_name": "tea.pdf"}]}
    searched = {"type": "SEARCH", "results": [{"url": "https://example.com", "title": "Tea"}]}
    chat = deepseek(
        "泡茶",
        (None, attached, ("REQUEST", "绿茶用多少度的水？")),
        (1, ("RESPONSE", "开水。")),
        (1, ("THINK", "想一想"), searched, ("RESPONSE", "八十度左右[citation:1][reference:2]。")),
        (3, ("REQUEST", "[citation:1] 是什么？")),
        (4,),
    )

    report = bring([chat])

    assert stored() == {"泡茶": [("绿茶用多少度的水？", "八十度左右。"), ("[citation:1] 是什么？", "")]}
    assert (report.apps, report.new_turns, report.skipped) == (["DeepSeek"], 3, {"hidden": 1, "media": 1})
    assert bring([chat]).known_turns == 3
    with app.app_context():
        first = db.session.scalar(select(Turn).order_by(Turn.id))
        assert (first.model, first.created_at) == ("deepseek-chat", datetime(2026, 3, 1, 1, 1, tzinfo=UTC))


def test_ai_studio_is_titled_by_its_file_and_drops_thoughts_and_repeated_parts(app, bring, stored):
    prompt = ai_studio(
        {"role": "user", "driveImage": {"id": "1"}},
        {"role": "user", "text": "2+2?"},
        {"role": "model", "text": "Adding", "isThought": True},
        {"role": "model", "executableCode": {"code": "print(4)"}},
        {"role": "model", "text": "It is 4.", "parts": [{"text": "It is"}, {"text": " 4."}]},
        {"role": "model", "parts": [{"text": "Sure?", "thought": True}, {"text": "Surely."}]},
        systemInstruction={"text": "Be brief."},
    )

    report = bring(prompt, name="Sums")

    assert stored() == {"Sums": [("2+2?", "It is 4.\n\nSurely.")]}
    assert report.skipped == {"hidden": 2, "media": 1}
    assert bring(prompt, name="Sums (1)").known_chats == 1
    with app.app_context():
        assert db.session.scalar(select(Chat.instructions)) == "Be brief."


@pytest.mark.parametrize("wrap", [lambda chat: chat, lambda chat: [{"id": "1", "chat": chat}]])
def test_open_webui_follows_its_history_and_drops_embedded_reasoning(bring, stored, wrap):
    reasoned = '<details type="reasoning" done="true"><summary>Thought</summary>Hmm</details>\nAn album.'
    output = [
        {"type": "reasoning"},
        {"type": "message", "content": [{"type": "output_text", "text": "Frame"}]},
    ]
    messages = {
        "q": {"role": "user", "content": [{"type": "text", "text": "Drawings?"}], "childrenIds": ["a", "b"]},
        "b": {"role": "assistant", "parentId": "q", "content": "", "output": output},
        "a": {"role": "assistant", "parentId": "q", "content": reasoned},
    }

    bring(wrap({"title": "Art", "history": {"messages": messages, "currentId": "a"}, "messages": []}))

    assert stored() == {"Art": [("Drawings?", "An album.")]}
    assert stored(every_version=True) == {"Art": [("Drawings?", "An album."), ("Drawings?", "Frame")]}


def test_librechat_opens_the_last_sibling_at_each_level(bring, stored):
    def message(name, parent, text, **more):
        return {
            "messageId": name,
            "parentMessageId": parent,
            "isCreatedByUser": "?" in text,
            "text": text,
        } | more

    typed = [{"type": "think", "think": "Hmm"}, {"type": "text", "text": "Twice.\\ue202turn0search0"}]
    messages = [
        message("q", None, "A story?"),
        message("a", "q", "Once."),
        message("b", "q", "", content=typed),
        message("more", "a", "More?"),
        message("failed", "more", "Rate limit", error=True),
    ]

    bring({"conversationId": "1", "title": "Story", "messages": messages})

    assert stored() == {"Story": [("A story?", "Twice.")]}
    assert ("More?", "") in stored(every_version=True)["Story"]


@pytest.mark.both_databases
def test_a_librechat_chat_nested_thousands_deep_is_read(bring, stored):
    opened = (json.dumps({"isCreatedByUser": at % 2 == 0, "text": f"n{at}"})[:-1] for at in range(3000))
    nested = ', "children": ['.join(opened) + "}]" * 3000

    bring(f'{{"conversationId": "1", "title": "Deep", "messagesTree": [{nested}}}'.encode())

    assert stored()["Deep"] == [(f"n{at}", f"n{at + 1}") for at in range(0, 3000, 2)]


def test_takeout_groups_by_link_or_else_by_pauses_and_says_that_it_guessed(bring, stored):
    report = bring(
        [
            activity("Prompted And in Rust?", "09T12:00:00", "<pre><code>a &lt; b</code></pre>", chat="ab12"),
            activity("Prompted Late", "02T11:00:00"),
            activity("Gave feedback: Good", "02T10:21:00"),
            activity(
                "Prompted How long?", "02T10:20:00", "<p>A day</p>", "<p><b>Two</b><script>x()</script></p>"
            ),
            activity("Searched for dough", "02T10:10:00", header="Search"),
            activity("Prompted Dough?", "02T10:00:00", "<ul><li>flour</li></ul>"),
            activity(
                "送信したメッセージ: Python?",
                "01T09:00:00",
                "<p>Yes</p>",
                chat="ab12",
                header="Gemini アプリ",
            ),
        ]
    )

    assert stored() == {
        "Python?": [("Python?", "Yes"), ("And in Rust?", "```\na < b\n```")],
        "Dough?": [("Dough?", "- flour"), ("How long?", "**Two**")],
        "Late": [("Late", "")],
    }
    assert (report.new_turns, report.skipped) == (6, {"not_a_prompt": 2})
    assert "guess" in list(report.lines())[-1]


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        (r"<p>$$x_1 * y_2 \\ \{a\,b\}$$</p>", r"$$x_1 * y_2 \\ \{a\,b\}$$"),
        ('<table><tr><th>oats<br>milk</th></tr></table><img src="a.png">', "| oats<br>milk |\n| --- |"),
    ],
)
def test_takeout_answers_keep_their_maths_and_tables(bring, stored, html, markdown):
    bring([activity("Prompted Show", "01T10:00:00", html)])

    assert stored() == {"Show": [("Show", markdown)]}


def test_takeout_in_an_unknown_language_learns_how_its_prompts_begin(bring, stored):
    bring(
        [
            activity("Kehote: Kolme", "01T10:03:00"),
            activity("Annoit palautetta", "01T10:02:00"),
            activity("Kehote: Kaksi: 2", "01T10:01:00", "<p>b</p>"),
            activity("Kehote: Yksi", "01T10:00:00", "<p>a</p>"),
        ]
    )

    assert stored() == {"Yksi": [("Yksi", "a"), ("Kaksi: 2", "b"), ("Kolme", "")]}


def test_takeout_html_gives_the_same_turns_as_its_json(bring, stored):
    prompt = "Is List<Order> due on\nMay 1, 2025, 9:00:00 AM PDT\n  or later?"
    files = 'Attached 1 file.<br>-  <a href="a.png">a.png</a><br>'
    page = activity_page(
        card("Used Gemini Apps", "May 2, 2025, 3:06:00\u202fAM PDT"),
        card("Prompted\xa0Thanks", "May 2, 2025, 3:05:00\u202fAM PDT", chat="ab12", files=files),
        card(f"Prompted\xa0{prompt}", "May 2, 2025, 3:04:05\u202fAM PDT", "<p>On<br>time</p>", chat="ab12"),
    )

    bring(page, name="我的活动记录.html")
    again = bring([activity(f"Prompted {prompt}", "02T10:04:05.678", "<p>On<br>time</p>", chat="ab12")])

    assert list(stored().values()) == [[(prompt, "On  \ntime"), ("Thanks", "")]]
    assert (again.known_turns, again.new_turns) == (1, 0)


@pytest.mark.parametrize(
    ("line", "utc"),
    [
        ("Jan 5, 2026, 3:04:05\u202fPM PST", "2026-01-05 23:04:05"),
        ("Jan 5, 2026, 12:04:05 AM CST", "2026-01-05 06:04:05"),
        ("5 Sept 2026, 15:04:05 BST", "2026-09-05 14:04:05"),
        ("1. 2. 2026 10:00:00 SEČ", "2026-02-01 09:00:00"),
        ("03.10.2026, 10:00:00 MESZ", "2026-10-03 08:00:00"),
        ("3 de mar. de 2026, 10:15:00 BRT", "2026-03-03 13:15:00"),
        ("12 мая 2026 г., 10:15:00 MSK", "2026-05-12 07:15:00"),
        ("2026年8月3日 下午4:05:06 CST", "2026-08-03 08:05:06"),
        ("2026年8月3日 GMT+8 16:05:06", "2026-08-03 08:05:06"),
        ("2026/08/03 16:05:06 GMT+05:30", "2026-08-03 10:35:06"),
        ("2026年8月3日 下午4:05", "2026-08-03 14:05:00"),
        ("Meet me at 10:30", None),
        ("31.02.2026, 10:00:00 MEZ", None),
    ],
)
def test_local_dates_are_read_in_their_own_zone_or_else_the_users(line, utc):
    assert read_date(line, ZoneInfo("Europe/Oslo")) == (
        utc and datetime.fromisoformat(utc).replace(tzinfo=UTC)
    )
