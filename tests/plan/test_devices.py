import pytest

import cosmotron
from cosmotron.plan.devices import device_of, read_device
from cosmotron.resources import DESIGNS


def spec_with(folder, line):
    text = (DESIGNS / "gemm.yaml").read_text().replace("\nmapping:\n", f"\nmapping:\n  {line}\n")
    (folder / "spec.yaml").write_text(text)
    return folder / "spec.yaml", text.splitlines().index(f"  {line}") + 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("device: kv26", "kv260"),
        ("device: [u250]", "device"),
        ("clock: 0", "MHz"),
        ("clock: fast", "MHz|number"),
    ],
)
def test_a_bad_device_or_clock_has_a_place(tmp_path, line, message):
    spec, number = spec_with(tmp_path, line)
    for command in (cosmotron.check, lambda spec: cosmotron.generate(spec, tmp_path / "out")):
        with pytest.raises(cosmotron.CosmotronError, match=message) as caught:
            command(spec)
        assert caught.value.position.line == number
    assert not (tmp_path / "out").exists()


def test_a_device_file_is_found_beside_the_spec_and_checked(tmp_path):
    system = cosmotron.load(spec_with(tmp_path, "device: mine.yaml")[0])
    (tmp_path / "mine.yaml").write_text("part: xc7z020\nluts: 53200\ndsps: 220\nram_bytes: 9")
    assert (device_of(system).part, device_of(system).clock) == ("xc7z020", 100)
    (tmp_path / "mine.yaml").write_text("part: xc7z020\nluts: -1\ndsps: 220\nram_bytes: 9")
    with pytest.raises(cosmotron.CosmotronError, match=r"mine\.yaml:2:7"):
        device_of(system)


def test_a_device_file_may_be_written_as_data_sheets_are(tmp_path):
    lines = ["family: ECP5", "part: X", "luts: 83,640", 'dsps: "156"', "clock: 62.5 MHz"]
    (tmp_path / "mine.yaml").write_text("\n".join([*lines, "ram_bytes: 9"]))
    device = read_device(tmp_path / "mine.yaml")
    assert (device.family, device.luts, device.dsps, device.clock) == ("ecp5", 83640, 156, 62.5)


@pytest.mark.parametrize(
    ("line", "bits"),
    [
        ("", (27, 18)),
        ("family: ecp5", (18, 18)),
        ("dsp_bits: [25, 18]", (25, 18)),
        ("dsp_bits: 18 \u00d7 25", (18, 25)),
        ("dsp_bits: 25X18", (25, 18)),
        ("dsp_bits: 27", None),
        ("dsp_bits: 27 by 18", None),
        ("dsp_bits: [27, 18, 48]", None),
        ("dsp_bits: [27, 0]", None),
    ],
)
def test_the_width_of_a_dsp(tmp_path, line, bits):
    file = tmp_path / "mine.yaml"
    file.write_text(f"{line}\npart: X\nluts: 9\ndsps: 9\nram_bytes: 9", "utf-8")
    if bits:
        assert read_device(file).dsp == bits
    else:
        with pytest.raises(cosmotron.CosmotronError, match=r"mine\.yaml:1:\d+: .*dsp_bits"):
            read_device(file)
