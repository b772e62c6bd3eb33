"""Which mapping keys a spec keeps as it becomes one kernel of an accelerator."""

from collections.abc import Mapping, Sequence
from typing import Any

from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.ir.system import System
from cosmotron.lang.load import with_mapping, without_mapping

CHOSEN = Position("chosen for the accelerator", 0, 0)

_COMMON_KEYS = ("bus", "ports", "device", "clock")
_KEPT_KEYS = ("format", "formats", "output_format", "mx_scale", "layout", "limits", *_COMMON_KEYS)


def opened_together(systems: Sequence[System]) -> list[System]:
    """Without their own placements, and with the keys that any of them gives for the whole."""
    _check_names(systems)
    common = _common_keys(systems)
    return [with_mapping(_opened(system), common, CHOSEN) for system in systems]


def on_common_pools(system: System, shape: Mapping[str, Any]) -> System:
    """`shape` has the `multipliers` and the `group` of a pool, if the system has products."""
    keys = {key: shape[key] for key in ("multipliers", "group") if key in shape}
    keys["share"] = "kernels"
    return with_mapping(without_mapping(system, keys), keys, CHOSEN)


def _given(system: System, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if system.document["mapping"].get(key) is not None]


def _opened(system: System) -> System:
    """Without the placement that the spec itself gives. Tiles stay if its meaning needs them."""
    origins = system.mapping.origins
    if system.mapping.is_open:
        return system
    options = {k.partition(".")[0] for k, at in origins.items() if at.file != system.position.file}
    if "space" in options:
        return system
    kept = {*_KEPT_KEYS, *options - {"style"}, *(["tile"] if tile_warnings(system) else [])}
    return without_mapping(system, system.document["mapping"].keys() - kept)


def _check_names(systems: Sequence[System]) -> None:
    for number, system in enumerate(systems):
        if twin := next((s for s in systems[:number] if s.name == system.name), None):
            cause = f"Two kernels are called {system.name}; the other is in {twin.position.file}."
            raise CosmotronError(cause, system.position, "Give one of them another `name`.")


def _common_keys(systems: Sequence[System]) -> dict[str, Any]:
    """Those that describe the whole accelerator, from any spec that gives them."""
    givers: dict[str, System] = {}
    for system in systems:
        for key in _given(system, _COMMON_KEYS):
            value, first = system.document["mapping"][key], givers.setdefault(key, system)
            place = system.mapping.origins.get(key, system.position)
            if isinstance(value, Mapping):
                cause = "An accelerator deals the tensors of its kernels to its ports by itself."
                raise CosmotronError(cause, place, "Give `ports` as a number.")
            if value != (other := first.document["mapping"][key]):
                cause = f"{system.name} has {key}: {value}, but {first.name} has {other}."
                raise CosmotronError(
                    cause, place, f"Give all the same, with --set mapping.{key}=..."
                )
    return {key: system.document["mapping"][key] for key, system in givers.items()}
