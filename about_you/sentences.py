"""The sentences of a message in which the user speaks: not code, quotations, pasted text or role play."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

#: Nobody types more. The rest of a longer message is pasted.
MOST_CHARACTERS, MOST_SENTENCES = 30_000, 600
SENTENCE_BYTES = 420
FULL_STOPS = tuple(".!?。！？")

_TEXT = (
    r"text|passage|paragraph|sentences?|article|essay|e-?mail|letter|message|post|review|story|poem|lyrics|bio"
    r"|transcript|conversation|dialogue|draft|statement|document|summary|comment|tweet|speech|cv|resume|caption"
)
_TEXT_IN_CHINESE = (
    "文字|文本|文章|内容|句子|段落|[段句]话|邮件|来信|作文|评论|对话|故事|歌词|台词|消息|帖子|文案|简历|稿"
)
_WORK_ON_TEXT = (
    r"\b(?:translat|proof-?read|rephras|paraphras|rewrit|reword|summari[sz]|polish|classify|transcrib|punctuat)\w*"
    r"|\b(?:fix|check|correct|improve)\b[^.!?\n]{0,30}\b(?:grammar|spelling|english|wording|this|following)\b"
    r"|\bhow (?:do|would|can) (?:you|i) say\b|\bin (?:english|chinese|french|spanish|german|japanese)(?=:)"
    r"|翻译|翻成|译成|润色|改写|校对|总结|概括|扩写|缩写|续写|病句|语法|怎么说"
)
_NAMES_A_TEXT = (
    rf"\b(?:this|these|following|below|here(?:'s| is| are))\b[^.!?\n]{{0,40}}\b(?:{_TEXT})\b"
    rf"|\b(?:{_TEXT})s?\b[^.!?\n]{{0,30}}(?:\bbelow\b|(?=:))"
    r"|\b(?:wrote|writes|sent|said|says|posted|texted|replied)\b[^.!?\n]{0,20}(?=:)"
    rf"|(?:[这下]面?|以下|如下)[^。！？\n]{{0,12}}(?:{_TEXT_IN_CHINESE})|(?<![我])(?:说|写道|发来|回复|发的)[^。！？\n]{{0,6}}(?=[:：])"
    r"|(?:作文|故事|歌词|台词)[^。！？\n]{0,6}(?=[:：])"
)
# What follows "Translate this:" or "Summarise the article below.", to the end of the message.
_PASTED_AFTER = re.compile(
    rf"(?:{_WORK_ON_TEXT}|{_NAMES_A_TEXT})[^.!?。！？\n:：]{{0,80}}(?:[:：]|[.!?。！？]?[^\S\n]*\n)"
    r"|^[^\w\n]*(?:please |请|帮我)*(?:translate|proofread|rephrase|翻译|润色)"
    r"|^(?:dear [^\n,]{1,40},|(?:from|subject): |(?:hi|hello) (?!there|all|again)\w+,\n|尊敬的|亲爱的)",
    re.IGNORECASE | re.MULTILINE,
)
# In a message of one line, a text in quotation marks ends with them, and the user speaks again.
_QUOTED_TEXT = re.compile(r" ?[\"“][^\"“”]+(?<![,，])[\"”](?: (?:in|into|to) \w+)?[.!?。！？] ?")
# All that comes before "Translate the above".
_PASTED_BEFORE = re.compile(
    rf"(?:{_WORK_ON_TEXT})[^.!?。！？\n]{{0,40}}(?:\babove\b|上面|以上|上述)"
    rf"|(?:上面|以上|上述)[^。！？\n]{{0,15}}(?:{_WORK_ON_TEXT})"
    rf"|\n(?:please |can you |请|帮我)*(?:{_WORK_ON_TEXT})[^\n:：]{{0,40}}\Z"
    r"|(?:英|日|法|德|中)[语文]怎么说|翻译成\w{1,3}[语文]\W*\Z",
    re.IGNORECASE,
)
# Alone, either may be meant as it is said: "I will be a father".
_MY_PART = r"\bi(?:(?:['’]ll| will) (?:be|play)| act as) (?:a|an|the)\b"
_YOUR_PART = r"\byou(?:['’]re| are|(?:['’]ll| will| can)? (?:be|play)) (?:a|an|the|my)\b"
_UP_TO_THE_NEXT_SENTENCE = r"[^.!?\n]{0,60}(?:[.!?\n]+[^.!?\n]{0,40})?"
_ROLE_PLAY = re.compile(
    # "I suppose I should" and "I act as treasurer" ask for nothing.
    r"\b(?:pretend|(?<!\bi )(?:imagine|suppose|assume))(?: that)? (?:i|you|we|to be)\b"
    r"|\b(?<!\bi )act (?:as|like)\b"
    r"|\brole.?play|\b(?:stay|remain) in character\b|\blet'?s (?:play|pretend)\b|\byou are now\b"
    rf"|{_MY_PART}{_UP_TO_THE_NEXT_SENTENCE}{_YOUR_PART}|{_YOUR_PART}{_UP_TO_THE_NEXT_SENTENCE}{_MY_PART}"
    r"|\bi(?:['’]ll| will) (?:(?:be|play) the \w+(?:[.,;!]|$| and you\b)|play the (?:role|part)\b)"
    r"|\bin the first person\b|\bfrom the (?:perspective|point of view) of\b|\bwrite as\b"
    r"|扮演|假装|假设[你我]|假如[你我]是|你现在是|第一人称|的口吻|cosplay",
    re.IGNORECASE | re.MULTILINE,
)
# A short quotation is a name or a term, and belongs to its sentence.
_QUOTATION = (
    r"[\"“](?=[^\"“”]*\s[^\"“”]*\s)[^\"“”]{8,2000}[\"”]|[\"“「『][^\"“”「」『』\x00-\x7f]{5,2000}[\"”」』]"
    r"|(?<!\w)['‘](?:I|My)\b[^\n]{6,400}?['’](?!\w)"
)
_NOT_SPOKEN = re.compile(
    r"(?s:```.*?(?:```|\Z))|(?s:\"\"\".*?\"\"\")|^[^\S\n]*>.*|^(?: {4}|\t).*|^.*[{};][^\S\n]*$"
    f"|{_QUOTATION}",
    re.MULTILINE,
)
# No sentence ends inside a quotation, a password or a web address.
_UNBROKEN = re.compile(f"{_QUOTATION}|[!?][a-z0-9]")
_SPEAKER_LINE = re.compile(r"^[^\S\n]*(?:\[[^\]\n]{1,30}\] ?)?(\w[\w .]{0,19})[:：].+", re.MULTILINE)
_ABBREVIATION_STOP = (
    r"(?:(?<=\b(?:Dr|Mr|Ms|St|vs))|(?<=\bMrs)|(?<=\bProf)|(?<=\b[a-z]\.[a-z]))\."
    r"|(?<=\bNo)\.(?= [0-9])"
    r"|(?:(?<=\b(?:Rd|Jr|Sr))|(?<=\b(?:Apt|Ave|Jan|Feb|Aug|Sep|Oct|Nov|Dec)))\.(?= [a-z0-9])"
)
_SENTENCE = re.compile(
    # The full stop after a quotation must not begin the next sentence.
    r"(?<=\0)[.!?。！？]+"
    rf"|[^\s\0](?>[^\n\0.!?。！？]|\.(?=[^\s\0])|{_ABBREVIATION_STOP})*+[.!?。！？]*"
)
# "When is my birthday?" has every word of a statement. A longer question may tell something in passing.
_ONLY_ASKS = re.compile(
    r"(?:what|which|who|where|when|how)(?:['’]s|(?: \w+)? (?:is|are|am|was|were|do|does|did))"
    r"(?: [\w'’]+){1,4}\??"
    r"|(?:am|do|did|was) i(?: \w+){1,3}\?"
    r"|\w{1,8}(?:[是叫](?:什么\w{0,3}|多少|谁|哪\w{0,2})|几岁|多大|在哪[里儿]?)(?:[了呢啊]|来着)?[?？]?"
    r"|\w{1,7}吗[?？]?",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[^\s,;，；][^,;，；]*[,;，；]?")

Span = tuple[int, int]


class BegunSentence(NamedTuple):
    start: int
    end: int
    #: False if it ends inside a quotation, or inside a text that it introduces.
    ends_spoken: bool


def is_role_play(text: str) -> bool:
    return bool(_ROLE_PLAY.search(text))


def only_asks(sentence: str) -> bool:
    return bool(_ONLY_ASKS.fullmatch(sentence))


def spoken(message: str) -> Iterator[Span]:
    """Where each such sentence starts and ends. A very long one comes in parts."""
    text = _blanked(message[:MOST_CHARACTERS])
    for sentence in islice(_SENTENCE.finditer(text), MOST_SENTENCES):
        # A sentence that lost a quotation no longer says what it did.
        after = "" if sentence[0].endswith(FULL_STOPS) else text[sentence.end() : sentence.end() + 1]
        if "\0" not in (text[sentence.start() - 1 : sentence.start()], after):
            yield from _parts(text, sentence.start(), sentence.start() + len(sentence[0].rstrip()))


def begun(message: str) -> Iterator[BegunSentence]:
    """Each sentence that the user begins, uncut, and with whatever it goes on to quote or introduce."""
    message = message[:MOST_CHARACTERS]
    text, unbroken, end = _blanked(message), _UNBROKEN.sub(_as_one_word, message), 0
    for opening in islice(_SENTENCE.finditer(text), MOST_SENTENCES):
        start = opening.start()
        if start >= end and text[start - 1 : start] != "\0" and (whole := _SENTENCE.match(unbroken, start)):
            end = start + len(whole[0].rstrip())
            if not is_role_play(unbroken[start:end]):
                yield BegunSentence(start, end, text[end - 1 : end] not in {"", "\0"})


def _as_one_word(match: re.Match[str]) -> str:
    """A full stop just inside the closing quotation mark ends the sentence too."""
    has_stop = len(match[0]) > 2 and match[0][-2] in FULL_STOPS
    return "x" * (len(match[0]) - 1) + ("." if has_stop else "x")


def _blanked(text: str) -> str:
    """With what the user is not saying replaced, character for character."""
    task = None if "\n" in text else _PASTED_AFTER.search(text)
    if task and (quoted := _QUOTED_TEXT.match(text, task.end())):
        text = text[: task.start()] + "\0" * (quoted.end() - task.start() - 1) + " " + text[quoted.end() :]
    text = _NOT_SPOKEN.sub(_blank, text)
    speakers = [line[1] for line in _SPEAKER_LINE.finditer(text)]
    if len(speakers) > len(set(speakers)):
        text = _SPEAKER_LINE.sub(_blank, text)
    if before := _PASTED_BEFORE.search(text):
        text = "\0" * before.end() + text[before.end() :]
    for pattern in (_PASTED_AFTER, _ROLE_PLAY):
        if found := pattern.search(text):
            text = text[: found.start()] + "\0"
    return text


def _blank(match: re.Match[str]) -> str:
    return "\0" * len(match[0])


def _parts(text: str, start: int, end: int) -> Iterator[Span]:
    if len(text[start:end].encode()) <= SENTENCE_BYTES:
        yield start, end
        return
    # Chinese runs on with commas where English would stop.
    last = start
    for clause in _CLAUSE.finditer(text, start, end):
        if len(text[start : clause.end()].encode()) > SENTENCE_BYTES // 2:
            if 0 < len(text[start:last].encode()) <= SENTENCE_BYTES:
                yield start, last
            start = clause.start()
        last = clause.end()
    if len(text[start:last].encode()) <= SENTENCE_BYTES:
        yield start, last
