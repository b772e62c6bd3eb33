"""Sets up a checkout with nothing but Python, then generates and verifies attention."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 11)
ROOT = Path(__file__).resolve().parent
EXAMPLE = ["flashattn", "--style", "weight-stationary", "--set", "mapping.array=[2]"]
EXAMPLE_FOLDER = "build/first-attention"


def step(*command: str) -> None:
    print(f"$ {shlex.join(command)}", flush=True)
    code = subprocess.run(command, cwd=ROOT).returncode
    if code:
        sys.exit(code)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setup-only", action="store_true", help="leave out the example")
    options = parser.parse_args()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Cosmotron needs Python 3.11 or later. Run this script with such a Python.")
    if not (ROOT / ".venv" / "bin" / "pip").exists():
        step(sys.executable, "-m", "venv", ".venv")
    step(".venv/bin/python", "-m", "pip", "install", "--quiet", "--editable", ".[dev]")
    step(".venv/bin/cosmotron", "tools", "install")
    if not options.setup_only:
        step(".venv/bin/cosmotron", "gen", *EXAMPLE, "-o", EXAMPLE_FOLDER)
        step(".venv/bin/cosmotron", "verify", EXAMPLE_FOLDER)
        print("Ready. `source .venv/bin/activate` puts `cosmotron` on the PATH.")


if __name__ == "__main__":
    main()
