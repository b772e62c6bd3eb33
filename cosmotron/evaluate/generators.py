"""The kinds of random tensor that a spec's `test` key can ask for.

Matrix kinds apply to the last two axes.
"""

from collections.abc import Callable

import numpy as np

Shape = tuple[int, ...]
Generator = Callable[[np.random.Generator, Shape], np.ndarray]


def _normal(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return rng.standard_normal(shape)


def _uniform(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return rng.uniform(-1, 1, shape)


def _positive(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return rng.uniform(0.5, 2, shape)


def _scales(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """They take a sum of a few hundred products of 8-bit integers back to 8 bits."""
    return _positive(rng, shape) / 2048


def _integers(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Few enough values that comparisons for equality often hold."""
    return rng.integers(0, 4, shape).astype(np.float64)


def _nonfinite(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """A few infinities and NaNs, so that most results stay finite."""
    values = rng.standard_normal(shape)
    places = rng.choice(values.size, min(3, values.size), replace=False)
    values.flat[places] = rng.permutation([np.inf, -np.inf, np.nan])[: len(places)]
    return values


def _matrix_shape(shape: Shape) -> tuple[Shape, int, int]:
    *leading, rows, cols = (1, 1, *shape)
    return tuple(leading), rows, cols


def _spd(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    leading, rows, cols = _matrix_shape(shape)
    terms = min(rows, cols)
    factor = rng.standard_normal((*leading, max(rows, cols), terms))
    gram = factor[..., :rows, :] @ factor[..., :cols, :].swapaxes(-1, -2) / terms
    # A multiple of 2^-24 hides any last-bit asymmetry of the product.
    return (np.round(gram * 2**24) / 2**24 + np.eye(rows, cols)).reshape(shape)


def _dominant(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Positive and diagonally dominant: the matrix and both its triangles are well conditioned."""
    leading, rows, cols = _matrix_shape(shape)
    values = rng.uniform(0.125, 1, (*leading, rows, cols))
    return np.where(np.eye(rows, cols, dtype=bool), values + 1, values / cols).reshape(shape)


def _lower(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    _, rows, cols = _matrix_shape(shape)
    return np.tril(_dominant(rng, shape).reshape(-1, rows, cols)).reshape(shape)


def _upper(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    _, rows, cols = _matrix_shape(shape)
    return np.triu(_dominant(rng, shape).reshape(-1, rows, cols)).reshape(shape)


GENERATORS: dict[str, Generator] = {
    "normal": _normal,
    "uniform": _uniform,
    "positive": _positive,
    "scales": _scales,
    "integers": _integers,
    "spd": _spd,
    "dominant": _dominant,
    "lower": _lower,
    "upper": _upper,
    "nonfinite": _nonfinite,
}
