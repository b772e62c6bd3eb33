"""An ECP5's block RAM is slow, so a product's deep result FIFO gets registers behind it."""

import cosmotron

KEYS = "{space: [i], array: [1], tile: {M: 1, N: 96, K: 4}, multipliers: 2, group: 2, bus: 32}"


def test_only_an_ecp5_gets_the_registers(tmp_path):
    def has_exit(device):
        overrides = ["mapping=null", f"mapping={KEYS}", f"mapping.device={device}"]
        folder = cosmotron.generate("gemm", tmp_path / device, overrides=overrides).directory
        (unit,) = (folder / "rtl").glob("*matmul_unit*")
        return "exit_o_valid" in unit.read_text()

    assert has_exit("ecp5-85f") and not has_exit("kv260")
