"""Builds the two networks from their published weights: BERT to embed, Llama to reply."""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors import safe_open

from local.graph import FUSED, Graph
from local.runtime import Floats, save_table


class Converter:
    """Reads a downloaded model and writes what `Network` loads."""

    tokenizer_file: str

    def __init__(self, source: Path) -> None:
        self.source = source
        self.config = json.loads((source / "config.json").read_bytes())
        self.graph = Graph()

    def convert(self, target: Path) -> None:
        shutil.copy(self.source / self.tokenizer_file, target)
        shutil.copy(self.source / "config.json", target)
        save_table(target, self.token_vectors())
        self.graph.save(target, *self.build(self.graph.input("tokens")))

    def weights(self, name: str) -> Floats:
        # NumPy can read bfloat16 because importing onnx registers the type.
        with safe_open(self.source / "model.safetensors", "numpy") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def constant(self, name: str) -> str:
        return self.graph.constant(self.weights(name))

    def token_vectors(self) -> Floats:
        raise NotImplementedError

    def build(self, tokens: str) -> list[str]:
        """Add the network to the graph, and return its outputs."""
        raise NotImplementedError


class Bert(Converter):
    """From the tokens of one text to their mean meaning, as a unit vector."""

    tokenizer_file = "sentencepiece.bpe.model"

    def token_vectors(self) -> Floats:
        return self.weights("embeddings.word_embeddings.weight")

    def build(self, tokens: str) -> list[str]:
        graph = self.graph
        state = self._add_and_norm(tokens, self._positions(tokens), "embeddings")
        for layer in range(self.config["num_hidden_layers"]):
            state = self._attend(state, f"encoder.layer.{layer}.attention")
            state = self._feed_forward(state, f"encoder.layer.{layer}")
        mean = graph.apply("ReduceMean", state, graph.integers(1))
        return [graph.apply("LpNormalization", mean)]

    def _positions(self, tokens: str) -> str:
        graph = self.graph
        positions = self.weights("embeddings.position_embeddings.weight")
        first_sentence = self.weights("embeddings.token_type_embeddings.weight")[0]
        table = graph.constant((positions + first_sentence)[np.newaxis])
        length = graph.apply("Shape", tokens, start=1, end=2)
        return graph.apply("Slice", table, graph.integers(0), length, graph.integers(1))

    def _attend(self, state: str, name: str) -> str:
        attended = self.graph.apply(
            f"{FUSED}.MultiHeadAttention",
            *(self._dense(state, f"{name}.self.{part}") for part in ("query", "key", "value")),
            num_heads=self.config["num_attention_heads"],
        )
        change = self._dense(attended, f"{name}.output.dense")
        return self._add_and_norm(state, change, f"{name}.output")

    def _feed_forward(self, state: str, name: str) -> str:
        wide = self.graph.apply("Gelu", self._dense(state, f"{name}.intermediate.dense"))
        change = self._dense(wide, f"{name}.output.dense")
        return self._add_and_norm(state, change, f"{name}.output")

    def _dense(self, state: str, name: str) -> str:
        product = self.graph.linear(state, self.weights(f"{name}.weight"))
        return self.graph.apply("Add", product, self.constant(f"{name}.bias"))

    def _add_and_norm(self, state: str, change: str, name: str) -> str:
        return self.graph.apply(
            "LayerNormalization",
            self.graph.apply("Add", state, change),
            self.constant(f"{name}.LayerNorm.weight"),
            self.constant(f"{name}.LayerNorm.bias"),
            epsilon=self.config["layer_norm_eps"],
        )
