"""Writes a model's weights as an ONNX graph whose matrices take 8 bits a number."""

from collections.abc import Sequence
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from local.runtime import GRAPH_FILE, Floats, quantize

FUSED = "com.microsoft"  # The domain of onnxruntime's own operators.

# Processors without VNNI add pairs of products in 16 bits, which overflow with larger weights.
LARGEST_WEIGHT = 63


class Graph:
    """A graph under construction. Values are passed around by name."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="model")

    def input(self, name: str, dtype: type[np.generic] = np.float32) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def constant(self, value: NDArray[np.generic]) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def apply(self, operator: str, *inputs: str, also: Sequence[str] = (), **attributes: float) -> str:
        """Add an operator and return its first result. `also` names its further results."""
        domain, _, kind = operator.rpartition(".")
        name = f"value{len(self._graph.node)}"
        node = helper.make_node(kind, inputs, [name, *also], domain=domain)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self._graph.node.append(node)
        return name

    def linear(self, tokens: str, weights: Floats) -> str:
        """Multiply each token's vector by a matrix that has a row for each output."""
        integers, scales = quantize(weights, LARGEST_WEIGHT)
        # The operator rounds all tokens on one scale. Levelling them first keeps one
        # token's outliers from flattening the rest.
        peaks = self.apply("ReduceMax", self.apply("Abs", tokens), self.integers(-1))
        product = self.apply(
            f"{FUSED}.DynamicQuantizeMatMul",
            self.apply("Div", tokens, peaks),
            self.constant(integers.T),
            self.constant(scales.ravel()),
        )
        return self.apply("Mul", product, peaks)

    def mixed_linear(self, tokens: str, weights: Floats) -> str:
        """`linear`, for models in which a few numbers of each token dwarf the others.

        Rounding would lose the small ones. Turning tokens and weights by the same rotation
        spreads the large ones out, and leaves their product as it was.
        """
        rotation, width = self._rotation, weights.shape[1]
        blocks = self.apply("Reshape", tokens, self.integers(-1, len(rotation)))
        turned = self.apply("MatMul", blocks, self._rotation_constant)
        turned = self.apply("Reshape", turned, self.integers(1, -1, width))
        return self.linear(turned, (weights.reshape(-1, len(rotation)) @ rotation).reshape(-1, width))

    @cached_property
    def _rotation(self) -> Floats:
        """The 64 by 64 Hadamard matrix."""
        step = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
        return np.asarray(reduce(np.kron, [step] * 6), np.float32)

    @cached_property
    def _rotation_constant(self) -> str:
        return self.constant(self._rotation)

    def save(self, folder: Path, *outputs: str) -> None:
        self._graph.output.extend(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs
        )
        operators = [helper.make_opsetid("", 21), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(self._graph, opset_imports=operators, ir_version=10)
        onnx.save(model, folder / GRAPH_FILE, save_as_external_data=True, location="weights.bin")
