"""Removes the differences between spellings that a reader would overlook."""

import re
import unicodedata
from functools import cache

# Accents, the vowel signs of Hebrew and Arabic, and characters that show as nothing.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670"
    "\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]"
)
# Variants that Unicode does not decompose and that OpenCC leaves alone.
_VARIANTS = {
    **dict(zip("łŁøØđĐðÐħĦı’", "lLoOdDdDhHi'", strict=True)),
    "ß": "ss",
    "ẞ": "SS",
    "æ": "ae",
    "Æ": "AE",
    "œ": "oe",
    "Œ": "OE",
    "þ": "th",
    "Þ": "TH",
    **dict(zip("\u0671\u0649\u06cc\u06a9\u0629", "\u0627\u064a\u064a\u0643\u0647", strict=True)),
    "著": "着",
    "妳": "你",
}


def fold(text: str) -> str:
    """Lower case, without accents or full-width forms, with Chinese simplified and digits in ASCII."""
    return text.lower() if text.isascii() else fold_keeping_case(text).casefold()


def fold_keeping_case(text: str) -> str:
    """As long as `fold(text)`, so that a position in one is the same position in the other."""
    if text.isascii():
        return text
    pattern, replacements = _replacements()
    bare = unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text)))
    return pattern.sub(lambda match: replacements[match[0]], bare)


def has_ignored(text: str) -> bool:
    """Whether folding drops any of these characters altogether."""
    return bool(_IGNORED.search(text))


@cache
def _replacements() -> tuple[re.Pattern[str], dict[str, str]]:
    from opencc import OpenCC

    # One character at a time: converted in context, a word might not match itself inside a sentence.
    chinese = list(map(chr, range(0x3400, 0xA000)))
    simplified = OpenCC("hk2s").convert("\n".join(chinese)).split("\n")
    table = {old: new for old, new in zip(chinese, simplified, strict=True) if old != new}
    table |= {digit: str(int(digit)) for digit in map(chr, range(0x80, 0x2000)) if digit.isdecimal()}
    table |= _VARIANTS
    return re.compile(f"[{''.join(table)}]"), table
