"""Chooses the products and the memories that ask Vivado for a DSP or for UltraRAM."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from cosmotron.rtl.verilog.netlist import Netlist
from cosmotron.rtl.verilog.words import Kind, Word, value_of

_FEWEST_PRODUCT_BITS = 9
"""As in Yosys, so that `synth` counts the DSPs that Vivado is asked for."""

_ULTRA_RAM_WORDS, _ULTRA_RAM_BITS, _ULTRA_RAM_BYTE_BITS = 4096, 72, 64
_LEAST_FILL = 0.25
"""An UltraRAM that is this full stands in for two block RAMs of 36 Kbit."""


class Available(NamedTuple):
    """How many of each primitive a design may ask for."""

    dsps: int = 0
    ultra_rams: int = 0


@dataclass(frozen=True)
class Requests:
    """What one module asks for."""

    dsps: frozenset[Word] = frozenset()
    ultra_rams: frozenset[str] = frozenset()
    """The labels of memories."""


def choose_requests(
    top: str, modules: Mapping[str, Netlist], names: Mapping[str, str], available: Available
) -> dict[str, Requests]:
    """The requests of each of `modules`, by name. `names` has the name of what each places.

    A design that asks for more than there is may not fit. So products ask only if there is a DSP
    for each, and memories take the UltraRAMs that are left, the best filled first.
    """

    @cache
    def within(name: str) -> Counter[str]:
        placed = (within(names[instance.module]) for instance in modules[name].instances.values())
        return sum(placed, Counter([name]))

    copies = within(top)
    products = {name: frozenset(filter(_suits_a_dsp, m.words)) for name, m in modules.items()}
    if sum(copies[name] * len(words) for name, words in products.items()) > available.dsps:
        products = dict.fromkeys(modules, frozenset())

    found = [(*entry, name) for name in modules for entry in _ultra_ram_candidates(modules[name])]
    chosen: dict[str, set[str]] = {name: set() for name in modules}
    left = available.ultra_rams
    for _, blocks, label, name in sorted(found, reverse=True):
        if blocks * copies[name] <= left:
            left -= blocks * copies[name]
            chosen[name].add(label)
    return {name: Requests(products[name], frozenset(chosen[name])) for name in modules}


def _suits_a_dsp(word: Word) -> bool:
    is_product = word.kind is Kind.OPERATOR and word.label == "*"
    if not is_product or word.needed < _FEWEST_PRODUCT_BITS:
        return False
    return all(value_of(operand) is None for operand in word.operands())


def _ultra_ram_candidates(netlist: Netlist) -> Iterator[tuple[float, int, str]]:
    """The fill, the UltraRAMs and the label of each memory that they can hold and that is large.

    An UltraRAM starts at zero, is read on a clock, and writes whole words or bytes.
    """
    for label, memory in netlist.memories.items():
        ports = [word for word in netlist.words if word.label == label]
        writes = [word for word in ports if word.kind is Kind.WRITE]
        reads = [word for word in ports if word.kind in (Kind.READ, Kind.CLOCKED_READ)]
        if any(memory.init) or [read.kind for read in reads] != [Kind.CLOCKED_READ]:
            continue
        addresses = {write.inputs[2] for write in writes}
        widths = {len(write.inputs[3]) for write in writes}
        whole = widths == {memory.width} and len(writes) == 1
        in_bytes = len(widths) == 1 and min(widths) % 8 == 0
        if len(addresses) != 1 or not (whole or in_bytes):
            continue
        depth, bits = len(memory.init), _ULTRA_RAM_BITS if whole else _ULTRA_RAM_BYTE_BITS
        blocks = -(-depth // _ULTRA_RAM_WORDS) * -(-memory.width // bits)
        fill = depth * memory.width / (blocks * _ULTRA_RAM_WORDS * _ULTRA_RAM_BYTE_BITS)
        if fill >= _LEAST_FILL:
            yield fill, blocks, label
