"""Builds the two networks from their published weights: BERT to embed, Llama to reply."""

import json
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from safetensors import safe_open

from local.catalogue import TRIAL_CAPACITY
from local.graph import FUSED, Graph
from local.runtime import UPDATED, Floats, save_table


class Converter(ABC):
    """Reads a downloaded model and writes what `LoadedModel` loads."""

    tokenizer_file: str
    token_vectors: str

    def __init__(self, source: Path) -> None:
        self.source = source
        self.config = json.loads((source / "config.json").read_bytes())
        self.graph = Graph()

    def convert(self, target: Path) -> None:
        shutil.copy(self.source / self.tokenizer_file, target)
        shutil.copy(self.source / "config.json", target)
        save_table(target, self.weights(self.token_vectors))
        self.graph.save(target, *self.build(self.graph.input("tokens")))

    def weights(self, name: str) -> Floats:
        # NumPy can read bfloat16 because importing onnx registers the type.
        with safe_open(self.source / "model.safetensors", "numpy") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def constant(self, name: str) -> str:
        return self.graph.constant(self.weights(name))

    @abstractmethod
    def build(self, tokens: str) -> list[str]:
        """Add the network to the graph, and return its outputs."""


class Bert(Converter):
    """From the tokens of one text to their mean meaning, as a unit vector."""

    tokenizer_file = "sentencepiece.bpe.model"
    token_vectors = "embeddings.word_embeddings.weight"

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


class Llama(Converter):
    """From new tokens, and each layer's keys and values for those before, to scores for the next."""

    tokenizer_file = "tokenizer.json"
    token_vectors = "model.embed_tokens.weight"

    def build(self, tokens: str) -> list[str]:
        graph = self.graph
        place = [graph.input("last", np.int32), graph.input("length", np.int32), *self._rotations()]
        state, updates = tokens, []
        for layer in range(self.config["num_hidden_layers"]):
            past = [graph.input(f"keys{layer}"), graph.input(f"values{layer}")]
            updates += [name + UPDATED for name in past]
            state = graph.apply("Add", state, self._attend(state, f"model.layers.{layer}", past, place))
            state = graph.apply("Add", state, self._feed_forward(state, f"model.layers.{layer}"))
        newest = self._norm(graph.apply("Gather", state, graph.integers(-1), axis=1), "model.norm")
        return [graph.mixed_linear(newest, self.weights(self.token_vectors)), *updates]

    def _rotations(self) -> list[str]:
        width = self.config["hidden_size"] // self.config["num_attention_heads"]
        speeds = self.config["rope_theta"] ** -(np.arange(0, width, 2) / width)
        angles = np.outer(np.arange(TRIAL_CAPACITY), speeds)
        return [self.graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def _attend(self, state: str, name: str, past: list[str], place: list[str]) -> str:
        state = self._norm(state, f"{name}.input_layernorm")
        attended = self.graph.apply(
            f"{FUSED}.GroupQueryAttention",
            *(self._dense(state, f"{name}.self_attn.{part}_proj") for part in "qkv"),
            *past,
            *place,
            also=[name + UPDATED for name in past],
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
        )
        return self._dense(attended, f"{name}.self_attn.o_proj")

    def _feed_forward(self, state: str, name: str) -> str:
        graph = self.graph
        state = self._norm(state, f"{name}.post_attention_layernorm")
        gate = self._dense(state, f"{name}.mlp.gate_proj")
        gate = graph.apply("Mul", gate, graph.apply("Sigmoid", gate))
        wide = graph.apply("Mul", gate, self._dense(state, f"{name}.mlp.up_proj"))
        return self._dense(wide, f"{name}.mlp.down_proj")

    def _dense(self, state: str, name: str) -> str:
        return self.graph.mixed_linear(state, self.weights(f"{name}.weight"))

    def _norm(self, state: str, name: str) -> str:
        return self.graph.apply(
            "SimplifiedLayerNormalization",
            state,
            self.constant(f"{name}.weight"),
            epsilon=self.config["rms_norm_eps"],
        )
