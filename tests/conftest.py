"""Fixtures that all tests share."""

import os
from pathlib import Path

import pytest

from cosmotron.tools.programs import VERILATOR, MissingTool

CHECKOUT = Path(__file__).resolve().parent.parent


def pytest_configure():
    # One cache for all workers and all runs of the tests, apart from the user's own.
    os.environ.setdefault("COSMOTRON_CACHE", str(CHECKOUT / "build" / "test-cache"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skips a test that needs Icarus or Yosys where it is missing, as it is on some platforms."""
    try:
        return (yield)
    except MissingTool as missing:
        if missing.package == VERILATOR:
            raise
        pytest.skip(missing.cause)


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def shared_data():
    """Gives the path of a data file that the repository does not carry, or skips the test."""

    def find(name):
        path = CHECKOUT.parent / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"needs ../shared/data/{name}, which is not in the repository")
        return path

    return find


@pytest.fixture(scope="session")
def tiny_design(tmp_path_factory):
    """A generated GEMM that Verilator builds in seconds. Copy the folder before changing it."""
    import cosmotron

    overrides = ["mapping.array=[1,2]", "mapping.tile={M: 2, N: 2, K: 2}", "mapping.bus=64"]
    folder = tmp_path_factory.mktemp("tiny") / "design"
    return cosmotron.generate("gemm", folder, overrides=overrides).directory
