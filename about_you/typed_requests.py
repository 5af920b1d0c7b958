"""Recognises "Remember that…" and "Forget that…" among the sentences that the user speaks."""

import re
from typing import Literal, NamedTuple

from about_you import sentences
from recall import tokenising

_POLITE = r"(?:(?:ok(?:ay)?|oh|also|and|hey|now|btw|by the way|please|pls|just|actually|from now on)\W+)*"
_CAN_YOU = r"(?:(?:can|could|will|would) you (?:please )?|i (?:want|need|would like|'d like) you to )?"
# No two of these may overlap, as 请你 would with 请 and 你, or a run of them takes exponential time.
_POLITE_IN_CHINESE = r"(?:对了|另外|还有|好的?|请|麻烦|你要?|帮我|给我|一定要|以后|[，,\s])*"

_REMEMBER = re.compile(
    rf"{_POLITE}{_CAN_YOU}(?:remember|make a note(?= that| of|[:,.!]|$)"
    r"|(?P<caution>(?:do not|don['’]?t) forget|keep in mind))"
    r"(?: this| that| the following(?=:))?\b"
    r"(?! (?:when|how|what|where|who|why|if|the time|time|me\b|to (?!always|never)))[\s,:：-]*(?P<en>.*)"
    rf"|{_POLITE_IN_CHINESE}(?:记住|记一下|记下来?|记着|记好|(?P<caution_in_chinese>别忘了|不要忘记))"
    r"(?![的得不])[了啊哦]?(?:(?:以下|下面|这)\w{0,3}(?=[:：])|这一?[点件]事?)?[\s，,:：]*(?P<zh>.*)",
    re.IGNORECASE | re.DOTALL,
)
# Without one of these, "Don't forget the imports" and the like are about the task in hand.
_LASTS = re.compile(
    r"\b(?:i|me|my|we|our|always|never|from now on)\b|(?<![帮给])我|以后|今后|每次", re.IGNORECASE
)
# Chinese often asks with no question mark, as in 记住密码功能怎么实现.
_ASKS = re.compile(
    r"[?？][?？!！.。]*$|吗\W*$|^\W*(?:can|could) you remember|^(?!.*我).*(?<!不管|无论)(?:怎么|如何|有哪些)",
    re.IGNORECASE,
)
# "I'm vegan, remember that."
_REMEMBER_AT_END = re.compile(
    r"(?P<fact>.+?)[,，;]\s*(?:(?:so |please )*remember (?:that|this)"
    r"|(?:请|你要?|帮我)*(?:记住|记一下)[了啊哦]?)\W*",
    re.IGNORECASE,
)
_FORGET = re.compile(
    rf"{_POLITE}{_CAN_YOU}(?:forget|stop remembering)\b(?P<en>.*)"
    rf"|{_POLITE_IN_CHINESE}(?:(?:忘掉|忘记|忘了(?![说讲问告提])|别再?记[着住]|不要再?记[着住])(?P<zh>.*)|把(?P<before>.+?)给?(?:忘掉|忘记|忘了).*)",
    re.IGNORECASE,
)
# "Forget that, try again" and "Forget the tests for now" are about the task in hand.
_ABOUT_THE_PAST = re.compile(
    r"\b(?:i|me|my|we|our)\b|^\W*that \w+ \w+|^\W*(?:everything|all|anything) about|我|关于", re.IGNORECASE
)
_ABOUT_THE_TASK = re.compile(
    r"\binstructions?\b|\bfor now\b|\b(?:last|previous) (?:request|question)\b"
    r"|指令|设定|怎么",
    re.IGNORECASE,
)
_LAST_MESSAGE = re.compile(
    r"\bjust (?:said|told|wrote)|\bi (?:said|told you) that\b|\blast message|刚才?[说讲告]|上一[句条]"
    r"|^\W*(?:what i (?:said|told you)|我[说讲]的话?)\W*$",
    re.IGNORECASE,
)
_FRAME = re.compile(
    r"\b(?:please|everything|anything|ever|said|told|mentioned|know|earlier"
    r"|fact|thing|stuff|info\w*|just|last message)\b"
    r"|关于|之前|以前|刚才?|[说讲提]过?|告诉|所有|一切|信息|[这那]件|事情?|的话|上一[句条]",
    re.IGNORECASE,
)


class TypedRequest(NamedTuple):
    kind: Literal["remember", "forget"]
    #: The sentence to keep, or the words that say what to forget. Empty if it does not say.
    text: str
    #: Where it stands in the message.
    start: int
    end: int
    #: It asks to forget the message before it.
    means_last: bool = False


def parse(message: str) -> TypedRequest | None:
    if not re.search(
        "remember|forget|in mind|a note|记|忘", message[: sentences.MOST_CHARACTERS], re.IGNORECASE
    ):
        return None
    previous = None
    for sentence in sentences.begun(message):
        start, end, _ = sentence
        if request := _to_remember(message, sentence, previous) or _to_forget(message[start:end], start):
            return request
        previous = start, end
    return None


def _to_remember(
    message: str, begun: sentences.BegunSentence, previous: sentences.Span | None
) -> TypedRequest | None:
    start, end, ends_spoken = begun
    sentence = message[start:end]
    if ends_spoken and (found := _REMEMBER_AT_END.fullmatch(sentence)):
        return TypedRequest("remember", found["fact"], start, end)
    found = _REMEMBER.fullmatch(sentence)
    if not found or _only_asks(sentence):
        return None
    text = (found["en"] or found["zh"] or "").rstrip("?？")
    says_what = bool(tokenising.keywords(_FRAME.sub("", text)))
    if sentence.endswith((":", "：")):
        text, end = ((text if says_what else "") + message[end:]).strip(), len(message)
    elif not says_what:
        text, start = (message[slice(*previous)], previous[0]) if previous else ("", start)
    if (found["caution"] or found["caution_in_chinese"]) and not _LASTS.search(message, start, end):
        return None
    return TypedRequest("remember", text, start, end)


def _only_asks(sentence: str) -> bool:
    """ "Remember that café?" asks what the model knows, and "Can you remember that I…?" does not."""
    is_polite = re.search(r"you (?:please )?remember(?: that\b|:)", sentence, re.IGNORECASE)
    return not is_polite and bool(_ASKS.search(sentence))


def _to_forget(sentence: str, start: int) -> TypedRequest | None:
    if (found := _FORGET.fullmatch(sentence)) is None:
        return None
    subject = re.split(r"[,，;；:：]| - |—", found["en"] or found["zh"] or found["before"] or "")[0]
    if not _ABOUT_THE_PAST.search(subject) or _ABOUT_THE_TASK.search(subject):
        return None
    text = _FRAME.sub(" ", subject)
    means_last = bool(_LAST_MESSAGE.search(subject)) and not tokenising.keywords(text)
    return TypedRequest("forget", text.strip(), start, start + len(sentence), means_last)
