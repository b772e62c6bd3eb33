"""The function in which a PE's products take turns on one pool of multipliers."""

from collections.abc import Sequence
from itertools import accumulate

from cosmotron.hls.functions import Function, Region, block
from cosmotron.hls.links import Links
from cosmotron.hls.operators import loop_settings, products_class, results_wire
from cosmotron.hls.wiring import Copy
from cosmotron.ir.network import Place, Pool


def add_pool(region: Region, pool: Pool, classes: Sequence[list[Copy]]) -> None:
    """Adds a function for each class of PE, with the products that it has."""
    names = [product.name for product in pool.products]
    found: dict[Place, list[Copy]] = {}
    for copies in classes:
        for copy in copies if copies[0].process.name in names else ():
            found.setdefault(copy.place, []).append(copy)
    alike: dict[object, list[list[Copy]]] = {}
    for copies in found.values():
        incoming = tuple((copy.process.name, copy.shape[0]) for copy in copies)
        alike.setdefault(incoming, []).append(copies)
    for pes in alike.values():
        _add_function(region, pool, [list(copies) for copies in zip(*pes, strict=True)])


def _add_function(region: Region, pool: Pool, products: list[list[Copy]]) -> None:
    processes = [copies[0].process for copies in products]
    plans, dots = [process.matmul_plan for process in processes], pool.dots
    role = f"The multipliers on which {', '.join(p.name for p in processes)} take turns."
    places = [copy.place for copy in products[0]]
    function = Function(region, processes[0], places, "pool", role=role, others=processes[1:])
    spell, depth = region.spelling.stream, region.pooled[processes[0].name]
    units = [region.spelling.name("loops", process.name) for process in processes]
    results = [function.writes(results_wire(region, process, places)) for process in processes]
    ready = (
        f"{unit}.can_work() && has_room<{depth}>({out})"
        for unit, out in zip(units, results, strict=True)
    )
    function.in_loop(f"const int turn = turns.next({{{', '.join(ready)}}});")

    *firsts, partials = accumulate((plan.partials for plan in plans), initial=0)
    fetches, sends = [], []
    for turn, (process, plan, unit) in enumerate(zip(processes, plans, units, strict=True)):
        operands = Links(function.acting_for(process), products[turn]).operands()
        types = ", ".join(map(spell, (*plan.inputs, plan.output)))
        function.statements += [f"MatmulLoops<{types},", f"    {loop_settings(plan)}> {unit};"]
        for side, operand in zip("ab", operands, strict=True):
            operand.fill(f"{unit}.{side}", region.spelling.name("beat", process.name, side))
        fetches.append(f"if (turn == {turn}) step = {unit}.next<Step>({firsts[turn]});")
        result = f"result_of<{spell(plan.output)}>(step, totals)"
        sends.append(f"if (turn == {turn} && step.finishes) {results[turn]}.write({result});")

    words = ", ".join(f"{spell(tiles)}::Word" for tiles in plans[0].inputs)
    shape = f"/*GROUP=*/{dots.group}, /*LANES=*/{dots.lanes}"
    adder_loop = min((plan.adder_loop for plan in plans if plan.partials), default=1)
    function.statements += [
        f"using Step = DotStep<{words}, {shape}>;",
        f"Dots<{products_class(dots.factors)}, {shape}, /*PARTIALS=*/{partials}, "
        f"/*ADDER_LOOP=*/{adder_loop}> dots;",
        f"Turns<{len(units)}> turns;",
    ]
    work = ["Step step = {};", *fetches, "const auto totals = dots.work(step);", *sends]
    function.in_loop(*block("if (turn >= 0)", work))
    function.loop(depth, " || ".join(f"{unit}.can_work()" for unit in units), has_place=False)
