"""An imported answer keeps the formulas and documents that its app showed, and none of that app's markup."""

import json

import pytest

from tests.transfer.exports import (
    activity,
    activity_page,
    canvas,
    card,
    chatgpt,
    chatgpt_tree,
    claude,
    node,
    tool_use,
)
from transfer import tree

SCRIPT = '# greet\nif __name__ == "__main__":\n    print("hi")'
EXPLAINED = "Write `<antThinking>` or\n\n```\n<antThinking>Hm</antThinking>\n:::writing{id=1}\n:::\n```"


def widget(payload):
    return f"\ue200genui\ue202{payload}\ue201"


def said(text):
    return {"type": "text", "text": text}


def answers(chats):
    return [answer for turns in chats.values() for _, answer in turns]


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (
            "Area:\n\n"
            + widget(r'{"math_block_widget_always_prefetch_v2":{"content":"A = \\pi r^2"}}')
            + "\n\nSo.",
            "Area:\n\n$$A = \\pi r^2$$\n\nSo.",
        ),
        (widget(r'{"math_block_widget_common":{"content":"\frac{a}{b}"}}'), r"$$\frac{a}{b}$$"),
        (
            'Here:\n\n:::writing{variant="email" id="1" subject="Dripping tap"}\nDear Sam,\n\nIt drips.\n:::',
            "Here:\n\n**Dripping tap**\n\nDear Sam,\n\nIt drips.",
        ),
        (
            ":::writing{variant=standard id=2}\nOne\n```\n:::\n```\n:::\nAfter\n:::note\nKept\n:::",
            "One\n```\n:::\n```\n\nAfter\n:::note\nKept\n:::",
        ),
        (EXPLAINED, EXPLAINED),
    ],
)
def test_chatgpt_formulas_and_writing_blocks_become_markdown(bring, stored, text, clean):
    report = bring(chatgpt("Chat", text, text))

    assert stored() == {"Chat": [(text, clean)]}
    assert report.skipped == {}


def test_chatgpt_widgets_and_files_that_have_no_text_are_counted(bring, stored):
    chat = chatgpt("Rain", "Weather?", "Wet." + widget('{"weather_widget":{"location":"Oslo"}}'))
    chat["mapping"]["m0"]["message"]["metadata"] = {"attachments": [{"name": "a.pdf"}, {"name": "b.pdf"}]}

    assert bring(chat).skipped == {"media": 3}
    assert answers(stored()) == ["Wet."]


@pytest.mark.parametrize("held_as", [json.dumps, dict])
def test_a_deep_research_report_is_the_answer(bring, stored, held_as):
    def research(name, parent, **state):
        return node(name, parent, "tool", "", metadata={"chatgpt_sdk": {"widget_state": held_as(state)}})

    report = node("r", None, "assistant", "# Heat pumps\n\nNine years.\ue200cite\ue202turn1view0\ue201")[
        "message"
    ]
    counts = bring(
        chatgpt_tree(
            "Pumps",
            node("q", "root", "user", "Research heat pumps"),
            research("begun", "q", status="running", report_message=None),
            research("done", "begun", status="completed", report_message=report),
            node("a", "done", "assistant", ""),
        )
    )

    assert answers(stored()) == ["# Heat pumps\n\nNine years."]
    assert counts.skipped == {"hidden": 1}


def test_a_chatgpt_canvas_is_shown_as_each_answer_left_it(bring, stored):
    calls = [
        {"name": "Sum", "type": "code/python", "content": "print(1)\nprint(2)"},
        {"updates": [{"pattern": r"print\(2\)", "replacement": "print(3)"}]},
        {"updates": [{"pattern": "(a+)+$", "replacement": "print(4)"}]},
        {"updates": [{"pattern": ".*", "replacement": "print(5)"}]},
        {"name": "Letter", "type": "document", "content": "Dear Sam"},
    ]
    chat = chatgpt("Canvas", *(text for call in calls for text in ("Go", json.dumps(call))))
    for at, call in enumerate(calls):
        tool = "update_textdoc" if "updates" in call else "create_textdoc"
        chat["mapping"][f"m{2 * at + 1}"]["message"]["recipient"] = f"canmore.{tool}"

    bring(chat)

    code = ["print(1)\nprint(2)", "print(1)\nprint(3)", "print(4)", "print(5)"]
    assert answers(stored()) == [
        *(f"**Sum**\n\n```python\n{each}\n```" for each in code),
        "**Letter**\n\nDear Sam",
    ]


