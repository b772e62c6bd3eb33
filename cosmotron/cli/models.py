"""What the commands print about a model."""

from collections.abc import Mapping, Sequence
from typing import Any

from cosmotron.cli import output
from cosmotron.results import LayerResult

_NAMED_NODES = 4


def layer_lines(layers: Sequence[LayerResult], host_nodes: Sequence[str]) -> list[str]:
    rows = [("layer", "kernel", "cycles", "utilization", "bytes read", "bytes written")]
    for layer in layers:
        share = f"{layer.utilization:.1%}" if layer.utilization else ""
        cycles, read, written = (
            f"{n or 0:,}" for n in (layer.cycles, layer.bytes_read, layer.bytes_written)
        )
        rows.append((layer.name, layer.kernel, cycles, share, read, written))
    is_timed = any(layer.cycles for layer in layers)
    return [*(output.columns(rows) if is_timed else ()), _host_line(host_nodes)]


def estimate_line(macs: int, cycles: int, multipliers: int) -> str:
    share = f", utilization {macs / cycles / multipliers:.1%}" if multipliers else ""
    return f"Estimated: {cycles:,} cycles for {macs:,} multiply-accumulates{share}."


def report_lines(report: Mapping[str, Any]) -> list[str]:
    model = report["model"]
    return [
        f"{len(model['layers'])} layers in {model['commands']} commands, with "
        f"{model['weight_bytes']:,} bytes of weights in {model['memory_bytes']:,} of memory.",
        _host_line(model["host_nodes"]),
        estimate_line(model["macs"], model["estimate"]["cycles"], report["multipliers"]),
    ]


def _host_line(nodes: Sequence[str]) -> str:
    if not nodes:
        return "The host evaluates no node."
    more = f" and {len(nodes) - _NAMED_NODES} more" if len(nodes) > _NAMED_NODES else ""
    return f"The host evaluates, of masks and positions: {', '.join(nodes[:_NAMED_NODES])}{more}."
