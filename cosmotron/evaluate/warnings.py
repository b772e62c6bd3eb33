"""The warnings about a spec, which every result carries."""

from dataclasses import replace
from typing import Any, TypeVar

from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.ir.system import System

ResultT = TypeVar("ResultT", bound=Any)


def spec_warnings(system: System) -> tuple[str, ...]:
    found = (*system.warnings, *tile_warnings(system.one_round))
    return tuple(dict.fromkeys(found))


def with_spec_warnings(result: ResultT, system: System) -> ResultT:
    """The result with the spec's warnings before its own, and each only once."""
    warnings = dict.fromkeys((*spec_warnings(system), *result.warnings))
    return replace(result, warnings=tuple(warnings))
