"""An ONNX graph with one input and one output, written an operator at a time."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from pipeline.imaging.arrays import Array

INPUT = "input"
OPERATOR_SETS = {"": 17, "com.microsoft": 1}
FORMAT_VERSION = 9
# Another operator's output, by name, or a constant.
Operand = str | Array | np.generic | list[int]


class Graph:
    def __init__(self, input_shape: tuple[int, int, int]) -> None:
        self._input_shape = input_shape
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *operands: Operand, **attributes: object) -> str:
        """Returns the name of its output."""
        return self._add(operator, operands, 1, attributes)[0]

    def reshape(self, name: str, *shape: int) -> str:
        return self.add("Reshape", name, list(shape))

    def split(self, name: str, parts: int) -> list[str]:
        return self._add("Split", (name,), parts, {})

    def serialised(self, output: str) -> bytes:
        opsets = [helper.make_opsetid(*each) for each in OPERATOR_SETS.items()]
        graph = helper.make_graph(
            self._nodes,
            "network",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, *self._input_shape])],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        )
        model = helper.make_model(graph, ir_version=FORMAT_VERSION, opset_imports=opsets)
        model.graph.initializer.extend(self._constants)
        content: bytes = model.SerializeToString()
        return content

    def _add(
        self, operator: str, operands: tuple[Operand, ...], count: int, attributes: dict[str, Any]
    ) -> list[str]:
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        outputs = [f"{operator}_{len(self._nodes)}_{number}" for number in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def _constant(self, value: Operand) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
