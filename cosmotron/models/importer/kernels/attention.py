"""Attention with an online softmax, so that no score reaches memory."""

import math
from dataclasses import dataclass
from functools import partial

from cosmotron.formats.format import Format
from cosmotron.models.importer.kernels.form import (
    RESULT,
    Declared,
    Form,
    Run,
    Symbols,
    loop_along,
    named_loops,
)
from cosmotron.models.importer.layouts import common_loops, merged
from cosmotron.models.importer.terms import Stored


@dataclass(frozen=True)
class AttentionForm(Form):
    head_sizes: tuple[int, int]
    """Of keys and of values. A build fixes both."""
    mask: Format | None
    """That of a tensor which is added to the scores."""

    stem = "attention"

    def tensors(self) -> dict[str, Declared]:
        axes = {"Q": ("M", "D"), "K": ("T", "D"), "V": ("T", "Dv"), RESULT: ("M", "Dv")}
        tensors = {name: Declared(("A", "B", *own), self.format) for name, own in axes.items()}
        return tensors | ({"mask": Declared(("A", "B", "M", "T"), self.mask)} if self.mask else {})

    def params(self) -> dict[str, float]:
        return {"scale": 0.5}

    def indices(self) -> dict[str, str]:
        return {"a": "A", "b": "B", "i": "M", "j": "T"}

    def write_equations(self, symbols: Symbols) -> None:
        k, tensors = symbols.kernel, symbols.tensors
        a, b, i, j = symbols.indices.values()
        s, m, p, total, o = k.variables("s", "m", "p", "total", "o")
        here, first, before, last = ((a, b, i, at) for at in (j, 0, j - 1, k.last))
        scores = tensors["Q"][a, b, i, :] @ tensors["K"][a, b, j, :].T * symbols.params["scale"]
        s[here] = scores + tensors["mask"][here] * k.log2e if self.mask else scores
        m[first] = k.ceil(k.rowmax(s[first]))
        m[here] = k.max(m[before], k.ceil(k.rowmax(s[here])))
        shift, divisor = m[here], total[last]
        if self.mask:  # A query may have seen no key yet, or may see none at all.
            (z,) = k.variables("z")
            z[here] = k.where(shift == -k.inf, 0, shift)
            shift, divisor = z[here], k.where(divisor == 0, 1, divisor)
        p[here] = k.narrow(k.exp2(s[here] - shift))
        total[first] = k.rowsum(p[first])
        total[here] = k.ldexp(total[before], m[before] - shift) + k.rowsum(p[here])
        o[first] = p[first] @ tensors["V"][a, b, 0, :]
        o[here] = k.ldexp(o[before], m[before] - shift) + p[here] @ tensors["V"][a, b, j, :]
        tensors[RESULT][a, b, i, :] = o[last] * (1 / divisor)


def attention_run(operands: dict[str, Stored], scale: float) -> Run | None:
    """For `Q`, `K`, `V`, the result and perhaps `mask`. None if their factors do not nest."""
    batch = operands[RESULT].shape[:-2]
    operands = {n: s.seen_as(s.layout.broadcast(batch + s.shape[-2:])) for n, s in operands.items()}
    layouts = [operand.layout for operand in operands.values()]
    q, keys, values = (operands[name] for name in "QKV")
    if (outer := common_loops(layouts, range(q.rank - 2))) is None:
        return None
    loop = partial(loop_along, operands)
    queries, outer = loop(q.shape[-2], Q=-2, mask=-2, Y=-2), merged(outer)
    # The heads that share keys take the place of a single query, and so read those keys once.
    sharing = [each for each in outer if each.strides[1:3] == (0, 0)]
    if queries.size == 1 and sharing:
        outer.remove(queries := sharing[-1])
    loops, repeats = named_loops(outer, "AB")
    loops |= {"M": queries, "T": loop(keys.shape[-2], K=-2, V=-2)}
    loops |= {"D": loop(q.shape[-1]), "Dv": loop(values.shape[-1])}
    mask = operands["mask"].format if "mask" in operands else None
    form = AttentionForm(q.format, (q.shape[-1], values.shape[-1]), mask)
    macs = math.prod(q.shape[:-1]) * keys.shape[-2] * sum(form.head_sizes)
    return Run(form, operands, loops, repeats, {"scale": scale * math.log2(math.e)}, macs)
