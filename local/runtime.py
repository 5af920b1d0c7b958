"""Runs a converted model: a graph for onnxruntime, and a table with a vector for each token."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

GRAPH_FILE = "graph.onnx"
TABLE_FILE = "tokens.npy"
UPDATED = ".updated"  # Ends the name of an output that overwrites the input of that name.


def quantize(rows: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    """Split a matrix into integers no larger than `largest`, and a scale for each row."""
    scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / largest
    return np.rint(rows / scales).astype(np.int8), scales


def save_table(folder: Path, vectors: Floats) -> None:
    table = np.empty(len(vectors), [("integers", "i1", vectors.shape[1:]), ("scale", "f4", (1,))])
    table["integers"], table["scale"] = quantize(vectors, 127)
    np.save(folder / TABLE_FILE, table)


class LoadedModel:
    """A converted model, loaded. Several threads may run it at once."""

    def __init__(self, folder: Path, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, by the import below.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            folder / GRAPH_FILE, options, providers=["CPUExecutionProvider"]
        )
        self._result, *self._updates = (output.name for output in self._session.get_outputs())
        self._table = folder / TABLE_FILE
        mapped = np.load(self._table, mmap_mode="r")
        self._row, self._first_row_at = mapped.dtype, mapped.offset

    def run(self, texts: Sequence[Sequence[int]], **inputs: NDArray[np.generic]) -> Floats:
        """The graph's first output, with a row for each text. Its other outputs update `inputs` in place.

        The texts are tokens, and must be equally long.
        """
        rows = self._rows([token for text in texts for token in text]).reshape(len(texts), -1)
        inputs["tokens"] = rows["integers"] * rows["scale"]

        binding = self._session.io_binding()
        for name, value in inputs.items():
            binding.bind_cpu_input(name, value)
        binding.bind_output(self._result)
        for name in self._updates:
            value = inputs[name.removesuffix(UPDATED)]
            binding.bind_output(name, "cpu", 0, value.dtype, value.shape, value.ctypes.data)
        self._session.run_with_iobinding(binding)
        return np.array(binding.get_outputs()[0].numpy(), np.float32).reshape(len(texts), -1)

    def _rows(self, tokens: Sequence[int]) -> NDArray[np.void]:
        """Read each time, so that the table stays on disk and out of our memory."""
        size, first = self._row.itemsize, self._first_row_at
        with self._table.open("rb", buffering=0) as file:
            rows = [os.pread(file.fileno(), size, first + token * size) for token in tokens]
        return np.frombuffer(b"".join(rows), self._row, len(tokens))
