"""The page of `view` for a model: where its time goes, and the array under each kernel."""

from collections.abc import Sequence

from cosmotron.models.layers import by_kernel, totals
from cosmotron.models.linking import Manifest
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.results import LayerResult, ViewResult
from cosmotron.view.drawing import draw
from cosmotron.view.markup import counted, render
from cosmotron.view.sample import drawable
from cosmotron.view.schematic import Schematic


def model_page(
    kernel_set: KernelSet, manifest: Manifest, layers: Sequence[LayerResult]
) -> ViewResult:
    """The SVG is the array of the kernel that takes longest."""
    multipliers, cycles = kernel_set.multipliers, totals(layers)["cycles"] or 0
    kernels = by_kernel(layers, multipliers)
    names = dict.fromkeys(
        [*(n for row in kernels for n in row.name.split("+")), *kernel_set.kernels]
    )
    arrays = []
    for name in names:
        network = kernel_set.networks[name]
        picture = draw(Schematic(drawable(network)), network, captions=True)
        arrays.append((name, picture, network.system.document["recurrences"].strip("\n")))
    figures = [("Cycles, estimated", f"{cycles:,}")]
    if multipliers and cycles:
        figures.append(("Utilization, estimated", f"{manifest.macs / cycles / multipliers:.1%}"))
    figures.append(("Bytes of memory", f"{manifest.list_address:,}"))
    counts = ((len(layers), "layer"), (len(names), "kernel"), (multipliers, "multiplier"))
    shapes = (f"{n} {list(s)}" for n, s in manifest.shapes.items() if n not in manifest.state)
    html = render(
        "model.html.j2",
        title=kernel_set.name,
        subtitle=", ".join(counted(*count) for count in counts),
        shapes=", ".join(shapes),
        figures=figures,
        kernels=kernels,
        layers=layers,
        host_nodes=manifest.host_nodes,
        arrays=arrays,
    )
    return ViewResult(str(html), str(arrays[0][1]), (), manifest.warnings)
