"""Recognises messages that ask about earlier chats without naming a subject, such as "Where were we?"."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from recall import dates, tokenising
from recall.normalising import fold
from recall.recall_query import SMALL_TALK

MOST_CHARACTERS = 200
RECENT = timedelta(14)

_RESUMES = re.compile(
    # "Where were we last summer?" asks for a place.
    r"\b(?:where (?:were we|was i|we were)(?! (?:last (?!time)|in|on|this|during))"
    r"|le(?:ft|ave) (?:off|it|things)|(?:where|how far) (?:did|had|have) we (?:stop|end|get|got)"
    r"|continue|resume|pick (?:\w+ ){0,2}up|carry on|catch me up)"
    r"|(?:[聊说讲谈做弄写学看]|讨论|进行)到(?:哪|什么|啥)|继续|接着"
)
_TALKS = re.compile(
    r"\b(?:talk|discuss|chat|convers|ask|topic|sp[eo]a?k|cover|recap|summar"
    r"|work(?:ing)? on|we do(?:ing)? last time|we doing)"
    r"|聊|讨论|[说谈问讲][了过的什啥些]|对话|话题|回顾|总结"
)
_LAST_TIME = re.compile(
    r"\b(?:last|latest|previous(?:ly)?|earlier|before|just|recent|were we|was i)\b|上一?[次回个]|刚|之前|先前"
)
_LATELY = re.compile(
    r"\b(?:recently|lately|these days|recent (?:chats|conversations))\b|最近|近来|这几天|这段时间"
)
#: What such a message is made of, besides dates, stop words and small talk. Any other word is a subject.
_ENGLISH_WORDS = """
anyway ask back carry catch chat continue conversation cover days discuss discussion earlier end
everything far get give go got gotten last latest lately leave left let list main now off overview pick
previous previously quick recall recap recent recently resume right say said session show speak spoke
start stop stuff subject summarise summarize summary talk thing time together topic want well work
question
"""
_ENGLISH_STEMS = frozenset(tokenising.stems(_ENGLISH_WORDS.split()))
_RESUME_AS_NOUN = re.compile(r"\b(?:my|our|his|her|an?|the|this|that) (?:\w+ )?resume")
_CHINESE_WORDS = re.compile(
    r"上一?[次回个]|刚[才刚]?|[之先]前|最近|近来|这几天|这段时间|继续|接着|讨论|进行|对话|话题|问题|内容|回顾|总结|记得|事情?"
    r"|聊天|地方|主要|一[下起些]|[聊说讲谈问做弄写学看到过些都有啥儿里咱帮请还来着跟给下去从没完个把]"
)


@dataclass(frozen=True)
class RecapRequest:
    #: Whether it wants the end of the latest chat, and not an overview of many.
    resumes: bool
    #: Empty for any time.
    periods: list[dates.Period]
    #: Whether it may name a subject after all, and so needs ranked quotes as well.
    may_have_subject: bool = False

    @classmethod
    def likely(cls, message: str, today: date, *, resumes: bool) -> Self:
        """For a message that seems to look back, in words that `of` does not know."""
        periods = dates.periods(message, today) or ([] if resumes else [dates.Period(today - RECENT, today)])
        return cls(resumes, periods, may_have_subject=True)

    @classmethod
    def of(cls, message: str, today: date) -> Self | None:
        """None for any other message, including one that names a subject, which ranking serves better."""
        if len(message) > MOST_CHARACTERS:
            return None
        folded = fold(message)
        resumes = bool(_RESUMES.search(folded))
        if not (resumes or _TALKS.search(folded)):
            return None
        periods, rest = dates.split(message, today)
        if _names_a_subject(rest):
            return None
        if resumes:
            return cls(True, periods)
        if periods or _LATELY.search(rest):
            return cls(False, periods or [dates.Period(today - RECENT, today)])
        return cls(True, []) if _LAST_TIME.search(rest) else None


def _names_a_subject(folded: str) -> bool:
    rest = re.sub(SMALL_TALK, " ", _CHINESE_WORDS.sub(" ", folded))
    return bool(_RESUME_AS_NOUN.search(folded)) or not _ENGLISH_STEMS.issuperset(tokenising.keywords(rest))
