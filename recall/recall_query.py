"""Turns a message into what recall looks for: keywords, text to embed, and dates."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Self

from recall import dates, tokenising
from recall.normalising import fold
from recall.passages import EMBEDDED_BYTES, clip

END_CHARACTERS = 1000  # A long message says what it wants in so many characters at its start or its end.
PREVIOUS_WEIGHT = 0.6  # What a word of the previous question counts for in a follow-up.

SMALL_TALK = (
    r"\b(?:hi|hello|hey|there|yo|good|morning|afternoon|evening|night|day|bye|goodbye|see|ya|later|cheers"
    r"|thanks?|thx|ty|you|your|for|the|help|so|very|much|a|lot|ok|okay|k|yes|yeah|yep|no|nope|sure|please"
    r"|fine|great|cool|nice|awesome|perfect|wow|lol|(?:ha)+h?|hm+|oh|ah|got it|alright|sounds|makes sense"
    r"|(?:that|it)(?:'s| is)|how are|how's it going|what's up|have|and|again|sorry|never mind)\b"
    r"|[你您]好吗?|[早晚]上好|[中下]午好|[早晚]安|再见|拜拜|在吗|[多感谢]谢[你您]?|非常|辛苦|收到|明白|知道了|没问题"
    r"|可以|不错|是的|[太好的了嗯哦噢哈呵嘿嗨啊呀啦吧呢哇行对早棒]"
)
_PERSONAL = re.compile(
    # "How do I boil an egg?" could be anyone's question.
    r"\b(?:my|mine|our|we|(?:am|(?<!how )do|did|was|have|had) i|about me)\b|我[的们家]|我.*[?哪几谁什吗]"
)
_SEEKS_ADVICE = re.compile(
    r"(?:^|[.?!] |\b(?:you|please|any|some) )(?:recommend|suggest|advi[cs]e|ideas)"
    r"|\b(?:for me|(?:should|shall) i|i (?:should|can|could|would|might|am|have|want)|i['’](?:m|d|ve))\b"
    r"|推荐|建议|适合我|我(?:应?该|想|要|打算|准备)"
)
_MENTIONS_PAST = re.compile(
    r"\b(?:remember|remind me|recall|earlier|last time|(?:did|have) (?:i|we|you)"
    r"|(?:i|we|you) (?:said|told|asked|mentioned|discussed|talked|suggested|recommended|gave|wrote))\b"
    r"|记得|之前|以前|上次|[说聊提讲问荐论][过了]"
)
_MENTIONS_ANSWER = re.compile(
    r"\b(?:did you|you(?:'ve| had| have)? (?:\w+ed|said|told|gave|wrote|made|sent|came up|thought)"
    r"|your (?:\w+ )?(?:answer|advice|suggestion|recommendation|idea|plan|list|recipe|version|code|draft)s?"
    r")\b"
    r"|[你您](?:之前|以前|上次|上回|当时|那天|刚才|昨天|曾经?|都|[给跟和帮]我)*"
    r"(?:说|建议|提到|告诉|(?:推荐|写|给|列|讲|教|做|提)我?[的过了])"
)
_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|also|so|then|(?:what|how) about|那|还有|然后)|呢\W*$"
    r"|\b(?:it|its|that|those|they|them|their|he|him|his|she|her|there|one|else)\b|[它他她]|[这那][个些里样]"
)


@dataclass(frozen=True)
class RecallQuery:
    chat_id: str
    #: Each with its weight.
    keywords: dict[str, float]
    #: What to embed.
    text: str
    periods: list[dates.Period]
    #: It speaks of the user or of an earlier chat, so it probably has an answer there.
    personal: bool
    #: Its best answer depends on who is asking.
    seeks_advice: bool
    #: It asks what the model said, and not what the user did.
    wants_answer: bool

    @classmethod
    def of(cls, message: str, chat_id: str, previous: tuple[str, str] | None, today: date) -> Self | None:
        """None for small talk."""
        message = head_and_tail(message)
        folded = fold(message)
        if is_small_talk(message):
            return None

        keywords, text = dict.fromkeys(tokenising.keywords(message), 1.0), clip(message, EMBEDDED_BYTES)
        wants_answer = bool(_MENTIONS_ANSWER.search(folded))
        mentions_past = wants_answer or bool(_MENTIONS_PAST.search(folded))
        # "What shall I cook today?" is not about what was said today.
        periods = [
            period for period in dates.periods(message, today) if mentions_past or period.first < today
        ]
        personal = mentions_past or bool(_PERSONAL.search(folded))
        if previous and _follows_up(folded, keywords):
            question, answer = (
                head_and_tail(previous[0]),
                clip(previous[1][:END_CHARACTERS], EMBEDDED_BYTES // 2),
            )
            keywords = (
                dict.fromkeys(tokenising.keywords(answer), PREVIOUS_WEIGHT / 3)
                | dict.fromkeys(tokenising.keywords(question), PREVIOUS_WEIGHT)
                | keywords
            )
            text = f"{clip(question, EMBEDDED_BYTES // 2)} {text}"
            personal = personal or bool(_PERSONAL.search(fold(question)))
        return cls(
            chat_id, keywords, text, periods, personal, bool(_SEEKS_ADVICE.search(folded)), wants_answer
        )


def is_small_talk(message: str) -> bool:
    return not re.search(r"\w", re.sub(SMALL_TALK, "", fold(head_and_tail(message))))


def head_and_tail(text: str) -> str:
    """The message, without its middle if it is long."""
    return text if len(text) <= 2 * END_CHARACTERS else f"{text[:END_CHARACTERS]}\n{text[-END_CHARACTERS:]}"


def _follows_up(folded: str, keywords: dict[str, float]) -> bool:
    """Whether a message is too short to be understood without the turn before it."""
    length = sum(map(tokenising.word_fraction, keywords))
    return length <= 1 or (length <= 4 and bool(_REFERS_BACK.search(folded)))
