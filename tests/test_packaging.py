"""The package works away from its checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder]
    subprocess.run([*build, CHECKOUT], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_carries_the_data_folders_and_the_licence(wheel):
    carried = set(zipfile.ZipFile(wheel).namelist())
    needed = {
        f"cosmotron/data/{path.relative_to(CHECKOUT)}"
        for folder in ("constraints", "designs", "sim", "templates")
        for path in (CHECKOUT / folder).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert {name for name in carried if name.startswith("cosmotron/data/")} == needed
    assert {"cosmotron/py.typed", "cosmotron/lang/load.py"} <= carried
    assert any(name.endswith("/LICENSE") for name in carried)


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_attention(source, wheel, tmp_path):
    environment = os.environ | {"COSMOTRON_CACHE": str(tmp_path / "cache"), "PYTHONPATH": ""}

    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "-q", wheel if source == "wheel" else f"git+{CHECKOUT.as_uri()}")
    rng = np.random.default_rng(0)
    q, k, v = rng.normal(size=(3, 1, 11, 4)).astype(np.float16).astype(float)
    np.savez(tmp_path / "in.npz", Q=q, K=k, V=v)
    small = ["sizes.D=4", "mapping.array=[2]", "mapping.tile={Sq: 2, Skv: 4}"]
    spec = ["flashattn.yaml", "--style", "weight-stationary", *(f"--set={key}" for key in small)]
    run("env/bin/cosmotron", "tools", "install")
    run("env/bin/cosmotron", "gen", *spec)
    run("env/bin/cosmotron", "verify", *spec)
    weights = np.exp(q @ k.mT / 2)
    for target in ("rtl", "hls"):
        files = ["--inputs", "in.npz", "--outputs", f"{target}.npz"]
        run("env/bin/cosmotron", "run", *spec, "--on", target, *files)
        found = np.load(tmp_path / f"{target}.npz")["O"]
        np.testing.assert_allclose(found, weights @ v / weights.sum(-1, keepdims=True), atol=2e-3)
