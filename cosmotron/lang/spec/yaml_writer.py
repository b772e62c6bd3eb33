"""Writes a spec's data as YAML, laid out like the bundled designs."""

import io
import math
import re
from collections.abc import Mapping
from typing import Any

import yaml

_WIDTH = 100
_ONE_KEY_A_LINE = ("mapping", "styles")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# The reader takes `09` and `1e5` for numbers, which YAML 1.1 does not, so as text they need quotes.
_Dumper.add_implicit_resolver("!number", re.compile(r"[-+]?[\d._]+([eE][-+]?\d+)?$"), None)


def spec_text(document: Mapping[str, Any]) -> str:
    root = _Dumper(io.StringIO(), sort_keys=False).represent_data(document)
    return _text(_laid_out(root, 0, may_share_a_line=False))


def _laid_out(node: yaml.Node, column: int, may_share_a_line: bool) -> yaml.Node:
    """A map stands on one line if it fits there, and needs no quotes for it."""
    if isinstance(node, yaml.ScalarNode):
        node.style = "|" if "\n" in node.value else None
    elif isinstance(node, yaml.CollectionNode):
        node.flow_style = True
        line = _text(node).rstrip()
        fits = may_share_a_line and column + len(line) <= _WIDTH and "'" not in line
        if isinstance(node, yaml.MappingNode) and node.value and not fits:
            node.flow_style = False
            for key, child in node.value:
                _laid_out(child, len(key.value) + 6, key.value not in _ONE_KEY_A_LINE)
    return node


def _text(node: yaml.Node) -> str:
    text: str = yaml.serialize(node, Dumper=_Dumper, width=math.inf, allow_unicode=True)
    return text
