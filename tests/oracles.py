"""What each bundled design computes, in plain float64 numpy that knows nothing of tiles."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def gemm(A, B):
    return {"C": A @ B}


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def gemm_gelu(A, B, bias):
    return {"C": gelu(A @ B + bias)}


def gemm_requant(A, B, bias, scale, zero_point):
    return {"C": np.rint((A @ B + bias) * scale + zero_point).clip(-128, 127)}


def gemm_int4(A, W, scale):
    return {"C": A @ (W * scale[np.arange(len(W)) // 128])}


def attention(Q, K, V, visible=True):
    scores = np.where(visible, Q @ K.swapaxes(-1, -2) / np.sqrt(Q.shape[-1]), -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return {"O": weights / weights.sum(axis=-1, keepdims=True) @ V}


def attention_with_log_sum_exp(Q, K, V):
    scores = Q @ K.swapaxes(-1, -2) / np.sqrt(Q.shape[-1])
    return attention(Q, K, V) | {"L": np.logaddexp.reduce(scores, axis=-1)}


def window_attention(Q, K, V, W=np.inf):
    distance = np.subtract.outer(np.arange(Q.shape[1]), np.arange(K.shape[1]))
    return attention(Q, K, V, (distance >= 0) & (distance < W))


def chunk_attention(Q, K, V):
    """The last query sees every key. One that sees none gives zeros."""
    blind = max(Q.shape[1] - K.shape[1], 0)
    visible = np.tri(Q.shape[1] - blind, K.shape[1], K.shape[1] - Q.shape[1] + blind, dtype=bool)
    return {"O": np.pad(attention(Q[:, blind:], K, V, visible)["O"], ((0, 0), (blind, 0), (0, 0)))}


def attention_backward(Q, K, V, O, L, dO):  # noqa: E741
    scale = 1 / np.sqrt(Q.shape[-1])
    weights = np.exp(Q @ K.swapaxes(1, 2) * scale - L[..., None])
    d_scores = weights * (dO @ V.swapaxes(1, 2) - (dO * O).sum(axis=2, keepdims=True)) * scale
    return {
        "dQ": d_scores @ K,
        "dK": d_scores.swapaxes(1, 2) @ Q,
        "dV": weights.swapaxes(1, 2) @ dO,
    }


def grouped_attention(Q, K, V):
    group = len(Q) // len(K)
    return attention(Q, K.repeat(group, axis=0), V.repeat(group, axis=0))


def trsm(L, B):
    return {"X": np.linalg.solve(np.tril(L), B)}


def back_substitution(U, B):
    return {"X": np.linalg.solve(np.triu(U), B)}


def cholesky(A):
    return {"L": np.linalg.cholesky(np.tril(A) + np.tril(A, -1).T)}


def fir(X, W):
    return {"Y": np.correlate(X, W, mode="valid")}


def conv2d(X, F):
    return {"Y": np.einsum("yxrs,rs->yx", sliding_window_view(X, F.shape), F)}


def windows(X, rows, cols, stride=1, pad=1, dilation=1, outside=0):
    """[P, Q, channels, rows, cols] of an image whose channels come last."""
    padded = np.pad(X, [(pad, pad), (pad, pad), (0, 0)], constant_values=outside)
    reach = [dilation * (length - 1) + 1 for length in (rows, cols)]
    return sliding_window_view(padded, reach, (0, 1))[::stride, ::stride, :, ::dilation, ::dilation]


def conv_layer(X, F, bias):
    return {"Y": np.einsum("pqcrs,rsck->pqk", windows(X, *F.shape[:2]), F) + bias}


def depthwise(X, F):
    return {"Y": np.einsum("pqcrs,rsc->pqc", windows(X, *F.shape[:2]), F)}


def max_pool(X):
    return {"Y": windows(X, 3, 3, stride=2, outside=-np.inf).max(axis=(3, 4))}


def mttkrp(X, B, C):
    return {"Y": np.einsum("ijk,jr,kr->ir", X, B, C)}


def smith_waterman(A, B, match, mismatch, gap):
    H = np.zeros((len(A) + 1, len(B) + 1))
    for i, a in enumerate(A):
        for j, b in enumerate(B):
            aligned = H[i, j] + (match if a == b else mismatch)
            H[i + 1, j + 1] = max(0, aligned, H[i, j + 1] - gap, H[i + 1, j] - gap)
    return {"H": H[1:, 1:], "Best": np.array([H.max()])}


def grouped_gemm(X, W, rows):
    groups = np.repeat(np.arange(len(rows)), rows.astype(int))
    Y = np.zeros((len(X), W.shape[-1]))
    Y[: len(groups)] = np.einsum("mk,mkn->mn", X[: len(groups)], W[groups])
    return {"Y": Y}


def paged_decode(Q, K, V, pages, lengths):
    out, group, page = np.zeros(Q.shape), Q.shape[1] // K.shape[1], K.shape[2]
    for b, length in enumerate(lengths.astype(int)):
        own = pages[b, : -(-length // page)].astype(int)
        for h in range(Q.shape[1]) if length else ():
            keys, values = (np.concatenate(cache[own, h // group])[:length] for cache in (K, V))
            scores = keys @ Q[b, h] / np.sqrt(Q.shape[-1])
            weights = np.exp(scores - scores.max())
            out[b, h] = weights @ values / weights.sum()
    return {"O": out}


def _oracle(formula):
    def outputs(inputs, params=None):
        tensors = {name: np.asarray(tensor, np.float64) for name, tensor in inputs.items()}
        return formula(**tensors, **(params or {}))

    return outputs


# Each takes the inputs by name and the parameters' values by name, and gives the outputs.
ORACLES = {
    "back_substitution": _oracle(back_substitution),
    "batched_gemm": _oracle(gemm),
    "cannon": _oracle(gemm),
    "cholesky": _oracle(cholesky),
    "conv2d": _oracle(conv2d),
    "conv_layer": _oracle(conv_layer),
    "depthwise": _oracle(depthwise),
    "fir": _oracle(fir),
    "flashattn": _oracle(attention),
    "flashattn_backward": _oracle(attention_backward),
    "flashattn_causal": _oracle(window_attention),
    "flashattn_chunk": _oracle(chunk_attention),
    "flashattn_cross": _oracle(attention),
    "flashattn_lse": _oracle(attention_with_log_sum_exp),
    "flashattn_window": _oracle(window_attention),
    "gemm": _oracle(gemm),
    "gemm_gelu": _oracle(gemm_gelu),
    "gemm_int4": _oracle(gemm_int4),
    "gemm_requant": _oracle(gemm_requant),
    "gqa": _oracle(grouped_attention),
    "grouped_gemm": _oracle(grouped_gemm),
    "max_pool": _oracle(max_pool),
    "mttkrp": _oracle(mttkrp),
    "paged_decode": _oracle(paged_decode),
    "pumma": _oracle(gemm),
    "smith_waterman": _oracle(smith_waterman),
    "summa": _oracle(gemm),
    "trsm": _oracle(trsm),
}
