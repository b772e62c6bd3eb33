"""Small builds of the bundled designs, and the checks that every hardware test makes."""

import numpy as np
import pytest

import cosmotron
from tests.oracles import ORACLES


class Build:
    """One generated design. Every check on it uses the same files."""

    def __init__(self, name, folder, style=None, sizes=None, **mapping):
        overrides = [f"mapping.{key}={value}" for key, value in mapping.items()]
        overrides += [f"sizes.{size}={value}" for size, value in (sizes or {}).items()]
        self.name = name
        self.system = cosmotron.load(name, style=style, overrides=overrides)
        generated = cosmotron.generate(self.system, folder / "design")
        self.directory, self.report = generated.directory, generated.report

    def verify(self, **options):
        """Under cocotb: stalls, guard bytes, equality with the model and closeness to float64."""
        result = cosmotron.verify(self.directory, **{"runs": 0, "faults": False, **options})
        assert result.cases
        assert [case.failure for case in result.cases] == [None] * len(result.cases)
        return result

    def agrees_with_numpy(self, inputs, tolerance, targets=("rtl",)):
        """The targets equal the model bit for bit, and that is close to a plain formula."""
        params = {name: param.value for name, param in self.system.params.items()}
        model = cosmotron.run(self.directory, inputs, on="model").outputs
        for name, exact in ORACLES[self.name](inputs, params).items():
            assert np.linalg.norm(model[name] - exact) <= tolerance * np.linalg.norm(exact)
        for target in targets:
            run = cosmotron.run(self.directory, inputs, on=target)
            for name, expected in model.items():
                assert run.outputs[name].tobytes() == expected.tobytes(), (target, name)
        return run


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    def make(name, style=None, sizes=None, **mapping):
        return Build(name, tmp_path_factory.mktemp(name), style, sizes, **mapping)

    return make


@pytest.fixture
def halves():
    """Seeded FP16 tensors of the given shapes."""
    rng = np.random.default_rng(0)
    return lambda **shapes: {n: np.float16(rng.standard_normal(s)) for n, s in shapes.items()}