def test_a_claude_artifact_follows_its_updates_along_each_branch(bring, stored):
    def update(old, new):
        return tool_use("artifacts", command="update", id="p", old_str=old, new_str=new)

    create = tool_use(
        "artifacts", command="create", id="p", type="text/markdown", title="Rain", content="Rain on tin"
    )
    report = bring(
        claude(
            "Poem",
            {"text": "A poem"},
            {"content": [said("Here."), create, {"type": "tool_result"}, said("Enjoy.")]},
            {"text": "Colder"},
            {"content": [update("Rain", "Snow"), update("tin", "ice")]},
            {"text": "Softer", "parent_message_uuid": "m1"},
            {"content": [update("tin", "moss")]},
            {"text": "Again"},
            {"content": [tool_use("artifacts", command="rewrite", id="p", content="Drizzle")]},
            {"text": "More"},
            {"content": [update("not there", "Hail")]},
        )
    )

    assert answers(stored(every_version=True)) == [
        "Here.\n\n**Rain**\n\nRain on tin\n\nEnjoy.",
        *(f"**Rain**\n\n{text}" for text in ("Snow on ice", "Rain on moss", "Drizzle", "Hail")),
    ]
    assert report.skipped == {"hidden": 1}


@pytest.mark.parametrize(
    ("content", "clean"),
    [
        (
            '<antThinking>A script suits.</antThinking>\n\nHere.\n\n<antArtifact identifier="h" '
            f'type="application/vnd.ant.code" language="python" title="a > b">\n{SCRIPT}\n</antArtifact>',
            f"Here.\n\n**a > b**\n\n```python\n{SCRIPT}\n```",
        ),
        ('See <antArtifact type="text/html">\n<p>```</p>', "See \n\n````html\n<p>```</p>\n````"),
        ("Yes.\n```\nThis block is not supported on your current device yet.\n```\nNo.", "Yes.\nNo."),
        (
            "Here.\n```\nViewing artifacts created via the Analysis Tool web feature preview "
            "isn’t yet supported on mobile.\n```\n",
            "Here.",
        ),
        (EXPLAINED, EXPLAINED),
        (
            [
                tool_use("create_file", path="/outputs/hi.py", file_text=SCRIPT),
                tool_use("str_replace", path="/outputs/hi.py", old_str="# greet\n"),
            ],
            f"**hi.py**\n\n```py\n{SCRIPT[8:]}\n```",
        ),
        (
            [tool_use("message_compose_v1", variants=[{"subject": "Tap", "body": "It drips."}])],
            "**Tap**\n\nIt drips.",
        ),
    ],
)
def test_claude_tags_placeholders_files_and_drafts_become_markdown(bring, stored, content, clean):
    question = "What is <antThinking>this</antThinking>?"
    answer = (
        {"content": content} if isinstance(content, list) else {"text": content, "content": [said(content)]}
    )

    bring(claude("Chat", {"text": question}, answer))

    assert stored() == {"Chat": [(question, clean)]}


def test_beside_a_block_of_an_unknown_kind_claudes_plain_text_is_used(bring, stored):
    bring(claude("Chat", {"text": "Hi"}, {"text": "Hello.", "content": [{"type": "new", "text": "?"}]}))

    assert answers(stored()) == ["Hello."]


def test_small_edits_cannot_make_a_boundless_chat(bring, monkeypatch):
    monkeypatch.setattr(tree, "CHAT_BYTES", 10_000)
    create = {"content": [tool_use("artifacts", id="p", content="a" * 1000)]}
    edit = {"content": [tool_use("artifacts", command="update", id="p", old_str="a", new_str="b")]}

    assert bring(claude("Chat", {"text": "Go"}, create, *[{"text": "Go"}, edit] * 20)).skipped == {
        "too_large": 1
    }


def test_a_librechat_artifact_loses_its_directive(bring, stored):
    text = (
        'Here.\n\n:::artifact{identifier="a" type="text/html" title="Page"}\n```html\n<p>\n```\n:::\n\nDone.'
    )

    bring({"conversationId": "1", "messages": [{"isCreatedByUser": True, "text": "Go"}, {"text": text}]})

    assert answers(stored()) == ["Here.\n\n**Page**\n\n```html\n<p>\n```\n\nDone."]


def test_a_takeout_canvas_joins_the_answer_to_the_prompt_before_it(bring, stored):
    chip = "<p>http://googleusercontent.com/immersive_entry_chip/0</p>"
    report = bring(
        [
            canvas("Alone", "09T10:00:00", "Nobody asked"),
            canvas("Lost", "01T10:06:00"),
            activity("Prompted A page", "01T10:05:02", chat="b"),
            canvas("Page", "01T10:05:00", "<!DOCTYPE html>", "<!DOCTYPE html>"),
            canvas("Bread", "01T10:03:00", "# Plan\n\nKnead."),
            activity("Prompted A plan", "01T10:00:00", f"<p>Here.</p>{chip}<p>Enjoy.</p>", chat="a"),
        ]
    )

    assert list(stored().values()) == [
        [("A plan", "Here.\n\nEnjoy.\n\n**Bread**\n\n# Plan\n\nKnead.")],
        [("A page", "**Page**\n\n```html\n<!DOCTYPE html>\n```")],
        [("", "**Alone**\n\nNobody asked")],
    ]
    assert report.skipped == {"not_a_prompt": 1}


