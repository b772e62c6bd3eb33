"""What a program can depend on: public names, arguments, flags, JSON keys, ports and the driver.

Each fact is one line of text, so a later release keeps an earlier one's promises if it has all of
its lines. `python tests/compatibility/surface.py FOLDER` records the installed release there.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import typer

import cosmotron
from cosmotron.cli import app, main

FIRST_RELEASE = Path(__file__).parent / "first_release"
SPEC = FIRST_RELEASE / "spec.yaml"
TENSORS = ["--inputs", "inputs.npz"]
COMMANDS = {
    "check": ["check", SPEC],
    "gen": ["gen", SPEC, "-o", "design"],
    "gen mpi": ["gen", SPEC, "--emit", "mpi", "-o", "program"],
    "run model": ["run", SPEC, *TENSORS, "--outputs", "outputs.npz"],
    "run rtl": ["run", "design", "--on", "rtl", *TENSORS],
    "run chiplets": ["run", SPEC, "--on", "chiplets", *TENSORS],
    "verify": ["verify", "design", "--runs", "1", "--no-faults"],
    "synth": ["synth", "design", "--target", "xilinx"],
    "tune": ["tune", SPEC, "--multipliers", "2", "-o", "mapping.yaml"],
    "view": ["view", SPEC, "-o", "page.html"],
    "list": ["list"],
    "new": ["new", "gemm"],
    "error": ["check", SPEC, "--set", "sizes.M=x +"],
}
# What these hold is named after the compiler's or a tool's own parts.
OPEN_ENDED = ("files", "primitives", "mapping")


def python_api():
    for name in cosmotron.__all__:
        yield name
        thing = getattr(cosmotron, name)
        if inspect.isfunction(thing):
            yield from _arguments(name, thing)
        else:
            fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
            own = {*vars(thing), *thing.__annotations__, *(field.name for field in fields)}
            yield from (f"{name}.{member}" for member in sorted(own) if member[0] != "_")
            bases = (base.__name__ for base in thing.__mro__[1:])
            yield from (f"{name} is a {base}" for base in bases)


def _arguments(name, function):
    required = []
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind == argument.POSITIONAL_OR_KEYWORD:
            yield f"{name}: argument {place} is {argument.name}"
        if argument.default is not argument.empty:
            yield f"{name}: {argument.name}={argument.default!r}"
        elif argument.kind == argument.VAR_KEYWORD:
            yield f"{name}: takes options"
        else:
            required.append(argument.name)
    yield f"{name}: needs {', '.join(required)}"


def command_line(command=None, words="cosmotron"):
    command = command or typer.main.get_command(app)
    for parameter in command.params:
        flags = (flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag[0] == "-")
        yield from (f"{words} {flag}" for flag in flags)
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_line(inner, f"{words} {name}")


def json_keys(name):
    """Runs one of `COMMANDS` in the current folder, which has the inputs and earlier results."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main([*map(str, COMMANDS[name]), "--json"])
    return sorted(set(_keys(json.loads(printed.getvalue()), f"{name}: ")))


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}{key}"
            if key not in OPEN_ENDED:
                yield from _keys(item, f"{path}{key}.")


def design_interface(folder):
    report = json.loads((folder / "report.json").read_text())
    verilog = (folder / "rtl" / f"{report['top']}.v").read_text()
    yield from re.findall(r"^  ((?:input|output) wire .*?),?$", verilog, re.MULTILINE)
    for register in report["registers"]:
        yield from (f"register {register['offset']}: {key}={register[key]}" for key in register)
    header = (folder / "host" / f"{report['top']}_driver.h").read_text()
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", header, flags=re.DOTALL)
    yield from (" ".join(line.split()) for line in code.splitlines() if line.strip())


def record(folder):
    rng = np.random.default_rng(0)
    shapes = {"A": (9, 11), "B": (11, 3), "bias": (3,)}
    inputs = {name: rng.normal(size=shape).astype(np.float16) for name, shape in shapes.items()}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        np.savez("inputs.npz", **inputs)
        facts = {"python": list(python_api()), "flags": list(command_line())}
        facts |= {name: json_keys(name) for name in COMMANDS}
        facts["design"] = list(design_interface(Path("design")))
        with tarfile.open(folder / "generated.tar.xz", "w:xz") as archive:
            for name in ("design", "program", "inputs.npz", "outputs.npz"):
                archive.add(name, filter=_without_history)
        shutil.copy("mapping.yaml", folder)
    (folder / "surface.json").write_text(json.dumps(facts, indent=0) + "\n")


def _without_history(member):
    member.mtime, member.uname, member.gname = 0, "", ""
    return None if member.name.endswith("verify.xml") else member


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
