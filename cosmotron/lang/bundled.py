"""The designs that come with the package."""

import itertools
import os
import re
from pathlib import Path

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs.output_files import replacing
from cosmotron.lang.load import bundled_designs


def summaries() -> dict[str, str]:
    """Each design's name, and the first sentence of its opening comment."""
    found = {}
    for name, path in bundled_designs().items():
        lines = path.read_text(encoding="utf-8").splitlines()
        comment = itertools.takewhile(lambda line: line.startswith("#"), lines)
        text = " ".join(line.lstrip("# ") for line in comment)
        found[name] = re.split(r"(?<=\.) ", text)[0]
    return found


def copy_design(name: str, source: str | None = None, target: Path | None = None) -> Path:
    """Copies the bundled design `source`, or else `name`, to a new spec called `name`."""
    name = name.removesuffix(".yaml")
    original = (source or name).removesuffix(".yaml")
    known = bundled_designs()
    if original not in known:
        rename = "" if source else f" To name a copy, write `cosmotron new {name} --from gemm`."
        raise CosmotronError(
            f"No bundled design is called '{original}'.", remedy=suggest(original, known) + rename
        )
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise CosmotronError(
            f"'{name}' cannot name a design.",
            remedy="Start with a letter, and go on with letters, digits and underscores.",
        )
    text = known[original].read_text(encoding="utf-8")
    target = target or Path(f"{name}.yaml")
    if os.path.lexists(os.path.realpath(target)) or target.is_symlink():
        cause = "This file exists already."
        raise CosmotronError(cause, Position(str(target)), "Give -o another file name.")
    with replacing(target) as scratch:
        scratch.write_text(re.sub(r"(?m)^name:.*$", f"name: {name}", text), encoding="utf-8")
    return target
