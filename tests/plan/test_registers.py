import json
from types import SimpleNamespace as Stub

from cosmotron.formats.format import FP16
from cosmotron.ir.system import MAX_SIZE, Param
from cosmotron.plan.registers import RegisterMap, register_map


def example():
    sizes = [("M", 4, False), ("N", 6, False), ("D", 8, True)]
    system = Stub(
        round_sizes=[],
        memory={
            "A": Stub(name="A", format=FP16, shape=("M", "N", "D")),
            "x": Stub(name="x", format=FP16, shape=("N",)),
        },
        sizes={name: Stub(name=name, tile=tile, fixed=fixed) for name, tile, fixed in sizes},
        params={"window": Param("window", 3, True), "scale": Param("scale", 0.5, False)},
    )
    return register_map(Stub(system=system, limits={"N": 100}))


def test_fixed_sizes_have_no_register_and_others_have_limits():
    limits = {name: register.limit for name, register in example().sizes.items()}
    assert limits == {"M": MAX_SIZE, "N": 100}


def test_words_follow_each_other_from_0x10():
    registers = example()
    assert [at for register in registers for at in register.offsets] == list(range(0x10, 0x44, 4))
    assert registers.address_bits == 7


def test_writes_encode_each_kind():
    values = {"M": 9, "N": 7, "window": -2, "scale": 1.5}
    writes = example().writes({"A": 5 << 32 | 6, "x": 64}, {"A": [112, 16], "x": []}, values)
    words = [6, 5, 112, 16, 64, 0, 9, 7, 0xFFFFFFFE, 0x3FC00000]
    assert writes == list(zip(range(0x10, 0x38, 4), words, strict=True))


def test_json_round_trip():
    assert RegisterMap.from_json(json.loads(json.dumps(example().to_json()))) == example()
