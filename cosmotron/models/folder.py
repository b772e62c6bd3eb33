"""The files that hold a model in a generated folder, and those of a further list."""

import json
import struct
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from cosmotron import resources, templating
from cosmotron.errors import CosmotronError, Position
from cosmotron.formats.format import FORMATS
from cosmotron.models import DESCRIPTION, FOLDER
from cosmotron.models.deployment import Deployment
from cosmotron.models.linking import LinkedModel, Manifest
from cosmotron.models.memory_plan import Resident
from cosmotron.models.source import SourceModel
from cosmotron.models.stored_tensor import StoredTensor
from cosmotron.plan import registers
from cosmotron.plan.command_list import KERNEL, LIST_REGISTERS, Command, ListFormat
from cosmotron.project.design import AcceleratorDesign, file_hash
from cosmotron.running.list_image import ListImage
from cosmotron.running.lists import command_images

WEIGHTS, COMMANDS, CONSTANTS, HOST = "weights.bin", "commands.bin", "constants.bin", "host.onnx"
_SOURCE = "source"


@dataclass(frozen=True)
class _Description:
    """What model.json holds."""

    hardware: str
    weights: str
    """A hash, by which a host sees that it has them loaded."""
    weights_bytes: int
    format: str
    context: int
    source: str
    manifest: Manifest
    resident_addresses: Mapping[str, int]


def model_files(
    deployment: Deployment, linked: LinkedModel, design: AcceleratorDesign
) -> dict[str, bytes]:
    """The first list, the host code, and a copy of the model for lists of other shapes."""
    source, layout = deployment.source, design.list_format
    files = list_files(deployment, linked, design) | {WEIGHTS: linked.resident.weights.tobytes()}
    for name in (Path(source.path.name), *source.external_files):
        files[f"{_SOURCE}/{name.as_posix()}"] = (source.path.parent / name).read_bytes()
    top, kernels = design.report["top"], layout.arguments.values()
    values = {
        "top": top,
        "hardware": design.report["module_prefix"],
        "control": registers.CONTROL,
        "offsets": {register.kind: register.offset for register in LIST_REGISTERS},
        "statuses": {status.name.lower(): status.value for status in registers.Status},
        "record_bytes": layout.record_bytes,
        "address_offsets": [[r.offset for r in own.addresses.values()] for own in kernels],
    }
    code = ("host/run_model.py", "host/NAME_model.h", "host/NAME_model.c")
    return {f"{FOLDER}/{name}": content for name, content in files.items()} | {
        name.replace("NAME", top): _filled(name, values) for name in code
    }


def list_files(
    deployment: Deployment, linked: LinkedModel, design: AcceleratorDesign
) -> dict[str, bytes]:
    """All that a host needs to run one shape, but for the weights."""
    manifest, resident = linked.manifest, linked.resident
    memory, layout = np.zeros(manifest.list_address, np.uint8), design.list_format
    images = list(command_images(design.kernel_set, linked.commands, memory, layout))
    commands = ListImage(layout, images, memory).records.tobytes()
    description = _Description(
        hardware=design.report["module_prefix"],
        weights=file_hash(resident.weights.tobytes()),
        weights_bytes=resident.weights.size,
        format=deployment.format.name,
        context=deployment.context,
        source=deployment.source.path.name,
        manifest=manifest,
        resident_addresses=resident.addresses,
    )
    values = {
        "top": design.report["top"],
        "manifest": manifest,
        "inputs": written_by_host(manifest),
        "outputs": {name: tensor for name, tensor in manifest.outputs.items() if tensor.place},
        "memory_bytes": manifest.list_address + len(commands),
        "weights_bytes": resident.weights.size,
        "commands": len(linked.commands),
    }
    return {
        DESCRIPTION: json.dumps(asdict(description), indent=1).encode(),
        COMMANDS: commands,
        CONSTANTS: linked.constants.tobytes(),
        "list.h": _filled("list.h", values),
    } | ({HOST: linked.host_model} if linked.host_model else {})


def written_by_host(manifest: Manifest) -> dict[str, StoredTensor]:
    tensors = {**manifest.host_values, **manifest.inputs}
    return {name: tensor for name, tensor in tensors.items() if tensor.place}


def read_deployment(directory: Path, design: AcceleratorDesign) -> Deployment:
    """The model as it lies in the folder now, edits included."""
    folder, remedy = directory / FOLDER, "Run `cosmotron gen` again, with --force if need be."
    path = folder / DESCRIPTION
    try:
        description = TypeAdapter(_Description).validate_json(path.read_bytes())
        manifest, format = description.manifest, FORMATS[description.format]
        weights = np.fromfile(path := folder / WEIGHTS, np.uint8)
        if weights.size != description.weights_bytes:
            raise ValueError
        constants = np.fromfile(path := folder / CONSTANTS, np.uint8)
        if constants.size != manifest.constants_bytes:
            raise ValueError
        commands = tuple(commands_in((path := folder / COMMANDS).read_bytes(), design.list_format))
        if len(commands) != sum(layer.commands for layer in manifest.layers):
            raise ValueError
        host = (path := folder / HOST).read_bytes() if manifest.host_values else None
    except OSError as error:
        cause = f"Cannot read this file: {error.strerror}."
        raise CosmotronError(cause, Position(str(path), 0), remedy) from None
    except (ValueError, LookupError, struct.error):
        cause = "This file is damaged, or gen did not write it."
        raise CosmotronError(cause, Position(str(path), 0), remedy) from None
    resident = Resident(weights, description.resident_addresses, manifest.constants_address)
    linked = LinkedModel(manifest, commands, resident, constants, host)
    source = SourceModel(folder / _SOURCE / Path(description.source).name)
    kernel_set, context = design.kernel_set, description.context
    return Deployment(
        kernel_set.name, source, format, context, kernel_set, directory, design, [linked]
    )


def commands_in(content: bytes, layout: ListFormat) -> Iterator[Command]:
    for start in range(0, len(content), layout.record_bytes):
        (record,) = struct.unpack_from(f"{layout.record_bytes}s", content, start)
        yield _command(record, layout)


def _command(record: bytes, layout: ListFormat) -> Command:
    def value(register: registers.Register) -> Any:
        code = {"address": "<Q", "integer": "<i", "real": "<f"}.get(register.kind, "<I")
        return struct.unpack_from(code, record, register.offset)[0]

    kernel, own = list(layout.arguments.items())[struct.unpack_from("<I", record, KERNEL)[0]]
    return Command(
        kernel,
        {name: value(register) for name, register in own.addresses.items()},
        {name: list(map(value, axes)) for name, axes in own.strides.items()},
        {name: value(register) for name, register in (own.sizes | own.params).items()},
    )


def _filled(template: str, values: Mapping[str, Any]) -> bytes:
    environment = templating.environment(resources.TEMPLATES / "model", {"c_string": _c_string})
    return environment.get_template(f"{template}.j2").render(values).encode()


def _c_string(text: str) -> str:
    plain = set(range(ord(" "), ord("~") + 1)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'
