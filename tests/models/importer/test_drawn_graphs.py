"""Random graphs, in which views, sharing and fusion meet in ways that no model was written for."""

import math
from itertools import pairwise

import numpy as np
import pytest

from tests.models.importer.graphs import checked, normal, saved


class Drawing:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lines, self.weights = [], {}
        self.shapes = {"x": self.pick([(2, 6, 4, 3), (1, 4, 6, 6), (3, 4, 10), (6, 36)])}

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def weight(self, value):
        self.weights[name := f"w{len(self.weights)}"] = value
        return name

    def whole(self, *values):
        return self.weight(np.array(values, np.int64))

    def node(self, call, shape):
        self.lines.append(f"{(name := f't{len(self.lines)}')} = {call}")
        self.shapes[name] = tuple(map(int, shape))
        return name

    def grow(self):
        x = self.pick(list(self.shapes)[-self.pick([1, 1, 2, 4]) :])
        shape = self.shapes[x]
        moves = [name for name in dir(self) if name.startswith("add_")]
        getattr(self, self.pick(moves))(x, shape, int(self.random.integers(len(shape))))

    def add_activation(self, x, shape, _):
        self.node(f"{self.pick(['Relu', 'Tanh', 'Neg', 'Identity'])}({x})", shape)

    def add_earlier(self, x, shape, _):
        def fits(other):
            return all(n in (1, m) for n, m in zip(other[::-1], shape[::-1], strict=False))

        other = self.pick([n for n, s in self.shapes.items() if len(s) <= len(shape) and fits(s)])
        self.node(f"{self.pick(['Add', 'Mul', 'Max'])}({other}, {x})", shape)

    def add_constant(self, x, shape, axis):
        own = tuple(self.pick([1, n]) for n in shape[axis:])
        self.node(f"{self.pick(['Add', 'Mul'])}({x}, {self.weight(own)})", shape)

    def add_transpose(self, x, shape, _):
        order = self.random.permutation(len(shape)).tolist()
        self.node(f"Transpose<perm={order}>({x})", [shape[axis] for axis in order])

    def add_reshape(self, x, shape, _):
        left, new = math.prod(shape), []
        for _ in range(self.pick([1, 2, 3])):
            new.append(self.pick([n for n in range(1, 13) if left % n == 0]))
            left //= new[-1]
        self.node(f"Reshape({x}, {self.whole(*new, left)})", [*new, left])

    def add_slice(self, x, shape, axis):
        start, step = int(self.random.integers(shape[axis])), self.pick([1, 1, 2, -1])
        bounds = ", ".join(self.whole(n) for n in (start, 999 * step, axis, step))
        self.node(f"Slice({x}, {bounds})", _with(shape, axis, len(range(shape[axis])[start::step])))

    def add_concat(self, x, shape, axis):
        others = [n for n, s in self.shapes.items() if _with(s, axis, 0) == _with(shape, axis, 0)]
        other = self.pick([name for name in others if len(self.shapes[name]) == len(shape)])
        length = shape[axis] + self.shapes[other][axis]
        self.node(f"Concat<axis={axis}>({x}, {other})", _with(shape, axis, length))

    def add_half_turn(self, x, shape, axis):
        if shape[axis] % 2 == 0:
            half, bounds = _with(shape, axis, shape[axis] // 2), (0, shape[axis] // 2, shape[axis])
            low, high = (
                self.node(f"Slice({x}, {', '.join(map(self.whole, (*ends, axis)))})", half)
                for ends in pairwise(bounds)
            )
            high = self.node(f"{self.pick(['Neg', 'Identity'])}({high})", half)
            self.node(f"Concat<axis={axis}>({high}, {low})", shape)

    def add_pad(self, x, shape, axis):
        pads = [0] * 2 * len(shape)
        pads[axis], pads[axis + len(shape)] = 1, 2
        self.node(f"Pad({x}, {self.whole(*pads)})", _with(shape, axis, shape[axis] + 3))

    def add_expand(self, x, shape, _):
        wider = [2 if n == 1 else n for n in shape]
        self.node(f"Expand({x}, {self.whole(*wider)})", wider)

    def add_reduction(self, x, shape, axis):
        axes = sorted({axis, int(self.random.integers(len(shape)))})
        kept = [1 if at in axes else n for at, n in enumerate(shape)]
        total = self.node(f"{self.pick(['ReduceMean', 'ReduceMax'])}<axes={axes}>({x})", kept)
        if self.pick([True, True, False]):
            self.node(f"Add({x}, {total})", shape)

    def add_softmax(self, x, shape, axis):
        self.node(f"Softmax<axis={axis}>({x})", shape)

    def add_linear(self, x, shape, _):
        columns = self.pick([1, 4, shape[-1]])
        self.node(f"MatMul({x}, {self.weight((shape[-1], columns))})", (*shape[:-1], columns))

    def add_attention(self, x, shape, _):
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        keys = self.node(f"Transpose<perm={order}>({x})", [shape[axis] for axis in order])
        scores = self.node(f"MatMul({x}, {keys})", (*shape[:-1], shape[-2]))
        self.pick([self.add_constant, self.add_activation])(scores, self.shapes[scores], 0)
        weights = self.node(f"Softmax({list(self.shapes)[-1]})", self.shapes[scores])
        self.node(f"MatMul({weights}, {x})", shape)

    def add_window(self, x, shape, _):
        if (rank := len(shape) - 2) in (1, 2):
            taps, stride = self.pick([1, 3]), self.pick([1, 2])
            sweep = f"strides={[stride] * rank}, pads={[taps // 2] * 2 * rank}"
            places = [-(-n // stride) for n in shape[2:]]
            group = self.pick([n for n in (1, 2, shape[1]) if shape[1] % n == 0])
            w = self.weight((shape[1], shape[1] // group, *[taps] * rank))
            pool = (
                f"{self.pick(['Max', 'Average'])}Pool<{sweep}, kernel_shape={[taps] * rank}>({x})"
            )
            conv = f"Conv<{sweep}, group={group}>({x}, {w})"
            self.node(self.pick([conv, conv, pool]), (*shape[:2], *places))


def _with(shape, axis, length):
    return (*shape[:axis], length, *shape[axis + 1 :])


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.long) for n in range(6, 300))]
)
def test_a_drawn_graph_agrees_with_onnx_runtime(tmp_path, seed):
    drawing = Drawing(seed)
    while len(drawing.lines) < 12 and max(map(math.prod, drawing.shapes.values())) < 3000:
        drawing.grow()
    names = list(drawing.shapes)[1:]
    outputs = ", ".join(f"float[] {name}" for name in sorted({names[-1], drawing.pick(names)}))
    shape = drawing.shapes["x"]
    path = saved(tmp_path, "\n".join(drawing.lines), f"float{[*shape]} x", drawing.weights, outputs)
    checked(path, {"x": normal(*shape)}, error=1e-4)
