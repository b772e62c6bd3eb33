"""A system's outputs for given inputs: in float64, or bit for bit as the hardware gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.order import EvaluationOrder, evaluation_order, grid_of
from cosmotron.evaluate.traversal import Traversal
from cosmotron.formats.mx import Quantized
from cosmotron.ir.system import Expression, Read, System, Tensor
from cosmotron.ops import meaning
from cosmotron.ops.meaning import Symbols, Tiles
from cosmotron.ops.number_systems import EXACT, WITH_INTEGERS, Arithmetic, for_host
from cosmotron.ops.operation import Source, Store


def reference(system: System, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The outputs in float64, rounded only where they become integers. Unwritten ones are zero."""
    return Values(system, inputs, EXACT).outputs()


def model(
    system: System, inputs: Mapping[str, np.ndarray], order: EvaluationOrder | None = None
) -> dict[str, np.ndarray]:
    """The hardware's outputs, in the types of `packing.to_host`. An input may be `Quantized`.

    A caller that runs one system many times can keep its `order`.
    """
    arithmetic = system.arithmetic
    rounding = WITH_INTEGERS if arithmetic is EXACT else arithmetic
    held = {
        t.name: rounding.convert(_given(system, t, inputs), t.format, t.blocked_axis)
        for t in system.inputs
    }
    outputs = Values(system, held, arithmetic, order).outputs()
    return {t.name: for_host(outputs[t.name], t.format) for t in system.outputs}


def _given(system: System, tensor: Tensor, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    shape = system.shape(tensor.name)
    remedy = f"Give {tensor.name} as an array of shape {list(shape)}."
    if tensor.name not in inputs:
        raise CosmotronError(f"input {tensor.name} is missing", tensor.position, remedy)
    given = inputs[tensor.name]
    values = given if isinstance(given, Quantized) else np.asarray(given)
    if values.shape != shape:
        cause = f"input {tensor.name} has shape {list(values.shape)}"
        raise CosmotronError(cause, tensor.position, remedy)
    return values


class Values(Traversal):
    def __init__(
        self,
        system: System,
        inputs: Mapping[str, np.ndarray],
        arithmetic: Arithmetic,
        order: EvaluationOrder | None = None,
    ) -> None:
        self._inputs = {
            tensor.name: np.asarray(_given(system, tensor, inputs), arithmetic.dtype)
            for tensor in system.inputs
        }
        super().__init__(order or evaluation_order(grid_of(system)), arithmetic.dtype)
        self._arithmetic = arithmetic
        self._params = {name: param.value for name, param in system.params.items()}
        self._pads = {tensor.name: tensor.pad for tensor in system.inputs}
        self._outputs = {
            tensor.name: np.zeros(system.shape(tensor.name), arithmetic.dtype)
            for tensor in system.outputs
        }

    def outputs(self) -> dict[str, np.ndarray]:
        self.run({index: np.arange(count) for index, count in self.grid.batch.items()})
        return dict(self._outputs)

    def apply(self, expression: Expression, operands: Sequence[Tiles], symbols: Symbols) -> Tiles:
        operation, type = expression.operation, expression.type
        assert not isinstance(operation, Read)
        if isinstance(operation, Source):
            return meaning.produce(
                operation, type, symbols, self._params, self._inputs, self._pads, self._arithmetic
            )
        return meaning.compute(operation, operands, type, self._arithmetic)

    def write(self, target: Store, tiles: Tiles, symbols: Symbols) -> None:
        meaning.store(target, tiles, symbols, self._outputs)


def written_elements(system: System, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A mask of the elements that are written in each output. The rest keep their values."""
    return {name: marks != 0 for name, marks in _Marks(system, inputs, EXACT).outputs().items()}


class _Marks(Values):
    def write(self, target: Store, tiles: Tiles, symbols: Symbols) -> None:
        super().write(target, replace(tiles, data=np.ones_like(tiles.data)), symbols)
