"""The warnings about a spec, which every result carries."""

from dataclasses import replace
from typing import Any, TypeVar

from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.ir.system import System
from cosmotron.plan.kernel_set import KernelSet, systems_of

ResultT = TypeVar("ResultT", bound=Any)


def spec_warnings(subject: System | KernelSet) -> tuple[str, ...]:
    systems = systems_of(subject)
    found = (w for system in systems for w in (*system.warnings, *tile_warnings(system.one_round)))
    return tuple(dict.fromkeys(found))


def with_spec_warnings(result: ResultT, subject: System | KernelSet) -> ResultT:
    """The result with the spec's warnings before its own, and each only once."""
    warnings = dict.fromkeys((*spec_warnings(subject), *result.warnings))
    return replace(result, warnings=tuple(warnings))
