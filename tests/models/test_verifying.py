import shutil

import numpy as np

import cosmotron
from cosmotron.models import verifying
from tests.models.importer.graphs import normal


def test_a_sound_model_passes_in_rtl(encoder):
    result = cosmotron.verify(encoder, seed=3)
    assert result.passed and result.departing_layer is None
    assert [case.name for case in result.cases[-3:]] == ["layer MatMul_c", "output y", "rtl"]
    assert 0 < result.cases[-2].error < 3e-3


def test_a_wrong_weight_is_traced_to_its_layer(encoder, tmp_path):
    weights = shutil.copytree(encoder, tmp_path / "copy") / "model" / "weights.bin"
    image = np.fromfile(weights, np.float16)
    image[np.isin(image, normal(6, 5, seed=2).astype(np.float16))] *= 2
    image.tofile(weights)
    result = cosmotron.verify(tmp_path / "copy", sim="none", junit=tmp_path / "verify.xml")
    assert not result.passed and result.departing_layer == "MatMul_b"
    assert "The first layer that departs is 'MatMul_b'" in (tmp_path / "verify.xml").read_text()


def test_wrong_hardware_is_traced_to_its_layer(encoder, monkeypatch):
    def spoil_the_third(kernel_set, design, memory, commands, on):
        ran = run_commands(kernel_set, design, memory, commands, "model")
        for command in commands if on == "rtl" else ():
            memory[command.addresses["Y"] + 1] ^= command.values.get("K") == 6
        return ran

    run_commands = verifying.run_commands
    monkeypatch.setattr(verifying, "run_commands", spoil_the_third)
    result = cosmotron.verify(encoder)
    assert not result.passed and result.departing_layer == "MatMul_b"
