"""Moves to the drain what only the drain needs.

An epilogue that an equation writes out lies there already. One whose steps are variables would
otherwise be built in every PE, to work once for each output tile.
"""

from collections import defaultdict
from collections.abc import Collection

from cosmotron.ops.operation import Forward, MatrixOperation, Store
from cosmotron.poly.sets import union
from cosmotron.schedule.graph import Operand, Operator


def move_epilogues_to_drain(nodes: list[Operator], indices: Collection[str]) -> list[Operator]:
    """Only an output that leaves one of the indices out has an epilogue."""
    readers: dict[Operator, list[tuple[Operator, Operand]]] = defaultdict(list)
    for node in nodes:
        for operand in node.operands():
            readers[operand.node].append((node, operand))

    def only_feeds_drain(node: Operator) -> bool:
        return all(
            reader.drain and operand.is_local and reader.phase == node.phase and reduces(reader)
            for reader, operand in readers[node]
        )

    def reduces(reader: Operator) -> bool:
        return not isinstance(reader.operation, Store) or reader.operation.reduces(indices)

    pending = [operand.node for node in nodes if node.drain for operand in node.operands()]
    while pending:
        node = pending.pop()
        # A variable's cases meet in its PE.
        stays = node.drain or isinstance(node.operation, MatrixOperation | Forward)
        if stays or not only_feeds_drain(node):
            continue
        node.drain, node.rate = True, max(reader.rate for reader, _ in readers[node])
        node.points = union([operand.source.range() for _, operand in readers[node]])
        for port in node.ports:
            for place, operand in enumerate(port):
                readers[operand.node].remove((node, operand))
                port[place] = Operand(operand.node, operand.source.intersect_domain(node.points))
                readers[operand.node].append((node, port[place]))
                pending.append(operand.node)
    return nodes
