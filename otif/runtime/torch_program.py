"""Turns an ONNX graph into a list of PyTorch calls for one input shape, with all else worked out beforehand."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from onnx import AttributeProto, ModelProto, NodeProto, helper, numpy_helper
from torch import Tensor

from otif.records.errors import OtifError
from otif.runtime.failures import first_line
from otif.runtime.onnx_graph import inputs_of, take_constants
from otif.runtime.torch_operators import OPERATORS, SHAPED_BY_INPUTS

_OLDEST_OPSET = 13


@dataclass(frozen=True)
class Step:
    operator: str
    function: Callable[..., Any]
    inputs: tuple[Any, ...]
    """A string names a value that follows from the pixels; anything else is a constant."""
    attributes: dict[str, Any]
    outputs: tuple[str, ...]

    def run(self, values: dict[str, Tensor]) -> None:
        arguments = (values[x] if isinstance(x, str) else x for x in self.inputs)
        results = self.function(*arguments, **self.attributes)
        values.update(zip(self.outputs, results if isinstance(results, tuple) else [results], strict=False))


class Program:
    def __init__(self, steps: list[Step], input_name: str, outputs: list[str | Tensor]) -> None:
        """Leaves out the steps that no output needs."""
        self.input_name, self.outputs = input_name, outputs
        self.steps = steps = _needed(steps, self.output_names)
        last_reader = {x: step for step in steps for x in step.inputs if isinstance(x, str)}
        for name in self.output_names:
            last_reader.pop(name, None)
        self._spent = [
            {x for x in step.inputs if isinstance(x, str) and last_reader.get(x) is step} for step in steps
        ]

    @property
    def output_names(self) -> list[str]:
        return [output for output in self.outputs if isinstance(output, str)]

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        values = {self.input_name: pixels}
        for step, spent in zip(self.steps, self._spent, strict=True):
            step.run(values)
            for name in spent:
                del values[name]
        return [values[output] if isinstance(output, str) else output for output in self.outputs]


class TorchModel:
    """A model's weights on a device, shared by its programs."""

    def __init__(self, model: ModelProto, device: torch.device) -> None:
        if any(opset.version < _OLDEST_OPSET for opset in model.opset_import if not opset.domain):
            try:
                model = onnx.version_converter.convert_version(model, _OLDEST_OPSET)
            except RuntimeError:
                raise OtifError(
                    f"The model is too old; export it at opset {_OLDEST_OPSET} or later."
                ) from None
        self._device = device
        self._input_name = model.graph.input[0].name
        self._output_names = [value.name for value in model.graph.output]
        self._nodes, constants = take_constants(model.graph)
        self._weights = self._tensors(constants)
        for name in {node.input[1] for node in self._nodes if node.op_type == "Conv"} & set(constants):
            if constants[name].ndim == 4:
                self._weights[name] = self._weights[name].contiguous(memory_format=torch.channels_last)

    def _tensors(self, arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
        return {name: torch.tensor(array, device=self._device) for name, array in arrays.items()}

    def trace(self, pixels: Tensor) -> Program:
        """Runs the graph once, and keeps the steps that depend on more than the pixels' shape."""
        values = {**self._weights, self._input_name: pixels}
        varying, steps = {self._input_name}, list[Step]()
        last_reader = {name: node for node in self._nodes for name in inputs_of(node)}
        for node in self._nodes:
            self._trace([node], values, varying, steps)
            for name in varying.intersection(inputs_of(node)):
                if last_reader[name] is node:
                    del values[name]  # Together they would fill the GPU.
        outputs = [name if name in varying else values[name] for name in self._output_names]
        return Program(steps, self._input_name, outputs)

    def _trace(
        self, nodes: Iterable[NodeProto], values: dict[str, Tensor], varying: set[str], steps: list[Step]
    ) -> None:
        for node in nodes:
            if node.op_type == "If" and node.input[0] not in varying:
                branch = helper.get_node_attr_value(
                    node, "then_branch" if values[node.input[0]] else "else_branch"
                )
                inner, constants = take_constants(branch)
                values.update(self._tensors(constants))
                for result, name in zip(branch.output, node.output, strict=True):
                    inner.append(helper.make_node("Identity", [result.name], [name]))
                self._trace(inner, values, varying, steps)
                continue
            try:
                step = _step(node, values, varying)
                step.run(values)
            except torch.OutOfMemoryError:
                raise
            except (NotImplementedError, RuntimeError, TypeError, LookupError, ValueError) as error:
                raise OtifError(
                    f"The PyTorch runtime cannot run the model's {node.op_type} operator ({first_line(error)}); "
                    "install otif's extra `gpu` for TensorRT, or use `--device cpu`."
                ) from error
            if node.op_type != "Shape" and not varying.isdisjoint(node.input):
                varying.update(node.output)
                steps.append(step)


def _step(node: NodeProto, values: dict[str, Tensor], varying: set[str]) -> Step:
    if node.domain not in ("", "ai.onnx") or node.op_type not in OPERATORS:
        raise NotImplementedError("it is not among those implemented")
    shaping = {"ConstantOfShape": 0, "Range": 0}.get(
        node.op_type, 1 if node.op_type in SHAPED_BY_INPUTS else None
    )
    if shaping is not None and not varying.isdisjoint(node.input[shaping:]):
        raise NotImplementedError("its shape depends on the pixels")
    inputs: list[Any] = [name if name in varying else values[name] if name else None for name in node.input]
    if node.op_type in SHAPED_BY_INPUTS:
        inputs[1:] = [None if tensor is None else tensor.tolist() for tensor in inputs[1:]]
    attributes = {attribute.name: _python_value(attribute) for attribute in node.attribute}
    if node.op_type == "Split":
        attributes["num_outputs"] = len(node.output)
    return Step(node.op_type, OPERATORS[node.op_type], tuple(inputs), attributes, tuple(node.output))


def _python_value(attribute: AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if attribute.type == AttributeProto.TENSOR:
        return torch.tensor(numpy_helper.to_array(value))
    return value.decode() if isinstance(value, bytes) else value


def _needed(steps: list[Step], outputs: list[str]) -> list[Step]:
    needed, kept = set(outputs), []
    for step in reversed(steps):
        if not needed.isdisjoint(step.outputs):
            needed.update(x for x in step.inputs if isinstance(x, str))
            kept.append(step)
    return kept[::-1]
