"""Two small networks, and a mapping that suits all their kernels, so that tests need no search."""

import numpy as np

from tests.models.importer.graphs import normal, saved

MAPPING = ["mapping={space: [i], array: [1], tile: {M: 2}, bus: 64}"]
WORDS, WIDTH = 11, 4


def encoder(folder, seed=0, scale=1.0):
    body = """
        x = Gather(table, ids)
        a = MatMul(x, first)
        h = Relu(a)
        b = MatMul(h, second)
        c = MatMul(b, third)
        y = Add(c, x)
    """
    shapes = {"table": (WORDS, WIDTH), "first": (WIDTH, 6), "second": (6, 5), "third": (5, WIDTH)}
    weights = {n: normal(*s, seed=seed + at) * scale for at, (n, s) in enumerate(shapes.items())}
    return saved(folder, body, "int64[1, n] ids", weights)


def convolution(folder):
    """Its input lies in memory with its channels last."""
    return saved(folder, "y = Conv(x, w)", "float[1, 2, 3, 4] x", {"w": (1, 2, 2, 2)})


def tokens(count):
    return {"ids": np.arange(3, 3 + 2 * count, 2)[None] % WORDS}


def decoder(folder):
    """Its cache holds values, and `mask` weighs them."""
    body = """
        v = MatMul(x, project)
        present = Concat<axis = 1>(past, v)
        weights = Cast<to = 1>(mask)
        y = MatMul(weights, present)
    """
    inputs = f"float[1, n, {WIDTH}] x, int64[1, n, t] mask, float[1, p, {WIDTH}] past"
    outputs = f"float[1, n, {WIDTH}] y, float[1, t, {WIDTH}] present"
    return saved(folder, body, inputs, {"project": (WIDTH, WIDTH)}, outputs)


def step(count, past):
    """The inputs for `count` more positions, but for the cache."""
    mask = np.tril(np.ones((1, count, past + count), np.int64), past)
    return {"x": normal(1, count, WIDTH, seed=past), "mask": mask}


def prompt():
    return step(3, 0) | {"past": np.zeros((1, 0, WIDTH), np.float32)}
