import pytest

import cosmotron
from tests.models import networks


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a model whose file is gone."""
    root = tmp_path_factory.mktemp("encoder")
    path = networks.encoder(root)
    options = {"shapes": {"ids": (1, 5)}, "overrides": networks.MAPPING}
    folder = cosmotron.generate(path, root / "design", **options).directory
    path.unlink()
    return folder


@pytest.fixture(scope="session")
def decoder(tmp_path_factory):
    root = tmp_path_factory.mktemp("decoder")
    shapes = {name: array.shape for name, array in networks.prompt().items()}
    options = {"shapes": shapes, "overrides": networks.MAPPING, "context": 16}
    return cosmotron.generate(networks.decoder(root), root / "design", **options).directory
