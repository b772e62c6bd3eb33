"""Computes the tile that a process of a `Network` gives each time it fires."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cosmotron.ir.network import Network, Process
from cosmotron.ops import meaning
from cosmotron.ops.meaning import Tiles
from cosmotron.ops.number_systems import EXACT, Arithmetic, for_host
from cosmotron.ops.operation import Compute, Forward, Store


class NetworkError(RuntimeError):
    """The network deadlocked, or lost or left a tile. It is a fault of the scheduler."""


class Evaluator:
    """The tensors of one run, and what each firing makes of its operands."""

    def __init__(
        self,
        network: Network,
        inputs: Mapping[str, np.ndarray],
        arithmetic: Arithmetic,
        sizes: Mapping[str, int],
    ) -> None:
        self.network, self.arithmetic = network, arithmetic
        system = network.system
        self.symbols = system.symbol_values(sizes)
        self.params = {name: param.value for name, param in system.params.items()}
        self.pads = {name: tensor.pad for name, tensor in system.tensors.items()}
        self.tensors = {}
        for tensor in system.inputs:
            held = arithmetic.convert(inputs[tensor.name], tensor.format, tensor.blocked_axis)
            self.tensors[tensor.name] = held
        for tensor in system.outputs:
            shape = [self.symbols[size] for size in tensor.shape]
            self.tensors[tensor.name] = np.zeros(shape, arithmetic.dtype)

    def outputs(self) -> dict[str, np.ndarray]:
        outputs = self.network.system.outputs
        if self.arithmetic is EXACT:
            return {t.name: self.tensors[t.name] for t in outputs}
        return {t.name: for_host(self.tensors[t.name], t.format) for t in outputs}

    def fire(
        self, process: Process, operands: list[Tiles], values: Mapping[str, int]
    ) -> Tiles | None:
        operation = process.operation
        if isinstance(operation, Store):
            meaning.store(operation, operands[0], values, self.tensors)
            return None
        if isinstance(operation, Forward):
            return operands[0]
        assert process.output is not None
        tile = process.output.tile
        if isinstance(operation, Compute):
            return meaning.compute(operation, operands, tile, self.arithmetic)
        return meaning.produce(
            operation, tile, values, self.params, self.tensors, self.pads, self.arithmetic
        )
