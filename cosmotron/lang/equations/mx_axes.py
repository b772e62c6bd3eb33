"""Finds the axis along which each MX value is blocked: the one that `@` contracts."""

from dataclasses import dataclass, field, replace

from cosmotron.errors import CosmotronError, Position
from cosmotron.formats.format import MX_BLOCK
from cosmotron.ir.system import Equation, Tensor
from cosmotron.lang.equations.scope import Scope
from cosmotron.ops.operation import Load, Store, Window
from cosmotron.ops.stream import power_of_two
from cosmotron.poly.affine import Affine


@dataclass(frozen=True)
class Origin:
    """Where a tile's MX blocks were made, and whether it has been transposed since."""

    source: str | Position
    """An input's name, or the place of a `narrow`."""
    transposed: bool = False


@dataclass
class Contractions:
    """For each source of MX blocks, which of its axes some `@` contracts, and where."""

    places: dict[str | Position, dict[int, Position]] = field(default_factory=dict)

    def note(self, origins: frozenset[Origin], axis: int, at: Position) -> None:
        for origin in origins:
            own_axis = -3 - axis if origin.transposed else axis
            self.places.setdefault(origin.source, {}).setdefault(own_axis, at)

    def of_narrow(self, at: Position) -> int:
        """The blocked axis of a `narrow`: the one that `@` contracts, or else the last."""
        axes = self.places.get(at, {-1: at})
        if len(axes) > 1:
            cause = f"this narrow has no single contracted axis: {_both(axes)}"
            raise CosmotronError(cause, at, "Write one narrow for each of the two.")
        return next(iter(axes))

    def of_input(self, tensor: Tensor, read_at: Position, is_named: bool) -> int:
        """One that `formats` names need not reach a `@`. Its blocks then run along its rows."""
        axes = self.places.get(tensor.name, {-1: read_at} if is_named else {})
        if len(axes) > 1:
            why = _both(axes)
        elif not axes or next(iter(axes)) < -len(tensor.shape):
            why = "no `@` contracts an axis of it"
        else:
            return next(iter(axes))
        raise CosmotronError(
            f"{tensor.name} is {tensor.format}, but has no single contracted axis: {why}",
            read_at,
            f"MX blocks run along that axis. {_other_format(tensor)}",
        )


def blocked_tensors(
    scope: Scope, equations: list[Equation], contractions: Contractions
) -> dict[str, Tensor]:
    """The tensors with their blocked axes. Refuses tiles that do not line up with the blocks."""
    tensors, named = dict(scope.tensors), scope.spec.mapping.formats
    for equation in equations:
        for part in equation.value.walk():
            if isinstance(load := part.operation, Load) and part.type.format.is_scaled:
                tensor = tensors[load.tensor]
                axis = contractions.of_input(tensor, part.position, tensor.name in named)
                tensors[tensor.name] = replace(tensor, blocked_axis=axis)
                _check_read(tensors[tensor.name], load.windows[axis], part.position)
        store = equation.target
        if isinstance(store, Store) and tensors[store.tensor].format.is_scaled:
            _check_write(tensors[store.tensor], store.windows[-1], equation.position, scope)
    return tensors


def _check_read(tensor: Tensor, window: Window, at: Position) -> None:
    if tensor.pad is not None:
        cause = f"{tensor.name} is {tensor.format}, and a pad value belongs to no block"
        raise CosmotronError(cause, at, _other_format(tensor))
    if window.step > 1 or window.start % min(power_of_two(window.length), MX_BLOCK) != Affine():
        size = tensor.shape[tensor.blocked_axis]
        raise CosmotronError(
            f"tiles of {window.length} along {size} do not line up with the MX blocks of "
            f"{tensor.name}",
            at,
            f"Give {size} a tile that divides {MX_BLOCK} or is a multiple of it, and no offset "
            f"in elements. Or: {_other_format(tensor)}",
        )


def _check_write(tensor: Tensor, window: Window, at: Position, scope: Scope) -> None:
    size = scope.sizes[tensor.shape[-1]]
    whole = size.fixed and window.length >= size.value
    if window.start % MX_BLOCK != Affine() or (window.length % MX_BLOCK and not whole):
        raise CosmotronError(
            f"tiles of {window.length} along {size.name} do not hold whole MX blocks of "
            f"{tensor.name}",
            at,
            f"Give {size.name} a tile that is a multiple of {MX_BLOCK}, and no offset in elements.",
        )


def _both(axes: dict[int, Position]) -> str:
    return f"the `@` at {axes[-1]} contracts its columns, and that at {axes[-2]} its rows"


def _other_format(tensor: Tensor) -> str:
    return f"Store it otherwise, as with --set mapping.formats.{tensor.name}=bf16."
