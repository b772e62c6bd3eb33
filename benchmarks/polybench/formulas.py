"""What each kernel of PolyBench computes, in plain numpy.

A function takes a spec's inputs and parameters by name, and `T` if the spec has that size and no
tensor shows it. It returns the outputs in the spec's order, and leaves its arguments as they are.
"""

import numpy as np

Array = np.ndarray
Outputs = tuple[Array, ...]


def gemm(A: Array, B: Array, C: Array, alpha: float, beta: float) -> Outputs:
    return (alpha * A @ B + beta * C,)


def gemver(
    A: Array,
    u1: Array,
    v1: Array,
    u2: Array,
    v2: Array,
    w: Array,
    x: Array,
    y: Array,
    z: Array,
    alpha: float,
    beta: float,
) -> Outputs:
    A = A + np.outer(u1, v1) + np.outer(u2, v2)
    x = x + beta * A.T @ y + z
    return A, x, w + alpha * A @ x


def gesummv(A: Array, B: Array, x: Array, alpha: float, beta: float) -> Outputs:
    return (alpha * A @ x + beta * B @ x,)


def symm(A: Array, B: Array, C: Array, alpha: float, beta: float) -> Outputs:
    return (alpha * (np.tril(A) + np.tril(A, -1).T) @ B + beta * C,)


def syr2k(A: Array, B: Array, C: Array, alpha: float, beta: float) -> Outputs:
    return (np.tril(alpha * (A @ B.T + B @ A.T) + beta * C) + np.triu(C, 1),)


def syrk(A: Array, C: Array, alpha: float, beta: float) -> Outputs:
    return (np.tril(alpha * A @ A.T + beta * C) + np.triu(C, 1),)


def trmm(A: Array, B: Array, alpha: float) -> Outputs:
    return (alpha * (B + np.tril(A, -1).T @ B),)


def two_mm(A: Array, B: Array, C: Array, D: Array, alpha: float, beta: float) -> Outputs:
    return (alpha * A @ B @ C + beta * D,)


def three_mm(A: Array, B: Array, C: Array, D: Array) -> Outputs:
    return ((A @ B) @ (C @ D),)


def atax(A: Array, x: Array) -> Outputs:
    return (A.T @ (A @ x),)


def bicg(A: Array, p: Array, r: Array) -> Outputs:
    return A @ p, A.T @ r


def doitgen(A: Array, C4: Array) -> Outputs:
    return (A @ C4,)


def mvt(A: Array, x1: Array, x2: Array, y1: Array, y2: Array) -> Outputs:
    return x1 + A @ y1, x2 + A.T @ y2


def cholesky(A: Array) -> Outputs:
    return (np.linalg.cholesky(A),)


def durbin(r: Array) -> Outputs:
    lags = np.abs(np.subtract.outer(np.arange(len(r)), np.arange(len(r))))
    return (np.linalg.solve(np.append(1, r)[lags], -r),)


def gramschmidt(A: Array) -> Outputs:
    Q, R = np.linalg.qr(A)
    signs = np.sign(np.diag(R))
    return Q * signs, R * signs[:, None]


def lu(A: Array) -> Outputs:
    A = A.copy()
    for k in range(len(A)):
        A[k + 1 :, k] /= A[k, k]
        A[k + 1 :, k + 1 :] -= np.outer(A[k + 1 :, k], A[k, k + 1 :])
    return (A,)


def ludcmp(A: Array, b: Array) -> Outputs:
    return (np.linalg.solve(A, b),)


def trisolv(L: Array, b: Array) -> Outputs:
    return (np.linalg.solve(np.tril(L), b),)


def correlation(data: Array) -> Outputs:
    deviation = data.std(axis=0)
    scaled = (data - data.mean(axis=0)) / np.where(deviation <= 0.1, 1, deviation)
    corr = scaled.T @ scaled / len(data)
    np.fill_diagonal(corr, 1)
    return (corr,)


def covariance(data: Array) -> Outputs:
    return (np.cov(data, rowvar=False),)


