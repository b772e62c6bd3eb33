"""Applies --set to a generated design, where only parameters can still change."""

from collections.abc import Sequence

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.ir.system import System
from cosmotron.lang.load import resized

_OPTION = Position("--set")


def with_parameters(system: System, overrides: Sequence[str]) -> System:
    params: dict[str, float] = {}
    for override in overrides:
        key, _, text = override.partition("=")
        section, _, name = key.strip().partition(".")
        if section != "params":
            raise CosmotronError(
                f"'{key}' cannot change in a design that is already generated.",
                _OPTION,
                "Only params.NAME can. Name the spec in place of the folder to change the rest.",
            )
        if name not in system.params:
            raise CosmotronError(f"Unknown param '{name}'.", _OPTION, suggest(name, system.params))
        try:
            params[name] = float(text)
        except ValueError:
            remedy = f"Write --set params.{name}=NUMBER."
            raise CosmotronError(f"'{text}' is not a number.", _OPTION, remedy) from None
    return resized(system, {}, params=params) if params else system
