"""The tutorial's commands, run as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).resolve().parent.parent / "docs" / "tutorial.md"


def test_the_commands_run_and_print_what_the_text_says(tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text(), re.M | re.S)
    (tmp_path / "dense.yaml").write_text(next(text for kind, text in blocks if kind == "yaml"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = []
    for script in (text for kind, text in blocks if kind == "sh"):
        done = subprocess.run(
            ["sh", "-e", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, script + done.stdout + done.stderr
        printed.append(done.stdout)
    assert "y stays in each PE" in printed[0]
    assert "W stays in each PE" in printed[2]
    assert "y moves from PE to PE along k" in printed[2]
    assert "PASSED" in printed[3]