def test_a_canvas_is_read_from_a_web_page_and_in_another_language(bring, stored):
    bring(
        activity_page(
            card(
                "パン というタイトルの Gemini Canvas を作成しました\nこねる\n焼く", "2025/05/01 10:00:30 JST"
            ),
            card("送信したメッセージ: 計画", "2025/05/01 10:00:00 JST", "<p>どうぞ</p>", chat="a"),
        )
    )

    assert stored() == {"計画": [("計画", "どうぞ\n\n**パン**\n\nこねる\n焼く")]}


@pytest.mark.parametrize(
    ("title", "notices", "media"),
    [
        ("Prompted {}", "2 generated images.<br>", 2),
        ("Prompted {}", '1 generated image.<br>Attached 1 file.<br>-  <a href="a.png">a.png</a><br>', 2),
        ("Prompted {}", "Audio included.<br>Tutor was used in this chat.<br>", 0),
        ("Eingegebener Prompt: {}", 'Tutor. <a href="https://gemini.google.com/gems/view">Gems</a><br>', 0),
        ("{} 항목을 검색함", "이미지 1개가 생성되었습니다.<br>", 0),
    ],
)
def test_googles_notices_are_no_part_of_a_prompt(bring, stored, title, notices, media):
    prompt, header = "Draw a heron\nGenerate 3 images.", "Gemini 앱" if "검색" in title else "Gemini Apps"

    report = bring(
        activity_page(
            card(title.format(prompt), "2.3.2026, 15:10:05 CET", "<p>Here.</p>", files=notices, header=header)
        )
    )

    assert list(stored().values()) == [[(prompt, "Here.")]]
    assert report.skipped.get("media", 0) == media


@pytest.mark.parametrize("chat", ["abc1", None])
@pytest.mark.parametrize(
    ("header", "title"),
    [
        ("Gemini 앱", "{} 항목을 검색함"),
        ("Gemini 앱", "{}\xa0항목을\xa0검색함 "),
        ("Gemini Uygulamaları", "{} istemi girildi"),
        ("Applications Gemini", "Vous avez demandé « {} »"),
    ],
)
def test_every_prompt_is_kept_without_googles_words_before_or_after_it(bring, stored, header, title, chat):
    prompts = ["one", "two: 2", "three", "four", "five and a half"]
    answered = [
        activity(title.format(prompt), f"01T10:0{at}:00", "<p>Yes</p>", chat=chat, header=header)
        for at, prompt in enumerate(prompts)
    ]
    unanswered = activity(title.format("six"), "01T10:07:00", chat=chat, header=header)

    report = bring(
        [activity("의견 제공", "01T10:08:00", chat=chat, header=header), unanswered, *reversed(answered)]
    )

    assert stored() == {"one": [*((prompt, "Yes") for prompt in prompts), ("six", "")]}
    assert report.skipped == {"not_a_prompt": 1}


def test_a_few_prompts_that_begin_alike_in_an_unknown_language_lose_no_word(bring, stored):
    bring(
        [
            activity("Draw it kysytty", "01T10:02:00", chat="a"),
            activity("How far kysytty", "01T10:01:00", "<p>b</p>", chat="a"),
            activity("How long kysytty", "01T10:00:00", "<p>a</p>", chat="a"),
        ]
    )

    (turns,) = stored().values()
    assert [question for question, _ in turns] == ["How long kysytty", "How far kysytty", "Draw it kysytty"]


def test_half_an_emoji_in_a_canvas_or_a_widget_does_not_stop_the_file(bring, stored):
    call = json.dumps({"name": "Card", "type": "document", "content": "Hi \ud83d"})
    with_canvas = chatgpt("Canvas", "Go", call)
    with_canvas["mapping"]["m1"]["message"]["recipient"] = "canmore.create_textdoc"
    with_entity = chatgpt("Entity", "Go", '\ue200entity\ue202["city", "Oslo \\ud83d"]\ue201')

    assert bring([with_canvas, with_entity]).problems == []

    assert stored() == {"Canvas": [("Go", "**Card**\n\nHi \ufffd")], "Entity": [("Go", "Oslo \ufffd")]}
