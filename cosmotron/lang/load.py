"""From a spec's text, or its data, to a `System`."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs.located import Located
from cosmotron.inputs.yaml_reader import read_file
from cosmotron.ir.reserved import design_name
from cosmotron.ir.system import Param, System
from cosmotron.lang.equations import index_arithmetic
from cosmotron.lang.equations.column_major import as_in_memory, column_major, transposed_back
from cosmotron.lang.equations.edge_tiles import with_edge_tiles
from cosmotron.lang.equations.merging import check_merge, without_sums
from cosmotron.lang.equations.reductions import expand_reductions
from cosmotron.lang.equations.rules import rule_of
from cosmotron.lang.equations.scope import Scope, require_known
from cosmotron.lang.equations.sizes import SizeTable
from cosmotron.lang.equations.splitting import free_index, oversized, split
from cosmotron.lang.equations.syntax import Statement, parse_expression, parse_recurrences
from cosmotron.lang.equations.typecheck import check_types
from cosmotron.lang.factor_widths import with_narrow_factors, with_zero_points
from cosmotron.lang.python.spec import PythonSpec, document_of
from cosmotron.lang.rounds.for_each import ForEach
from cosmotron.lang.rounds.padded_views import padded_windows, written_out
from cosmotron.lang.spec.mapping import space_time
from cosmotron.lang.spec.overrides import apply_overrides
from cosmotron.lang.spec.schema import Spec, validate
from cosmotron.lang.units import with_sized_units
from cosmotron.poly.affine import ALWAYS, NEVER
from cosmotron.resources import DESIGNS


def bundled_designs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(DESIGNS.glob("*.yaml"))}


def find_spec(spec: str | Path) -> Path:
    """The file at this path or, where there is none, the bundled design of this name."""
    # Unlike Path's methods, these answer False for a name that the system refuses.
    exists, is_directory = os.path.exists(spec), os.path.isdir(spec)  # noqa: PTH110, PTH112
    if exists and not is_directory:
        return Path(spec)
    name, designs = str(spec).removesuffix(".yaml"), bundled_designs()
    if name in designs:
        return designs[name]
    cause = "this is a directory, not a spec" if exists else "no such file or bundled design"
    raise CosmotronError(cause, Position(str(spec)), suggest(name, designs))


def load_system(
    spec: str | Path | PythonSpec,
    *,
    style: str | None = None,
    format: str | None = None,
    mapping: str | Path | None = None,
    overrides: Sequence[str] = (),
    device: str | Path | None = None,
) -> System:
    """Reads and checks a spec. `mapping` is a file, and each override is `KEY=YAML`."""
    root = document_of(spec) if isinstance(spec, PythonSpec) else read_file(find_spec(spec))
    flags = {"style": style, "format": format, "device": None if device is None else str(device)}
    return _system(apply_overrides(root, flags, mapping, overrides))


def system_from_document(document: Mapping[str, Any], file: str | Path = "<spec>") -> System:
    """Checks a spec given as plain data, such as a `System.document`. Errors name `file`."""
    return _system(apply_overrides(Located.of(document, Position(str(file)))))


def resized(
    system: System, sizes: Mapping[str, int], params: Mapping[str, float] | None = None
) -> System:
    """The same design with other values. Derived sizes follow, and must agree if they are given."""
    root = system.source or Located.of(system.document, system.position)
    require_known(sizes, system.sizes, "size", root.at("sizes"))
    require_known(params or {}, system.params, "parameter", root.at("params"))
    steady = {n: size for n, size in validate(root).sizes.items() if n not in system.round_sizes}
    table = SizeTable(steady, root.at("sizes"))
    plain = table.solve({name: int(value) for name, value in sizes.items()})
    reals = {name: float(value) for name, value in (params or {}).items()}
    for key, values in (("sizes", plain), ("params", reals)):
        for name, value in values.items():
            old = root.at(key, name)
            root = root.merged(Located(value, old.position, old.key).under([key, name]))
    result = _system(root, system.params)
    for name, wanted in sizes.items():
        size = result.sizes[name]
        if size.value != wanted:
            formula = f"{size.expression} = " if size.expression else ""
            cause = f"size {name} is {formula}{size.value}, so it cannot be {wanted}"
            raise CosmotronError(cause, size.position, "Check the shapes of the tensors.")
    return result


def with_mapping(
    system: System, keys: Mapping[str, Any], origin: Position | None = None, *, over: bool = False
) -> System:
    """The system under more mapping keys. Those that it has stay, unless these go `over` them."""
    root = system.source or Located.of(system.document, system.position)
    added = Located.of(keys, origin or system.position)
    own = _as_given(root.get("mapping") or Located({}, added.position))
    mapping = own.merged(added) if over else added.merged(own)
    return _system(replace(root, value=root.value | {"mapping": mapping}))


def without_mapping(system: System, keys: Collection[str]) -> System:
    """The system as if its mapping had never given these keys."""
    root = system.source or Located.of(system.document, system.position)
    mapping = root.get("mapping") or Located({}, system.position)
    kept = {key: node for key, node in mapping.value.items() if key not in keys}
    return _system(replace(root, value=root.value | {"mapping": replace(mapping, value=kept)}))


def _as_given(node: Located) -> Located:
    """Without the keys that have no value."""
    if not isinstance(node.value, dict):
        return node
    children = node.value.items()
    return replace(node, value={k: _as_given(v) for k, v in children if v.value is not None})


def _system(root: Located, built: Mapping[str, Param] | None = None) -> System:
    """`built` has the parameters of an earlier compilation, whose kinds they keep."""
    spec = validate(root)
    windows = padded_windows(spec, root)
    if windows or not (spec.views or spec.for_each):
        return _plain_system(spec, root, built or {}, windows=windows)
    loop = ForEach(spec, root)
    body = loop.body()
    return loop.around(_plain_system(validate(body), body, built or {}, loop.steps.fixed))


def _plain_system(
    spec: Spec,
    root: Located,
    built: Mapping[str, Param],
    fixed: Collection[str] = (),
    windows: Mapping[str, Statement] = {},
) -> System:
    """Compiles a spec without rounds. The sizes in `fixed` become compile-time constants."""
    transposed = column_major(spec, root)
    written = parse_recurrences(root.at("recurrences"))
    statements = [transposed_back(written_out(s, windows), transposed) for s in written]
    domain_syntax = parse_expression(root.at("domain")) if spec.domain else None
    check_merge(spec, root, domain_syntax)
    statements = [without_sums(statement, spec.mapping.merge) for statement in statements]
    declared = as_in_memory(spec, transposed)
    scope = Scope(declared, root, statements, domain_syntax, built)
    for index, size in spec.mapping.split.items():
        declared = _with_index(declared, index, size, root.at("mapping", "split", index))
        statements = split(statements, index, size, scope)
        scope = Scope(declared, root, statements, domain_syntax, built)
    if spec.mapping.space is None and (whole := oversized(statements, scope)):
        keys = {"mapping": {"split": {free_index(whole, spec.document()): whole}}}
        root = root.merged(Located.of(keys, scope.sizes[whole].position))
        return _plain_system(validate(root), root, built, fixed, windows)
    scope.sizes |= {name: replace(scope.sizes[name], fixed=True) for name in fixed}
    scope.tensors |= {name: replace(scope.tensors[name], column_major=True) for name in transposed}
    domain = index_arithmetic.condition(domain_syntax, scope) if domain_syntax else ALWAYS
    if domain == NEVER:
        place = root.at("domain").position
        raise CosmotronError("the domain holds nowhere", place, "Check the condition.")
    rules = expand_reductions([rule_of(s, scope) for s in statements], scope, domain)
    variables, typed = check_types(rules, scope)
    params = scope.params if built else with_zero_points(typed, scope.params)
    equations = with_narrow_factors(typed, params, scope.real)
    stored = {s.target.text for s in statements if s.target.kind == "access"}
    for name, tensor in scope.tensors.items():
        if tensor.is_output and name not in stored:
            remedy = f"Add one, as {name}[...] = VALUE."
            raise CosmotronError(f"no equation writes the output {name}", tensor.position, remedy)
    return System(
        name=design_name(spec.name),
        sizes=scope.sizes,
        params=params,
        tensors=scope.tensors,
        indices=scope.indices,
        domain=domain,
        variables=variables,
        equations=with_sized_units(with_edge_tiles(equations, scope), statements, scope),
        mapping=space_time(scope),
        document=spec.document(),
        position=root.key_position or Position(root.position.file),
        warnings=tuple(_warnings(scope, statements)),
        source=root,
    )


def _with_index(spec: Spec, index: str, size: str, node: Located) -> Spec:
    if index in (*spec.sizes, *spec.params, *spec.indices):
        raise CosmotronError(f"the spec already uses '{index}'", node.key, "Give a new name.")
    if size not in spec.sizes:
        raise CosmotronError(f"unknown size '{size}'", node.position, suggest(size, spec.sizes))
    return spec.model_copy(update={"indices": spec.indices | {index: size}})


def _warnings(scope: Scope, statements: list[Statement]) -> Iterator[str]:
    spec, root = scope.spec, scope.root
    yield from scope.warnings
    if (name := design_name(spec.name)) != spec.name:
        place = root.at("name").position
        yield f"{place}: Verilog or C++ reserves '{spec.name}', so the design is called {name}"
    used = {(part.kind, part.text) for s in statements for part in s.value.walk()}
    for name in spec.inputs:
        if ("access", name) not in used:
            yield f"{scope.tensors[name].position}: no equation reads the input {name}"
    for name in scope.variables:
        if ("call", name) not in used:
            first = next(s.target for s in statements if s.target.is_call(name))
            yield f"{first.position}: no equation reads the variable {name}"
    for name, limit in spec.mapping.limits.items():
        if (value := scope.sizes[name].value) > limit:
            place = root.at("mapping", "limits", name).position
            yield f"{place}: size {name} is {value}, past its limit of {limit}"
