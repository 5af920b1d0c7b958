"""Takes a prompt out of the words that Takeout puts around it, which are in the account's language."""

import re
from collections import Counter
from functools import cached_property

_PROMPTED = re.compile(
    r"(?:Prompted|Branched|Asked|Said|Submitted query|Pokyn|Hiciste la petición|Υποβλήθηκε το ερώτημα"
    r"|라이브 프롬프트)(?::?\s|\Z)"
    r"|(?:Added chat from link|Eingegebener Prompt|Wysłano zapytanie|Has dicho|Prompt|Запрос"
    r"|送信したメッセージ|已提示)\s?[:：]\s?"
)
# Korean puts the verb last. On a web page, Google's notices follow it.
_KOREAN_PROMPT = re.compile(r"(?s:(.*))항목을\s검색함[^\S\n]*$", re.MULTILINE)
_OTHER_EVENT = re.compile(r"(?:Used|Created|Gave feedback|Cleared|Selected|Uploaded|Visited|Searched for)\b")
_CANVAS_TITLE = re.compile(r"Created Gemini Canvas(?: titled)?(.*)|(.*)というタイトルの Gemini Canvas.*")
_LABEL = re.compile(r"[^:：\n]{1,30}[:：]\s?")
_FIRST_WORD = re.compile(r"\S{1,30}\s+")

#: Fewer prompts than this may begin or end alike by chance.
ENOUGH_PROMPTS = 5
#: How many words at either end of a title may be Google's.
MOST_WORDS = 5


def known_prompt(title: str, product: str) -> str | None:
    """The prompt, if the words around it are in a language that is known."""
    if "앱" in product and (korean := _KOREAN_PROMPT.match(title)):
        return korean[1]
    opening = _PROMPTED.match(title)
    return title[opening.end() :] if opening else None


def is_other_event(title: str) -> bool:
    return bool(_OTHER_EVENT.match(title))


def canvas_title(line: str) -> str | None:
    """The title of a canvas, if the line says that one was made. Canvas has that name in every language."""
    if known := _CANVAS_TITLE.match(line):
        return (known[1] or known[2] or "").strip()
    return line if "Gemini Canvas" in line and not is_other_event(line) else None


class LearntWording:
    """For any other language: how nearly all answered prompts begin and end is taken to be Google's."""

    def __init__(self) -> None:
        self._titles = 0
        self._openings: Counter[str] = Counter()
        self._prefixes: Counter[str] = Counter()
        self._suffixes: Counter[str] = Counter()

    def learn(self, title: str) -> None:
        self._titles += 1
        self._openings[_opening(title)] += 1
        self._prefixes.update(_first_words(title))
        self._suffixes.update(words[::-1] for words in _first_words(title[::-1]))

    @property
    def is_learnt(self) -> bool:
        return bool(self._prefix or self._suffix)

    def fits(self, title: str) -> bool:
        """Whether a title that has no answer is worded like those that have."""
        return _opening(title) in self._openings or bool(self._suffix and title.endswith(self._suffix))

    def prompt(self, title: str) -> str:
        return title.removeprefix(self._prefix).removesuffix(self._suffix)

    @cached_property
    def _prefix(self) -> str:
        for opening, count in self._openings.most_common(1):
            if _LABEL.fullmatch(opening) and count > max(1, self._titles / 2):
                return opening
        return self._shared(self._prefixes)

    @cached_property
    def _suffix(self) -> str:
        # A language that labels its prompts puts nothing after them.
        return "" if _LABEL.fullmatch(self._prefix) else self._shared(self._suffixes)

    def _shared(self, counts: Counter[str]) -> str:
        needed = max(ENOUGH_PROMPTS, 0.9 * self._titles)
        return max((words for words, count in counts.items() if count >= needed), key=len, default="")


def _opening(title: str) -> str:
    label = _LABEL.match(title)
    return label[0] if label else "".join(title.split(maxsplit=1)[:1])[:30]


def _first_words(title: str) -> list[str]:
    """Its first word, its first two, and so on, each with the space after it. The last word is never one."""
    found = [""]
    while len(found) <= MOST_WORDS and (word := _FIRST_WORD.match(title, len(found[-1]))):
        found.append(title[: word.end()])
    return found[1:]
