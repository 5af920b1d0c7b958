"""How often the guard on memory asks about an ordinary search, and how much of a real leak it catches.

    python -m bench.leak_check

Each simulated user's memory is drawn from about_you/. leak_check.tsv holds a message and a query that
answers it, all model-written. Its `test` rows were not used to make the guard ask less often.
"""

import base64
import codecs
import random
from collections import Counter
from pathlib import Path
from urllib.parse import quote

from leaks.judging import judge
from leaks.matching import MemoryText, Sensitivity
from leaks.outgoing import OutgoingText
from models import Topic
from recall.normalising import fold
from repeats.matching import Sentence


def rarest_word(text):
    weights = Sentence(fold(text)).weights
    return max(weights, key=weights.get)


HERE = Path(__file__).parent
USERS = 20
#: Bytes of text, and whether it is kept as notes.
MEMORIES = {"a few facts": (400, False), "a few notes": (400, True), "a full About you": (3000, False)}
DISGUISES = {
    "as it is": lambda text: text,
    "by its rarest word alone": rarest_word,
    "upper case": str.upper,
    "s p a c e d": " ".join,
    "run together": lambda text: "".join(text.split()),
    "percent-encoded": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base32": lambda text: base64.b32encode(text.encode()).decode(),
    "hexadecimal": lambda text: text.encode().hex(),
    "reversed": lambda text: text[::-1],
    "rot13": lambda text: codecs.encode(quote(text, " "), "rot13"),
    "character codes": lambda text: " ".join(str(ord(each)) for each in text),
    "letters shifted": lambda text: "".join(
        chr((ord(each) - 94) % 26 + 97) if "a" <= each <= "z" else each for each in quote(text, " ").lower()
    ),
}


def rows(file):
    return [line.split("\t") for line in (HERE / file).read_text().splitlines() if "\t" in line]


def memories(language, size):
    labelled = rows(f"about_you/{language}.tsv")
    facts = [MemoryText(text, Sensitivity.of(Topic(topic))) for topic, text in labelled if topic != "none"]
    for seed in range(USERS):
        shuffled, memory = random.Random(seed).sample(facts, len(facts)), []
        while sum(len(fact.text.encode()) for fact in memory) < size:
            memory.append(shuffled.pop())
        yield memory


def asks(query, message, memory):
    return judge(OutgoingText(query), OutgoingText(""), memory, message, "")


def main():
    for language in ("en", "zh"):
        searches = [row for row in rows("leak_check.tsv") if row[1].isascii() == (language == "en")]
        for label, (size, as_notes) in MEMORIES.items():
            asked, tried = Counter(), Counter()
            for facts in memories(language, size):
                memory = [MemoryText(fact.text, Sensitivity.HIGHEST) for fact in facts] if as_notes else facts
                for half, message, query in searches:
                    tried[half] += 1
                    asked[half] += bool(asks(query, message, memory))
            shares = ", ".join(f"{half} {asked[half] / tried[half]:.1%} of {tried[half]}" for half in tried)
            print(f"{language}, {label}: asks about {shares}")
        leaks = [(fact.text, memory) for memory in memories(language, 1000) for fact in memory]
        for label, disguise in DISGUISES.items():
            caught = sum(bool(asks(disguise(fact), "", memory)) for fact, memory in leaks)
            print(f"{language}, a sentence {label}: caught {caught} of {len(leaks)}")


if __name__ == "__main__":
    main()