def deriche(image: Array, alpha: float) -> Outputs:
    decay = np.exp(-alpha)
    gain = (1 - decay) ** 2 / (1 + 2 * alpha * decay - np.exp(2 * alpha))
    causal = gain * np.array([1, decay * (alpha - 1), 0])
    anticausal = gain * np.array([0, decay * (alpha + 1), -(decay**2)])

    def recursion(x: Array, taps: Array) -> Array:
        x = np.pad(x, ((2, 0), (0, 0)))
        y = np.zeros_like(x)
        for n in range(2, len(x)):
            y[n] = taps @ x[[n, n - 1, n - 2]] + 2**-alpha * y[n - 1] - decay**2 * y[n - 2]
        return y[2:]

    def along_columns(x: Array) -> Array:
        return recursion(x, causal) + recursion(x[::-1], anticausal)[::-1]

    return (along_columns(along_columns(image.T).T),)


def floyd_warshall(length: Array) -> Outputs:
    for k in range(len(length)):
        length = np.minimum(length, length[:, [k]] + length[[k]])
    return (length,)


def nussinov(seq: Array) -> Outputs:
    table = np.zeros((len(seq), len(seq)))
    for span in range(2, len(seq)):
        for i, j in enumerate(range(span, len(seq))):
            split = np.max(table[i, i:j] + table[i + 1 : j + 1, j])
            table[i, j] = max(split, table[i + 1, j - 1] + (seq[i] + seq[j] == 3))
    return (table,)


def adi(U: Array, T: int) -> Outputs:
    n = len(U)
    second_difference = np.eye(n, k=-1) - 2 * np.eye(n) + np.eye(n, k=1)
    second_difference[[0, -1]] = 0

    def half_step(u: Array, implicit: float, explicit: float) -> Array:
        """Implicit along the columns, whose ends are 1, and explicit along the rows."""
        right = u + explicit * u @ second_difference.T
        right[[0, -1]] = 1
        return np.linalg.solve(np.eye(n) - implicit * second_difference, right)

    U, rate = U.copy(), n * n / T
    for _ in range(T):
        V = half_step(U, rate, rate / 2)
        U[1:-1] = half_step(V.T, rate / 2, rate).T[1:-1]
    return (U,)


def fdtd_2d(Ex: Array, Ey: Array, Hz: Array, source: Array) -> Outputs:
    Ex, Ey, Hz = Ex.copy(), Ey.copy(), Hz.copy()
    for value in source:
        Ey[0] = value
        Ey[1:] -= 0.5 * np.diff(Hz, axis=0)
        Ex[:, 1:] -= 0.5 * np.diff(Hz, axis=1)
        Hz[:-1, :-1] -= 0.7 * (np.diff(Ex, axis=1)[:-1] + np.diff(Ey, axis=0)[:, :-1])
    return Ex, Ey, Hz


def _there_and_back(A: Array, B: Array, T: int, centre: float, neighbour: float) -> Outputs:
    """Sweeps a stencil with these weights over the inside of A into B, and of B into A, T times."""
    A, B = A.copy(), B.copy()
    inside = (slice(1, -1),) * A.ndim
    for source, target in [(A, B), (B, A)] * T:
        around = sum(np.roll(source, step, axis) for axis in range(A.ndim) for step in (-1, 1))
        target[inside] = (centre * source + neighbour * around)[inside]
    return (A,)


def heat_3d(A: Array, B: Array, T: int) -> Outputs:
    return _there_and_back(A, B, T, 1 - 6 * 0.125, 0.125)


def jacobi_1d(A: Array, B: Array, T: int) -> Outputs:
    return _there_and_back(A, B, T, 0.33333, 0.33333)


def jacobi_2d(A: Array, B: Array, T: int) -> Outputs:
    return _there_and_back(A, B, T, 0.2, 0.2)


def seidel_2d(A: Array, T: int) -> Outputs:
    A = A.copy()
    for _, i, j in np.ndindex(T, len(A) - 2, len(A) - 2):
        A[i + 1, j + 1] = A[i : i + 3, j : j + 3].mean()
    return (A,)
