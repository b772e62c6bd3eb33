"""Layers a style, a mapping file and command-line options over a spec. Later layers win."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.inputs.yaml_reader import read_file, read_text
from cosmotron.lang.spec.schema import validate


def apply_overrides(
    spec: Located,
    flags: Mapping[str, str | None] | None = None,
    mapping: str | Path | None = None,
    settings: Sequence[str] = (),
) -> Located:
    """The spec with its mapping flattened: the style in force remains only as a name.

    `flags` has the mapping keys that an option of the same name gives.
    """
    if not isinstance(spec.value, dict):
        remedy = "A spec is a YAML map with the keys name, sizes, inputs, outputs and so on."
        raise CosmotronError("this is not a spec", spec.position, remedy)
    layers = [] if mapping is None else [_mapping_file(Path(mapping))]
    for key, value in (flags or {}).items():
        if value is not None:
            layers.append(Located(value, Position(f"--{key}")).under(["mapping", key]))
    layers += [_setting(text, spec) for text in settings]

    # Any layer may choose or define the style, which itself lies beneath them all.
    unstyled = reduce(Located.merged, layers, spec)
    chosen = validate(unstyled).mapping.style
    styles = unstyled.at("mapping").get("styles")
    known = styles.value if styles else {}
    if chosen is None:
        return unstyled
    if chosen not in known:
        place = unstyled.at("mapping", "style").position
        remedy = suggest(chosen, known) if known else "This spec has no `styles`."
        raise CosmotronError(f"unknown style '{chosen}'", place, remedy)
    if known[chosen].value is not None:
        layers.insert(0, known[chosen].under(["mapping"]))
    root = reduce(Located.merged, layers, spec)
    keys = root.at("mapping")
    keys = replace(keys, value=keys.value | {"styles": Located.of({chosen: {}}, keys.position)})
    return replace(root, value=root.value | {"mapping": keys})


def _mapping_file(path: Path) -> Located:
    root = read_file(path)
    if not isinstance(root.value, dict):
        remedy = "Write keys and values, such as `space: [j]`."
        raise CosmotronError("this file holds no mapping", root.position, remedy)
    if "mapping" in root.value:
        for key, node in root.value.items():
            if key != "mapping":
                remedy = "Indent it under `mapping:`. Use --set for other keys of the spec."
                raise CosmotronError(f"{key!r} stands outside `mapping`", node.key, remedy)
        root = root.value["mapping"]
    return root.under(["mapping"])


def _setting(text: str, spec: Located) -> Located:
    dotted, equals, value = text.partition("=")
    path = [key.strip() for key in dotted.split(".")]
    if not (equals and value.strip() and all(path)) or len(path) > limits.NESTING:
        remedy = "Write, for example, --set sizes.N=66 or --set 'mapping.array=[2,2]'."
        raise CosmotronError(f"expected KEY=VALUE, found {text!r}", Position("--set"), remedy)
    source = f"--set {dotted.strip()}"
    if len(value) > limits.FILE_BYTES:
        cause = f"the value is larger than {limits.FILE_BYTES // 1024} KiB"
        raise CosmotronError(cause, Position(source), "Shorten it.")
    node = read_text(value, Position(source, 1, len(dotted) + 2))
    for depth in reversed(range(len(path))):
        column = 1 + sum(len(key) + 1 for key in dotted.split(".")[:depth])
        place = Position(source, 1, column)
        node = Located({path[depth]: replace(node, key_position=place)}, place)
    if len(path) == 2 and path[0] in ("sizes", "params"):
        declared = spec.at(path[0]).value if spec.get(path[0]) else {}
        if isinstance(declared, dict) and path[1] not in declared:
            cause = f"unknown {path[0][:-1]} {path[1]!r}"
            raise CosmotronError(cause, node.at(*path).key, suggest(path[1], declared))
    return node
