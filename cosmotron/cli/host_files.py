"""The `pack` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cosmotron import opening
from cosmotron.cli import options, output
from cosmotron.errors import CosmotronError, Position


def pack(
    directory: Annotated[Path, typer.Argument(metavar="DESIGN", help="A folder from gen.")],
    job: Annotated[Path, typer.Option("-o", "--output", help="The folder to write.")],
    archive: options.TensorArchive = None,
    named: options.TensorFiles = None,
    sizes: Annotated[
        str | None,
        typer.Option(metavar="M=5,N=9", help="Of random tensors. By default the spec's."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds random tensors.")] = 0,
    overrides: options.Overrides = None,
    shapes: options.Shapes = None,
    model: options.OtherModel = None,
    as_json: options.Json = False,
) -> None:
    """Write your tensors, or random ones, as the files that the XRT and PYNQ examples read.

    For a model, write the list for other shapes or for other weights.
    """
    from cosmotron.project.directory import is_design_directory
    from cosmotron.project.input_files import files_read
    from cosmotron.running.host_files import random_tensors, write_host_files
    from cosmotron.running.tensor_files import read_inputs, read_named

    files = options.tensor_files(named)
    if sizes and (archive or files):
        raise CosmotronError("The tensors give the sizes.", Position("--sizes"), "Leave it out.")
    if not is_design_directory(directory):
        remedy = "Run `cosmotron gen` on the spec, and name the folder that it writes."
        raise CosmotronError("This is not a folder from gen.", Position(str(directory)), remedy)
    changes = opening.SpecOptions(
        overrides=overrides or (), shapes=options.parse_shapes(shapes), model=model
    )
    if deployment := opening.open_model(directory, changes):
        from cosmotron.models.artifacts import write_list

        if sizes:
            raise CosmotronError("A model has no sizes.", Position("--sizes"), "Use --shape.")
        given = read_named(deployment.input_names, archive, files) if archive or files else None
        with output.progress():
            read = [*deployment.files, *filter(None, [archive]), *files.values()]
            written, warnings = write_list(deployment, given, job, read)
        line = f"Wrote {', '.join(path.name for path in written)} to {job}."
        return output.result(as_json, {"files": written, "warnings": warnings}, [line])
    system, design = opening.open_kernel(directory, changes)
    assert design is not None
    design = replace(design, system=system)
    with output.progress():
        if archive or files:
            tensors = read_inputs(system, archive, files)
        else:
            tensors = random_tensors(design, options.parse_sizes(sizes) if sizes else {}, seed)
        read = files_read(directory, system, archive, *files.values())
        written, warnings = write_host_files(design, tensors, job, read)
    line = f"Wrote {', '.join(path.name for path in written)} to {job}. Run an example there."
    output.result(as_json, {"files": written, "warnings": warnings}, [line])
