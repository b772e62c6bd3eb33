import pytest

from cosmotron.soc.requirements import MissingSocPart, find_soc_tools


@pytest.fixture(scope="session")
def soc_tools():
    try:
        find_soc_tools(for_board=True)
    except MissingSocPart as missing:
        pytest.skip(missing.cause)
