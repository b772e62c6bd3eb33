"""The simulator, the estimate and the tuner. Name parts as arguments to run only those.

`accuracy` draws other cases where COSMOTRON_SEED is set. `speed` needs SCALESIM_PYTHON to name
the Python of an environment with `scalesim==3.0.0` and `numpy<2.3`.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cosmotron
from benchmarks import common
from benchmarks.cases import draw, measure
from benchmarks.common import Figure
from cosmotron.chiplets import simulate
from cosmotron.ir.network import Network
from cosmotron.performance.estimation import estimate
from cosmotron.plan.machine import Machine
from cosmotron.schedule import build_network
from cosmotron.tuning.workload import read_workload

PUBLISHED_SEED = 20261225
_SCALESIM_SECONDS = 30
_SCALESIM_CONFIG = """
[general]
run_name = layers
[architecture_presets]
ArrayHeight = 16
ArrayWidth = 16
IfmapSramSzkB = 64
FilterSramSzkB = 64
OfmapSramSzkB = 64
IfmapOffset = 0
FilterOffset = 10000000
OfmapOffset = 20000000
Dataflow = os
ReadRequestBuffer = 32
WriteRequestBuffer = 32
[layout]
IfmapCustomLayout = False
IfmapSRAMBankBandwidth = 10
IfmapSRAMBankNum = 10
IfmapSRAMBankPort = 2
FilterCustomLayout = False
FilterSRAMBankBandwidth = 10
FilterSRAMBankNum = 10
FilterSRAMBankPort = 2
[sparsity]
SparsitySupport = false
[run_presets]
InterfaceBandwidth = CALC
UseRamulatorTrace = False
"""

ATTENTION = (
    "mapping={style: null, space: [i], array: [4], tile: {Sq: 64, Skv: 128}, multipliers: 2048, "
    "block: {i: 2}, bus: 1024}"
)
WIDE_MEMORY = Machine(memory_bandwidth=1024, memory_requests=512)
TRSM = (
    "mapping={space: [i], array: [6], tile: {N: 4, R: 4}, multipliers: 4, block: {r: 4}}",
    "sizes={N: 96, R: 96}",
)


def _network(spec: str, *overrides: str) -> Network:
    return build_network(cosmotron.load(spec, overrides=overrides))


def accuracy() -> Iterator[Figure]:
    seed = int(os.environ.get("COSMOTRON_SEED", PUBLISHED_SEED))
    simulated, estimated, same_bytes = [], [], 0
    for build in draw(seed):
        yield Figure(build.system.name, str(build.keys))
        for case in measure(build):
            run = simulate(case.network, sizes=case.sizes)
            same_bytes += run.memory_bytes == case.memory_bytes
            simulated.append(run.cycles / case.cycles - 1)
            estimated.append(estimate(case.network, case.sizes).cycles / case.cycles - 1)
            errors = f"simulator {simulated[-1]:+.1%}, estimate {estimated[-1]:+.1%}"
            yield Figure(case.label, f"{case.cycles:,} cycles in RTL; {errors}")
    yield common.spread(f"Simulator against RTL, seed {seed}", simulated, 0.03)
    yield common.spread(f"Estimate against RTL, seed {seed}", estimated, 0.10)
    yield Figure("Simulator's bytes read and written", f"those of RTL in {same_bytes} cases")


def speed() -> Iterator[Figure]:
    """In CPU time. SCALE-Sim is stopped early, so its time and the ratio are lower bounds."""
    workload, python = common.data_file("workloads/vit_s.csv"), os.environ.get("SCALESIM_PYTHON")
    if not workload or not python:
        print("Skipping the race with SCALE-Sim: see this module's docstring.", file=sys.stderr)
        return
    start = time.process_time()
    network = _network("gemm")
    scheduled = time.process_time()
    for layer in read_workload(workload, network.system):
        estimate(network, layer.sizes)
    ours, scheduling = time.process_time() - scheduled, scheduled - start
    theirs, finished = _scalesim(python, workload)
    text = f"{ours:.2f} s, after {scheduling:.2f} s to schedule; SCALE-Sim "
    text += f"{'took' if finished else 'had not finished after'} {theirs:.0f} s: "
    text += f"{'' if finished else 'over '}{theirs / ours:.0f} times"
    yield Figure("Estimate for vit_s.csv", text, ">= 100 times", theirs >= 100 * ours)


def _scalesim(python: str, workload: Path) -> tuple[float, bool]:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (_SCALESIM_SECONDS, _SCALESIM_SECONDS))

    before = os.times()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scale.cfg").write_text(_SCALESIM_CONFIG)
        Path(folder, "layout.csv").write_text("Layer,\n")
        files = ["-c", "scale.cfg", "-t", str(workload), "-l", "layout.csv", "-p", "results"]
        command = [python, "-m", "scalesim.scale", *files, "-i", "gemm", "-s", "N"]
        done = subprocess.run(command, cwd=folder, preexec_fn=limit, capture_output=True, text=True)
    if done.returncode > 0:
        raise RuntimeError(f"SCALE-Sim failed:\n{done.stderr[-1000:]}")
    return sum(os.times()[2:4]) - sum(before[2:4]), done.returncode == 0


def tuning() -> Iterator[Figure]:
    if not (workload := common.data_file("workloads/vit_s.csv")):
        return
    start, wall = time.process_time(), time.monotonic()
    result = cosmotron.tune("gemm", workload=workload, multipliers=256)
    seconds, wall = time.process_time() - start, time.monotonic() - wall
    text = f"{seconds:.0f} s of CPU, {wall:.0f} s on the clock"
    yield Figure("`tune` for vit_s.csv, 256 multipliers", text, "<= 60 s", wall <= 60)
    with common.built("gemm", overrides=[f"mapping={result.winner.mapping}"]) as design:
        cycles = 0
        for layer in result.layers:
            m, n, k = (layer.sizes[size] for size in "MNK")
            cycles += common.simulate(design, common.random_tensors(A=(m, k), B=(k, n))).cycles or 0
        detail = f" ({cycles:,} cycles, {result.winner.source} {result.winner.cycles:,})"
        yield common.at_least("The winner in RTL", result.macs / cycles / 256, 0.92, detail)
        yield common.storage("The winner", design.report)


def attention() -> Iterator[Figure]:
    network = _network("flashattn", ATTENTION, "sizes={H: 1, D: 128}")
    count = network.multipliers
    for length in (2048, 4096, 8192, 16384):
        cycles = simulate(network, None, WIDE_MEMORY, sizes={"Sq": length, "Skv": length}).cycles
        work = f"Attention, {count:,} multipliers, S = {length}, D = 128 (simulated)"
        share = 2 * length**2 * 128 / cycles / count
        yield common.at_least(work, share, 0.93, f" ({cycles:,} cycles)")


def trsm() -> Iterator[Figure]:
    network = _network("trsm", *TRSM)
    run = simulate(network)
    for place, pe in run.pes.items():
        shares = (f"{name} {cycles / run.cycles:.0%}" for name, cycles in vars(pe).items())
        yield Figure(f"TRSM, PE {place[0]} (simulated)", ", ".join(shares))
    for latency in (0, 10, 30, 100, 300, 1000):
        cycles = simulate(network, None, Machine(link_latency=latency)).cycles
        yield Figure(f"TRSM, link latency {latency} (simulated)", f"{cycles:,} cycles")


PARTS = {part.__name__: part for part in (accuracy, speed, tuning, attention, trsm)}


def figures(parts: Sequence[str] = tuple(PARTS)) -> Iterator[Figure]:
    for part in parts:
        yield from PARTS[part]()


if __name__ == "__main__":
    common.report(figures(sys.argv[1:] or tuple(PARTS)))
