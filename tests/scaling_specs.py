"""Families of specs that grow with a count, up to the limits of the language."""

import yaml

from cosmotron.lang.load import system_from_document

LINE = {
    "name": "line",
    "sizes": {"N": 12},
    "inputs": {"X": ["N"]},
    "outputs": {"Y": ["N"]},
    "indices": {"i": "N"},
    "mapping": {"space": ["i"], "array": [2]},
}
ROWS = LINE | {"inputs": {"X": ["N", "N"]}, "indices": {"i": "N", "j": "N"}}


def spec(lines, base=LINE, **keys):
    return base | keys | {"recurrences": "\n".join(lines) + "\n"}


def system(document):
    return system_from_document(document)


def saved(document, folder):
    path = folder / "spec.yaml"
    path.write_text(yaml.safe_dump(document, sort_keys=False))
    return path


def chain(count, step="# + 1"):
    """Each variable applies `step` to the one before, which `#` stands for."""
    steps = (f"v{n + 1}(i) = {step.replace('#', f'v{n}(i)')}" for n in range(count))
    return ["v0(i) = X[i]", *steps, f"Y[i] = v{count}(i)"]


def intervals(count):
    """Parameters for `between`. The intervals overlap, and leave gaps."""
    starts = {f"a{n}": 5 * n % 9 for n in range(count)}
    return starts | {f"b{n}": 5 * n % 9 + n % 3 - 1 for n in range(count)}


def between(number):
    return f"a{number} <= i <= b{number}"
