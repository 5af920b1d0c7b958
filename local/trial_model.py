"""The trial model: writes the next message of a conversation."""

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from local.catalogue import TRIAL_CAPACITY
from local.child_process import usable_cores
from local.protocol import Frame
from local.runtime import Floats, LoadedModel

ANSWER_TOKENS = 512
READING_STEP = 64  # Tokens of the prompt read between chances to stop.


class TrialModel:
    """A SmolLM2 model, loaded. It writes one reply at a time."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self._start, self._end = config["bos_token_id"], config["eos_token_id"]
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._network = LoadedModel(folder, threads=usable_cores())

        width = config["hidden_size"] // config["num_attention_heads"]
        shape = (1, config["num_key_value_heads"], TRIAL_CAPACITY, width)
        self._past = {
            f"{kind}{layer}": np.zeros(shape, np.float32)
            for layer in range(config["num_hidden_layers"])
            for kind in ("keys", "values")
        }
        self._seen: list[int] = []  # The tokens that `_past` stands for.

    def reply(self, system: str, messages: Sequence[str]) -> Iterator[Frame]:
        """Yield pieces of `text`, some empty, then how it `ended`. The user speaks first and last."""
        prompt = self._prompt(system, messages)
        if prompt is None:
            yield {"ended": "too_long"}
            return

        self._rewind(prompt[:-1])
        while unread := prompt[len(self._seen) :][:READING_STEP]:
            yield {"text": ""}
            scores = self._read(unread)

        decoder = self._tokenizer.decode_stream(skip_special_tokens=True)
        written = 0
        # Always the likeliest token: any randomness makes so small a model lose facts.
        while written < ANSWER_TOKENS and (token := int(scores.argmax())) != self._end:
            written += 1
            yield {"text": decoder.step(token) or ""}
            scores = self._read([token])
        ended = "finished" if written < ANSWER_TOKENS else "token_limit"
        yield {"ended": ended, "tokens_in": len(prompt), "tokens_out": written}

    def _prompt(self, system: str, messages: Sequence[str]) -> list[int] | None:
        """The conversation as tokens, less its oldest pairs if they do not fit."""
        roles = ("user", "assistant")
        turns = [self._turn(roles[place % 2], text) for place, text in enumerate(messages)]
        opening, cue = self._turn("system", system), [self._start, *self._encode("assistant\n")]
        for first in range(0, len(turns), 2):
            prompt = [token for turn in (opening, *turns[first:], cue) for token in turn]
            if len(prompt) + ANSWER_TOKENS <= TRIAL_CAPACITY:
                return prompt
        return None

    def _turn(self, role: str, text: str) -> list[int]:
        return [self._start, *self._encode(f"{role}\n{text}"), self._end, *self._encode("\n")]

    def _encode(self, text: str) -> list[int]:
        # A marker such as <|im_end|> in someone's text must stay text.
        return self._tokenizer.encode(text, encode_special_tokens=True).ids

    def _rewind(self, tokens: list[int]) -> None:
        """Keep what has been read for as long as it matches, so that a follow-up costs only what is new."""
        matching = takewhile(lambda pair: pair[0] == pair[1], zip(self._seen, tokens, strict=False))
        self._seen = [token for token, _ in matching]

    def _read(self, tokens: list[int]) -> Floats:
        length = np.array([len(self._seen) + len(tokens)], np.int32)
        scores: Floats = self._network.run([tokens], last=length - 1, length=length, **self._past)[0]
        self._seen += tokens
        return scores
