"""Builds pools of multipliers and of lanes. They stand beside a PE's cells, one for each pass."""

from collections import defaultdict
from collections.abc import Sequence

from amaranth import Module
from amaranth.lib import wiring

from cosmotron.ir.network import Borrower, Network, Place, Process, UnitKind
from cosmotron.ops.pairing import DspBits
from cosmotron.plan.lanes import lane_count, lane_operator, lane_pools
from cosmotron.plan.sharing import pooled_plans
from cosmotron.rtl.array.loans import Loans
from cosmotron.rtl.units.lane_pool import LanePool
from cosmotron.rtl.units.pool import MultiplierPool
from cosmotron.rtl.units.widener import Widener
from cosmotron.rtl.verilog.library import shared


def connected_pool(
    m: Module, name: str, users: Sequence[tuple[Process, wiring.PureInterface]], dsp: DspBits | None
) -> MultiplierPool | LanePool:
    """The pool for some products, or for some operators, given with their ports."""
    processes, ports = [process for process, _ in users], [port for _, port in users]
    pool: MultiplierPool | LanePool
    if operator := lane_operator(processes[0]):
        pool = shared(LanePool, operator, tuple(map(lane_count, processes)))
    else:
        plans = pooled_plans(processes)
        pool = shared(MultiplierPool, plans, dsp)
        for number, (product, plan) in enumerate(zip(processes, plans, strict=True)):
            if plan != product.matmul_plan:
                widener = shared(Widener, product.matmul_plan, plan)
                m.submodules[f"{name}_widener{number}"] = widener
                wiring.connect(m, ports[number], widener.product)
                ports[number] = widener.pool
    for port, turn in zip(ports, pool.turns, strict=True):
        wiring.connect(m, port, turn)
    return pool


def own_pools(m: Module, network: Network, loans: Loans) -> dict[str, MultiplierPool | LanePool]:
    """The kernel's pools for these loans, by the names of their instances, to be added to `m`."""
    groups: list[tuple[UnitKind, tuple[Process, ...]]] = [
        *(("multipliers", pool.products) for pool in network.shared_pools),
        *(("lanes", operators) for operators in lane_pools(network)),
    ]
    instances = {}
    for number, (unit, processes) in enumerate(groups):
        own = {Borrower(unit, process.name): process for process in processes}
        users: dict[Place, list[tuple[Process, wiring.PureInterface]]] = defaultdict(list)
        for (borrower, place), port in loans.items():
            if borrower in own and borrower not in network.borrowers:
                users[place].append((own[borrower], port))
        for place, here in users.items():
            name = "_".join([f"pool{number}", *map(str, place)])
            instances[name] = connected_pool(m, name, here, network.dsp)
    return instances
