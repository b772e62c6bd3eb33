"""What a spec declares: sizes with their tiles, parameters, tensors, indices and variables."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.format import FORMATS, FP32, FP64, INT32, MX_BLOCK, Format
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.ir.system import MAX_SIZE, ZERO_POINT, Param, Size, Tensor
from cosmotron.lang.equations.definitions import DEFINITIONS
from cosmotron.lang.equations.fixed_sizes import constant_sizes
from cosmotron.lang.equations.sizes import SizeTable
from cosmotron.lang.equations.syntax import Statement, Syntax
from cosmotron.lang.spec.schema import Spec
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.poly.affine import Affine

INTEGER_FUNCTIONS = ("last", "tile", "array", "element")
CONVERSIONS = {name: format for name, format in FORMATS.items() if format.is_integer}
FUNCTIONS = {
    **dict.fromkeys(CONVERSIONS, ("x",)),
    **{name: row.arguments for name, row in ELEMENTWISE.items() if not row.symbol},
    **dict.fromkeys(("sum", "floor", "exp", "rowmax", "rowmin", "rowsum"), ("x",)),
    **dict.fromkeys(("colmax", "colmin", "colsum", "rows", "cols", "narrow", "potrf"), ("x",)),
    "trsm": ("l", "b"),
    **{name: tuple(arguments.split()) for name, (arguments, _) in DEFINITIONS.items()},
    **dict.fromkeys(INTEGER_FUNCTIONS, ("x",)),
}
"""Every function of the language, with the names of its arguments."""
CONSTANTS = {"inf": math.inf, "log2e": math.log2(math.e)}


def require_known(keys: Iterable[str], known: Iterable[str], kind: str, node: Located) -> None:
    """Refuses a key of the map at `node` that is not among the known names."""
    choices = list(known)
    for key in keys:
        if key not in choices:
            raise CosmotronError(f"unknown {kind} {key!r}", node.at(key).key, suggest(key, choices))


def check_rank(access: Syntax, shape: Sequence[str | int]) -> None:
    if len(shape) != len(access.children):
        cause = f"{access.text} has rank {len(shape)}, but {len(access.children)} subscripts here"
        raise access.error(cause, f"Give one for each of [{', '.join(map(str, shape))}].")


@dataclass(frozen=True)
class _Tile:
    length: int
    position: Position


class Scope:
    """Tensors, variables and bare names (sizes, parameters, indices) are three namespaces."""

    def __init__(
        self,
        spec: Spec,
        root: Located,
        statements: list[Statement],
        domain: Syntax | None,
        built: Mapping[str, Param],
    ) -> None:
        """`built` has the parameters of an earlier compilation, whose kinds they keep."""
        self.spec = spec
        self.root = root
        self.warnings: list[str] = []
        self.format = self._format_named(spec.mapping.format)
        self.real = FP64 if self.format == FP64 else FP32
        """The format of arithmetic, unless all operands are integers."""
        if self.format == INT32:
            place, remedy = root.at("mapping", "format").position, "Choose int8."
            raise CosmotronError("int32 is for single tensors, not for `@`", place, remedy)
        self.merged = {index: spec.indices[index] for index in spec.mapping.merge}
        """The indices that a product sums by itself, with their sizes. They have no loops."""
        self.indices = {i: size for i, size in spec.indices.items() if i not in self.merged}
        self.variables = list(
            dict.fromkeys(s.target.text for s in statements if s.target.kind == "call")
        )
        self.table = SizeTable(spec.sizes, root.at("sizes"))
        self._check_bare_names(statements[-1].abbreviations if statements else ())
        self._literal_sizes: dict[str, int] = {}
        self.whole = INT32 if self._has_integers(statements) else self.real
        """The format of whole constants, sizes and positions."""
        self.tensors = self._tensors()
        accesses = [part for s in statements for part in s.walk() if part.kind == "access"]
        integers = [*self._integer_places(statements), *([domain] if domain else [])]
        values = (statement.value for statement in statements)
        constants = constant_sizes(integers, values, spec.sizes, self.indices)
        constants.update(self.merged.values())
        self.sizes = self._sizes([pair for a in accesses for pair in self.axes(a)], constants)
        self.params = self._params(integers, built)

    def extent(self, size: str) -> Affine:
        return Affine.of(self.sizes[size].value if self.sizes[size].fixed else size)

    def last(self, size: str) -> Affine:
        return self.sizes[size].tiles - 1

    def pes(self, index: str) -> int:
        """The array's extent along an index: 1 for one that runs in time."""
        keys = self.spec.mapping
        return dict(zip(keys.space or (), keys.array or (), strict=False)).get(index, 1)

    def wide(self, *formats: Format) -> Format:
        """The format of arithmetic on operands of these formats."""
        return INT32 if all(format.is_integer for format in formats) else self.real

    def follows_its_values(self, output: str) -> bool:
        """Whether the mapping leaves an output's format open."""
        keys = self.spec.mapping
        return not (keys.output_format or output in keys.formats)

    def related(self, first: str, second: str) -> bool:
        """Whether tiles along two sizes may be laid over each other."""
        a, b = self.sizes[first], self.sizes[second]
        if a.fixed and b.fixed and a.value == b.value:
            return True
        return first == second or bool(self.table.roots(first) & self.table.roots(second))

    def is_read(self, call: Syntax) -> bool:
        """Whether a call reads a variable. One may share its name with a function."""
        if call.kind != "call" or call.text not in self.variables:
            return False
        if call.text not in FUNCTIONS:
            return True
        parts = (part for argument in call.children for part in argument.walk())
        tiles = (p for p in parts if p.kind in ("access", "call", "read", "argument"))
        integers_only = all(
            part.is_call(*INTEGER_FUNCTIONS) and part.text not in self.variables for part in tiles
        )
        return len(call.children) == len(self.indices) and integers_only

    def axes(self, access: Syntax) -> list[tuple[str, Syntax]]:
        """The size and the subscript of each axis of a tensor access."""
        name = access.text
        if name not in self.tensors:
            remedy = suggest(name, self.tensors)
            if name in self.variables:
                remedy = f"'{name}' is a variable: write {name}(...), with round brackets."
            raise access.error(f"unknown tensor '{name}'", remedy)
        check_rank(access, shape := self.tensors[name].shape)
        return list(zip(shape, access.children, strict=True))

    def indices_in(self, syntax: Syntax, *, remainders: bool = True) -> list[str]:
        """The indices whose values an integer uses, outside `element`."""
        if syntax.is_call(*INTEGER_FUNCTIONS) or (syntax.text == "%" and not remainders):
            return []
        if syntax.kind == "name":
            return [syntax.text] if syntax.text in self.indices else []
        found = (i for c in syntax.children for i in self.indices_in(c, remainders=remainders))
        return list(dict.fromkeys(found))

    def tile_indices(self, subscript: Syntax) -> list[str]:
        """The indices that count tiles in a subscript. Those under `%` count only if alone."""
        return self.indices_in(subscript, remainders=False) or self.indices_in(subscript)

    def unknown_name(self, name: Syntax) -> CosmotronError:
        remedy = suggest(name.text, [*self.indices, *self.spec.sizes, *self.params, *CONSTANTS])
        if name.text in self.variables:
            remedy = f"A variable takes its point: {name.text}({','.join(self.indices)})."
        elif name.text in self.tensors:
            remedy = f"A tensor takes subscripts: {name.text}[...]."
        return name.error(f"unknown name '{name.text}'", remedy)

    def _check_bare_names(self, abbreviations: Iterable[Syntax]) -> None:
        taken = dict.fromkeys((*CONSTANTS, "last"), "a word of the language")
        for key, kind in (("sizes", "a size"), ("params", "a parameter"), ("indices", "an index")):
            for name in getattr(self.spec, key):
                if name in taken:
                    place = self.root.at(key, name).key
                    raise CosmotronError(f"'{name}' is already {taken[name]}", place, "Rename it.")
                taken[name] = kind
        for short in abbreviations:
            if short.text in taken:
                raise short.error(f"'{short.text}' is already {taken[short.text]}", "Rename it.")
        if not 1 <= len(self.indices) <= limits.INDICES:
            cause = f"a spec has 1 to {limits.INDICES} indices, not {len(self.indices)}"
            raise CosmotronError(cause, self.root.at("indices").key, "Write `indices: {i: M}`.")
        for index, size in self.spec.indices.items():
            self._size_named(size, self.root.at("indices", index).position)

    def _size_named(self, size: str | int, position: Position) -> str:
        """A number in a shape becomes a fixed size of its own."""
        if isinstance(size, int):
            name = f"size{size}"
            while name in (*self.spec.sizes, *self.spec.params, *self.indices):
                name += "x"
            self._literal_sizes[name] = size
            return name
        if size not in self.spec.sizes:
            raise CosmotronError(f"unknown size '{size}'", position, suggest(size, self.spec.sizes))
        return size

    def _tensors(self) -> dict[str, Tensor]:
        spec, mapping = self.spec, self.root.at("mapping")
        if not spec.outputs:
            place = self.root.at("outputs").key
            raise CosmotronError("the spec has no output", place, "Write `outputs: {C: [M, N]}`.")
        names = [*spec.inputs, *spec.outputs]
        require_known(spec.pad, spec.inputs, "input", self.root.at("pad"))
        require_known(spec.test, spec.inputs, "input", self.root.at("test"))
        require_known(spec.mapping.formats, names, "tensor", mapping.at("formats"))
        tensors: dict[str, Tensor] = {}
        for key, shapes in (("inputs", spec.inputs), ("outputs", spec.outputs)):
            for name, axes in shapes.items():
                node = self.root.at(key, name)
                if name in tensors:
                    cause = f"'{name}' is both an input and an output"
                    raise CosmotronError(cause, node.key, "Give the output another name.")
                if not 1 <= len(axes) <= limits.TENSOR_AXES:
                    cause = f"a tensor has 1 to {limits.TENSOR_AXES} axes, not {len(axes)}"
                    raise CosmotronError(cause, node.position, "A single number has the shape [1].")
                places = (node.at(axis) for axis in range(len(axes)))
                shape = [self._size_named(a, p.position) for a, p in zip(axes, places, strict=True)]
                is_output = key == "outputs"
                tensors[name] = Tensor(
                    name=name,
                    shape=tuple(shape),
                    format=self._stored_format(name, is_output),
                    is_output=is_output,
                    pad=float(spec.pad[name]) if name in spec.pad else None,
                    test=spec.test.get(name),
                    position=node.key,
                )
                self._check_pad(tensors[name])
        return tensors

    def _check_pad(self, tensor: Tensor) -> None:
        pad, format = tensor.pad, tensor.format
        if pad is None or not format.is_integer:
            return
        lowest, largest = format.lowest, format.largest
        if not (lowest <= pad <= largest and pad == int(pad)):
            cause = f"{tensor.name} is {format}, which cannot hold the pad value {pad:g}"
            remedy = f"Give a whole number from {lowest} to {largest}."
            raise CosmotronError(cause, self.root.at("pad", tensor.name).position, remedy)

    def _format_named(self, name: str) -> Format:
        format = FORMATS[name]
        rule = self.spec.mapping.mx_scale
        return replace(format, scale_rule=rule) if format.is_scaled else format

    def _has_integers(self, statements: list[Statement]) -> bool:
        stored = self.spec.mapping.formats
        formats = [self.format, *(FORMATS[stored[n]] for n in self.spec.inputs if n in stored)]
        parts = (part for statement in statements for part in statement.value.walk())
        converts = any(part.is_call(*CONVERSIONS) and not self.is_read(part) for part in parts)
        return converts or any(format.is_integer for format in formats)

    def _stored_format(self, tensor: str, is_output: bool) -> Format:
        keys = self.spec.mapping
        default = (keys.output_format or self.whole.name) if is_output else keys.format
        format = self._format_named(keys.formats.get(tensor, default))
        if format.is_scaled and self.real == FP64:
            key = ("formats", tensor) if tensor in keys.formats else ("output_format",)
            cause = f"{tensor} cannot be {format} where the arithmetic is {self.real}"
            remedy = "Set `format` to fp32, or choose a format without MX blocks here."
            raise CosmotronError(cause, self.root.at("mapping", *key).position, remedy)
        return format

    def _sizes(self, axes: list[tuple[str, Syntax]], constants: set[str]) -> dict[str, Size]:
        values = self.table.values() | self._literal_sizes
        fixed = constants | {size for size, subscript in axes if subscript.kind == "whole"}
        lengths = {s for t in self.tensors.values() for s in t.shape} | {
            *self.spec.indices.values()
        }
        for name in (name for name, value in values.items() if value == 0):
            if name in lengths:
                cause = f"size {name} is 0, but it is the length of an axis or of an index"
                remedy = f"Give a whole number from 1 to {MAX_SIZE}."
                raise CosmotronError(cause, self.root.at("sizes", name).position, remedy)
            fixed.add(name)  # A size's register holds 1 or more.
        tiles = self._tiles(axes)
        return {
            name: Size(
                name=name,
                value=values[name],
                tile=tiles[name].length if name in tiles else 1,
                fixed=name in fixed or name in self._literal_sizes,
                expression=self.spec.sizes[name] if name in self.table.formulas else None,
                position=self.root.at("sizes", name).key,
            )
            for name in [*self.spec.sizes, *self._literal_sizes]
        }

    def _tiles(self, axes: list[tuple[str, Syntax]]) -> Mapping[str, _Tile]:
        """Each size's tile. An index and the axis that it addresses inherit each other's."""
        node = self.root.at("mapping", "tile")
        require_known(self.spec.mapping.tile, self.spec.sizes, "size", node)
        tiles = {s: _Tile(n, node.at(s).position) for s, n in self.spec.mapping.tile.items()}
        if self.spec.mapping.space is None:
            tiles = self._least_output_tiles() | tiles
        self._widen_to_blocks(tiles)
        heirs = []
        for size, subscript in axes:
            indices = self.tile_indices(subscript)
            heirs += [(self.indices[index], size) for index in indices]
            if len(indices) == 1:
                heirs.append((size, self.indices[indices[0]]))
        while found := [(old, new) for old, new in heirs if old in tiles and new not in tiles]:
            tiles[found[0][1]] = tiles[found[0][0]]
        for tensor in self.tensors.values():
            for size in tensor.shape[:-2]:
                if size in tiles and tiles[size].length > 1:
                    cause = (
                        f"{size} gets a tile of {tiles[size].length}, "
                        f"but it is a leading axis of {tensor.name}"
                    )
                    remedy = "Tiles are cut from a tensor's last two axes only. Set this tile to 1."
                    raise CosmotronError(cause, tiles[size].position, remedy)
        return tiles

    def _least_output_tiles(self) -> dict[str, _Tile]:
        """Those that hold a whole MX block or byte, until a mapping is chosen."""
        outputs = (tensor for tensor in self.tensors.values() if tensor.is_output)
        least = ((t, MX_BLOCK if t.format.is_scaled else t.format.packed) for t in outputs)
        return {t.shape[-1]: _Tile(length, t.position) for t, length in least if length > 1}

    def _widen_to_blocks(self, tiles: dict[str, _Tile]) -> None:
        """A block's scale needs all its elements, so one tile of an MX output must hold them.

        A tile of 1 stays, since the recurrences may mean something else with any other.
        """
        for tensor in self.tensors.values():
            size = tensor.shape[-1]
            if not (tensor.is_output and tensor.format.is_scaled and size in tiles):
                continue
            tile = tiles[size]
            if tile.length > 1 and tile.length % MX_BLOCK:
                tiles[size] = replace(tile, length=tile.length + -tile.length % MX_BLOCK)
                self.warnings.append(
                    f"{tile.position}: the tile of {size} is {tiles[size].length}, not "
                    f"{tile.length}, so that it holds whole blocks of the MX output {tensor.name}"
                )

    def _params(self, places: list[Syntax], built: Mapping[str, Param]) -> dict[str, Param]:
        in_indices = {name for place in places for name in place.names()}
        params = {}
        for name, value in self.spec.params.items():
            is_whole = abs(value) <= MAX_SIZE and value == int(value)
            integer = name in in_indices or (self.whole.is_integer and is_whole)
            param = built.get(name, Param(name, value, integer))
            position = self.root.at("params", name).position
            if name in in_indices and not is_whole:
                cause = f"{name} is used in a condition or an index, so it cannot be {value}"
                remedy = f"Give a whole number of magnitude at most {MAX_SIZE}."
                raise CosmotronError(cause, position, remedy)
            low, high = ZERO_POINT.lowest, ZERO_POINT.largest
            if not param.is_zero_point:
                low, high = -MAX_SIZE, MAX_SIZE
            if param.integer and not (is_whole and low <= value <= high):
                cause = f"this design holds {name} as a whole number from {low} to {high}"
                remedy = f"Generate it again with --set params.{name}={value}."
                raise CosmotronError(f"{cause}, so it cannot be {value}", position, remedy)
            params[name] = replace(param, value=int(value) if param.integer else float(value))
        return params

    def _integer_places(self, statements: list[Statement]) -> Iterator[Syntax]:
        for statement in statements:
            yield statement.target
            if statement.condition:
                yield statement.condition
            for part in statement.value.walk():
                if part.kind == "access" or self.is_read(part) or part.is_call("rows", "cols"):
                    yield part
