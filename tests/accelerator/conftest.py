import pytest

from cosmotron.project.accelerator import build_accelerator
from cosmotron.project.directory import write_design
from tests.accelerator import kernels


@pytest.fixture(scope="session")
def several(tmp_path_factory):
    """The folder of an accelerator with two products, a vector kernel and one with rounds."""
    folder = tmp_path_factory.mktemp("several") / "design"
    chosen = kernels.kernel_set(kernels.LINEAR, kernels.SCORES, kernels.CENTRE, kernels.GATHER)
    write_design(build_accelerator(chosen), folder)
    return folder
