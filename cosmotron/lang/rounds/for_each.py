"""Splits a spec with `views` into an ordinary one for a round, and the `Rounds` around it."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from cosmotron.errors import CosmotronError
from cosmotron.formats.format import INT32
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.ir.rounds import Define, Lookup, Require, Step, View
from cosmotron.ir.system import MAX_SIZE, Rounds, Size, System, Tensor
from cosmotron.lang.equations.column_major import as_in_memory, column_major
from cosmotron.lang.equations.syntax import parse_recurrences
from cosmotron.lang.rounds.steps import RoundSteps
from cosmotron.lang.rounds.views import WrittenView, read_view
from cosmotron.lang.spec.schema import Spec
from cosmotron.ops.operation import Load
from cosmotron.poly.affine import Affine

_BY_TENSOR = (
    ("pad",),
    ("test",),
    *(("mapping", key) for key in ("formats", "move", "layout", "ports")),
)
"""Keys whose entry for a tensor holds for its views."""


class ForEach:
    def __init__(self, spec: Spec, root: Located) -> None:
        self.spec, self.root = spec, root
        self.transposed = column_major(spec, root)
        self.steps = RoundSteps(as_in_memory(spec, self.transposed), root)
        self.counters = self._counters()
        self.views: dict[str, WrittenView] = {}
        for statement in parse_recurrences(root.at("views")) if spec.views else ():
            self._add(read_view(statement, self.steps, self.transposed))
        if not self.views:
            remedy = "Add `views: |`, with the part of each tensor that a round works on."
            raise CosmotronError("`for_each` needs views", root.at("for_each").key, remedy)
        statements = parse_recurrences(root.at("recurrences"))
        self.direct = {p.text: p for s in statements for p in s.walk() if p.kind == "access"}
        self.tables = {step.table for step in self.steps.steps if isinstance(step, Lookup)}
        self.tables |= {v.view.paging.table for v in self.views.values() if v.view.paging}
        viewed = {written.view.tensor for written in self.views.values()}
        self._check_roles(viewed)
        self.hidden = (viewed | self.tables) - self.direct.keys()

    def _counters(self) -> dict[str, Affine]:
        spec, node = self.spec, self.root.at("for_each")
        if len(spec.for_each) > limits.INDICES:
            cause = f"`for_each` has more than {limits.INDICES} counters"
            raise CosmotronError(cause, node.key, "Use fewer.")
        for name in spec.for_each:
            if name in (*spec.sizes, *spec.params, *spec.indices):
                raise CosmotronError(f"the name '{name}' is taken", node.at(name).key, "Rename it.")
        return {n: self.steps.extent(s, node.at(n).position) for n, s in spec.for_each.items()}

    def _add(self, written: WrittenView) -> None:
        name, tensor = written.name, written.view.tensor
        if name in (*self.views, *self.spec.inputs, *self.spec.outputs):
            cause = f"the name '{name}' is taken"
            raise CosmotronError(cause, written.position, "Give the view another.")
        if tensor in self.spec.outputs and self._views_of(tensor):
            cause = f"the output {tensor} has a view already"
            raise CosmotronError(cause, written.position, "Write it through that one.")
        self.views[name] = written

    def _views_of(self, tensor: str) -> list[str]:
        return [name for name, written in self.views.items() if written.view.tensor == tensor]

    def _check_roles(self, viewed: set[str]) -> None:
        for name, access in self.direct.items():
            if name in self.tables:
                cause = f"{name} is a table of integers, which only sizes and views read"
                raise access.error(cause, "Give a size its value, and use the size here.")
            if name in self.spec.outputs and name in viewed:
                remedy = f"Write {self._views_of(name)[0]}[...] here."
                raise access.error(f"the output {name} has a view", remedy)
        for written in self.views.values():
            if written.view.tensor in self.tables:
                cause = f"{written.view.tensor} is a table of integers, so it has no view"
                raise CosmotronError(cause, written.position, "Give the data another tensor.")
        for name in self.transposed:
            if name in self.tables:
                place = self.root.at("mapping", "layout", name).key
                remedy = "Declare it as it lies in memory, and swap its subscripts."
                raise CosmotronError(f"the table {name} cannot be column-major", place, remedy)
        ports = self.spec.mapping.ports
        for name, number in ports.items() if isinstance(ports, dict) else ():
            if name in self.tables and number:
                place = self.root.at("mapping", "ports", name).position
                cause = f"{name} is a table, and tables are read through port 0"
                raise CosmotronError(cause, place, "Remove this entry.")
        for name, format in self.spec.mapping.formats.items():
            if name in self.tables and format != INT32.name:
                place = self.root.at("mapping", "formats", name).position
                raise CosmotronError(f"the table {name} is int32", place, "Remove this entry.")

    def body(self) -> Located:
        """The spec of one round."""
        keys = {k: v for k, v in self.root.value.items() if k not in ("for_each", "views")}
        for key in ("inputs", "outputs"):
            entries: dict[str, Located] = {}
            for name in getattr(self.spec, key):
                for view in map(self.views.__getitem__, self._views_of(name)):
                    entries[view.name] = Located.of(view.shape, view.position)
                if name not in self.hidden:
                    entries[name] = self.root.at(key, name)
            keys[key] = replace(self.root.at(key), value=entries)
        largest = self._largest()
        sizes = {
            name: replace(node, value=largest[name], written="") if name in largest else node
            for name, node in keys["sizes"].value.items()
        }
        keys["sizes"] = replace(keys["sizes"], value=sizes)
        body = replace(self.root, value=keys)
        for path in _BY_TENSOR:
            body = self._handed_to_views(body, path)
        return body

    def _largest(self) -> dict[str, int]:
        """The largest value that each size can take in a round.

        A size that is a rising formula of other sizes is left out, since it follows from theirs.
        """
        bounds = [written.largest for written in self.views.values()]
        most = max((n for bound in bounds for n in bound.values()), default=1)
        largest = {}
        for name, value in self.steps.defined.items():
            growing = all(n > 0 or atom in self.steps.values for atom, n in value.terms)
            if not (value.symbols <= self.spec.sizes.keys() and growing):
                found = min((bound[name] for bound in bounds if name in bound), default=most)
                largest[name] = min(found, self.spec.mapping.limits.get(name, MAX_SIZE))
        return largest

    def _handed_to_views(self, node: Located, path: tuple[str, ...]) -> Located:
        if not isinstance(node.value, dict):
            return node
        if not path:
            given = node.value.items()
            entries = {view: entry for name, entry in given for view in self._views_of(name)}
            return replace(node, value=entries | {n: e for n, e in given if n not in self.hidden})
        if (child := node.get(path[0])) is None:
            return node
        return replace(node, value=node.value | {path[0]: self._handed_to_views(child, path[1:])})

    def around(self, body: System) -> System:
        """The whole design: the compiled `body()` inside the loop over rounds."""
        sizes = {
            name: replace(size, expression=str(self.spec.sizes[name]))
            if name in self.steps.defined
            else size
            for name, size in body.sizes.items()
        }
        for name in self.steps.defined:
            if sizes[name].fixed:
                cause = f"size {name} changes from round to round, but the equations fix it"
                remedy = "Count its tiles with an index, in place of `:` or a factor."
                raise CosmotronError(cause, sizes[name].position, remedy)
        tensors = {
            name: self._tensor(name, key, body, sizes)
            for key in ("inputs", "outputs")
            for name in getattr(self.spec, key)
        }
        _check_page_reads(body, self.views)
        known = {name: size.value for name, size in sizes.items() if size.fixed}
        counters = {name: count.substitute(known) for name, count in self.counters.items()}
        steps = (_with_numbers(step, known) for step in self.steps.steps)
        rounds = Rounds(
            counters=counters,
            steps=tuple(step for step in steps if not _cannot_fail(step, counters, sizes)),
            sums={name: term.substitute(known) for name, term in self.steps.sums.items()},
            views={name: _view_with_numbers(v.view, known) for name, v in self.views.items()},
            tensors=tensors,
            body=body,
        )
        document = self.spec.document()
        return replace(body, sizes=sizes, rounds=rounds, document=document, source=self.root)

    def _tensor(self, name: str, key: str, body: System, sizes: dict[str, Size]) -> Tensor:
        """A tensor as it lies in memory. A number in its shape joins `sizes`."""
        place = self.root.at(key, name).key
        self.steps.extents(name)
        shape = []
        for size in getattr(self.steps.spec, key)[name]:
            shape.append(size if isinstance(size, str) else f"size.{size}")
            if isinstance(size, int):
                sizes[shape[-1]] = Size(shape[-1], size, 1, True, None, place)
        if name in self.tables:
            return Tensor(name, tuple(shape), INT32, False, None, None, place)
        parts = [
            body.tensors[part] for part in (*self._views_of(name), name) if part in body.tensors
        ]
        for part in parts:
            if (part.format, part.blocked_axis) != (parts[0].format, parts[0].blocked_axis):
                cause = (
                    f"{part.name} and {parts[0].name} need {name} in different formats or blocks"
                )
                remedy = f"Set one format, as with --set mapping.formats.{name}=bf16."
                raise CosmotronError(cause, part.position, remedy)
            if part.name in self.views and part.format.is_scaled:
                _check_blocks(self.views[part.name], part)
            if part.name in self.views and part.format.packed > 1:
                _check_bytes(self.views[part.name], part, sizes)
        return replace(parts[0], name=name, shape=tuple(shape), position=place)


def _check_blocks(written: WrittenView, tensor: Tensor) -> None:
    """Refuses a view of an MX tensor that would split its blocks."""
    view, blocked = written.view, tensor.blocked_axis
    rank = len(view.offsets)
    units = [tuple(int(axis == rank + n) for axis in range(rank)) for n in (-2, -1)]
    if (
        list(view.steps[-2:]) != units
        or view.offsets[blocked] != Affine()
        or sum(step[blocked] for step in view.steps) != 1
    ):
        raise CosmotronError(
            f"the view {written.name} cuts across the MX blocks of {view.tensor}",
            written.position,
            "Keep the last two axes in their places, and the blocked one whole. Or store it "
            f"otherwise, as with --set mapping.formats.{view.tensor}=bf16.",
        )


def _check_bytes(written: WrittenView, tensor: Tensor, sizes: Mapping[str, Size]) -> None:
    """Refuses a view of a 4-bit tensor whose rows may start in the middle of a byte."""
    view, fixed = written.view, {name: size.value for name, size in sizes.items() if size.fixed}
    start = view.offsets[-1].substitute(fixed)
    if start % 2 != Affine() or any(step[-1] % 2 for step in view.steps[:-1]):
        wider = "int8" if tensor.format.is_integer else "mxfp8"
        raise CosmotronError(
            f"rows of the view {written.name} may start inside a byte of {view.tensor}, which is "
            f"{tensor.format}",
            written.position,
            "Use even offsets along its last axis. Or store it otherwise, as with "
            f"--set mapping.formats.{view.tensor}={wider}.",
        )


def _check_page_reads(body: System, views: Mapping[str, WrittenView]) -> None:
    for part in body.expressions():
        load = part.operation
        if not (isinstance(load, Load) and load.tensor in views):
            continue
        if paging := views[load.tensor].view.paging:
            if any(window.taps for window in load.windows):
                cause = f"{load.tensor} is paged, so its axes cannot be merged"
                raise CosmotronError(cause, part.position, "Leave mapping.merge out.")
            tensor, window = body.tensors[load.tensor], load.windows[paging.axis]
            size = tensor.shape[paging.axis]
            # A loader can put a tile together from the rows of several pages.
            joins = paging.axis == len(tensor.shape) - 2 and not tensor.format.is_scaled
            crosses = paging.length % window.length and not joins
            if crosses or window.step > 1 or window.start % window.length != Affine():
                raise CosmotronError(
                    f"tiles of {window.length} along {size} cross the pages of {load.tensor}",
                    part.position,
                    f"Give {size} a tile that divides {paging.length}, and no offset in elements.",
                )


def _cannot_fail(step: Step, counters: Mapping[str, Affine], sizes: Collection[str]) -> bool:
    if not isinstance(step, Require):
        return False

    def never_negative(value: Affine) -> bool:
        factors = dict(value.terms)
        least = value.substitute({c: n - 1 for c, n in counters.items() if factors.get(c, 0) < 0})
        rising = (n > 0 and (atom in counters or atom in sizes) for atom, n in least.terms)
        return least.constant >= 0 and all(rising)

    above = step.low is None or never_negative(step.value - step.low)
    return above and never_negative(step.high - step.value)


def _with_numbers(step: Step, known: Mapping[str, int]) -> Step:
    match step:
        case Lookup():
            return replace(step, subscripts=tuple(s.substitute(known) for s in step.subscripts))
        case Define():
            return replace(step, value=step.value.substitute(known))
        case Require():
            value, high = step.value.substitute(known), step.high.substitute(known)
            return replace(step, value=value, high=high)


def _view_with_numbers(view: View, known: Mapping[str, int]) -> View:
    paging = view.paging
    if paging:
        paging = replace(paging, first=tuple(s.substitute(known) for s in paging.first))
    return replace(view, offsets=tuple(o.substitute(known) for o in view.offsets), paging=paging)
