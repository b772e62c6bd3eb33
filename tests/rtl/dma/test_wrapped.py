"""The loaders that are built around another: for windows with steps, and with taps."""

import random
from dataclasses import replace

import numpy as np
import pytest

from cosmotron.ops import meaning
from cosmotron.ops.number_systems import EXACT
from cosmotron.plan.dma import plan_dma
from cosmotron.poly.affine import Affine
from cosmotron.rtl.dma.engines import engine
from cosmotron.schedule import build_network
from tests.rtl.dma.bench import PAD, Memory, Reading, Tensor, run
from tests.running.test_merge import FORMS, layer
from tests.running.test_windows import PLANE, STEPS, spec


class Wrapped(Reading):
    """Reads as a process of a system does, and compares with the meaning of its `Load`."""

    def __init__(self, system, name):
        network = build_network(system)
        process = next(p for p in network.processes if p.name == name)
        self.load, dma = process.operation, plan_dma(network, process)
        dma = replace(dma, elements=replace(dma.elements, pad_bits=PAD))
        tensor = Tensor(system.shape(self.load.tensor), dma.elements.element_bits, gap=1)
        reaches = [window.reach + window.tap_reach - 1 for window in self.load.windows]
        starts = [(0,) * len(reaches), *tensor.scattered(reaches, 6, random.Random(0))]
        super().__init__(dma.elements, tensor, starts, stalls=0.3, unit=engine(dma))
        self.stream = process.output

    def check(self, image):
        tile, name = self.stream.tile, self.load.tensor
        stored = {name: self.tensor.view(image).astype(float)}
        for number, starts in enumerate(self.starts):
            pairs = zip(self.load.windows, starts, strict=True)
            load = replace(self.load, windows=[replace(w, start=Affine.of(n)) for w, n in pairs])
            expected = meaning.produce(load, tile, {}, {}, stored, {name: PAD}, EXACT)
            beats = self.beats[number * self.stream.beats :][: self.stream.beats]
            rows, cols = expected.rows[0], expected.cols[0]
            assert {(beat.last_row, beat.last_col) for beat in beats} == {(rows - 1, cols - 1)}
            assert [beat.last for beat in beats] == [0] * (len(beats) - 1) + [1]
            got = np.array([list(beat.data) for beat in beats]).reshape(tile.rows, -1)
            np.testing.assert_array_equal(got[:rows, :cols], expected.data[0, :rows, :cols])


def test_steps_along_both_axes():
    reader = Wrapped(spec(STEPS, tile={"P": 4, "Q": 5}, **PLANE), "X_load")
    assert not run(Memory(latency=3, stalls=0.3), reader)


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("plain", "X_load"),
        ("every other filter", "F_load"),
        pytest.param("dilated, with pieces of two beats", "X_load", marks=pytest.mark.long),
        pytest.param("column-major weights", "F_load", marks=pytest.mark.long),
    ],
)
def test_taps(form, name):
    assert not run(Memory(latency=3, stalls=0.3), Wrapped(layer(**FORMS[form]), name))
