"""Finds the lines of memory that a kernel needs for its first product."""

import math

import networkx as nx

from cosmotron.ir.network import Network, Process
from cosmotron.ops.operation import Matmul
from cosmotron.plan.dma import plan_dma


def opening_lines(network: Network, transfer: Process) -> int:
    """Those of a loader's first tile for each PE, or none if only a later product takes it."""
    dma = plan_dma(network, transfer)
    if not dma.loads or not _feeds_a_first_product(network, transfer):
        return 0
    geometry = dma.elements
    tiles = math.prod(loop.maximum + 1 for loop in transfer.nest.loops if loop.role == "pe")
    return min(geometry.first_lines, tiles * geometry.stream.tile.rows * geometry.run_lines)


def _feeds_a_first_product(network: Network, loader: Process) -> bool:
    """In a kernel without products, every loader counts."""
    products = {p.name for p in network.processes if isinstance(p.operation, Matmul)}
    ends = [(c.sender.name, c.receiver.name, c.carried) for c in network.channels]
    at_a_point: nx.DiGraph = nx.DiGraph([(a, b) for a, b, carried in ends if not carried])
    up_to_products: nx.DiGraph = nx.DiGraph([(a, b) for a, b, _ in ends if a not in products])
    later = {name for p in products & set(at_a_point) for name in nx.descendants(at_a_point, p)}
    return not products or bool(nx.descendants(up_to_products, loader.name) & products - later)
