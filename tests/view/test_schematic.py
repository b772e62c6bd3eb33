import itertools
from functools import cache
from xml.etree import ElementTree

import pytest

import cosmotron
from cosmotron.schedule import build_network
from cosmotron.view.drawing import draw
from cosmotron.view.schematic import Schematic

CASES = [
    ("gemm", "output-stationary", "[3,3]"),
    ("gemm", "weight-stationary", "[2,3]"),
    ("gemm", "weight-stationary", "[1,1]"),
    ("gemm", "input-stationary", "[3,1]"),
    ("gemm", "input-stationary", "[1,3]"),
    ("summa", None, "[3,3]"),
    ("flashattn", "weight-stationary", "[3]"),
    ("cholesky", None, "[2,2]"),
    ("cholesky", None, "[3,3]"),
]


@cache
def schematic_of(name, style, array):
    overrides = [f"mapping.array={array}"]
    return Schematic(build_network(cosmotron.load(name, style=style, overrides=overrides)))


def pe_wires(schematic, name):
    pes = {box.spot for box in schematic.boxes if box.kind == "pe"}
    return {
        (wire.kind, wire.sender, wire.receiver)
        for wire in schematic.wires.values()
        if wire.dataflow.name == name and {wire.sender, wire.receiver} <= pes
    }


@pytest.mark.parametrize(
    ("case", "staying"), [(CASES[0], {"c"}), (CASES[1], {"A"}), (CASES[6], {"K", "V"})]
)
def test_the_style_decides_what_stays(case, staying):
    assert {
        dataflow.name for dataflow in schematic_of(*case).dataflows if dataflow.stays
    } == staying


def test_a_sum_along_space_moves_right_and_wraps_round():
    assert pe_wires(schematic_of(*CASES[6]), "o") == {
        ("link", (0, 0), (0, 1)),
        ("link", (0, 1), (0, 2)),
        ("wrap", (0, 2), (0, 0)),
    }


def test_a_broadcast_operand_has_no_link_between_pes():
    assert len(pe_wires(schematic_of(*CASES[0]), "A")) == 6
    assert not pe_wires(schematic_of(*CASES[5]), "A")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_wires_join_their_boxes_and_cross_no_other(case):
    schematic = schematic_of(*case)
    boxes = {box.spot: box for box in schematic.boxes}
    for wire in schematic.wires.values():
        for spot, (x, y) in ((wire.sender, wire.corners[0]), (wire.receiver, wire.corners[-1])):
            box = boxes[spot]
            assert box.y <= y <= box.y + box.height
            assert spot.column is None or box.x <= x <= box.x + box.width
        for start, end in itertools.pairwise(wire.corners):
            (left, right), (top, bottom) = map(sorted, zip(start, end, strict=True))
            assert 0 <= left <= right <= schematic.width and 0 <= top <= bottom <= schematic.height
            for box in schematic.boxes:
                across = left < box.x + box.width and box.x < right
                assert not (across and top < box.y + box.height and box.y < bottom), (wire, box)


def test_the_picture_is_xml_that_needs_no_script_and_has_both_colour_schemes():
    schematic = schematic_of(*CASES[6])
    text = draw(schematic, schematic.network, captions=True)
    root = ElementTree.fromstring(text)
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert not tags & {"script", "foreignObject", "image"}
    assert "prefers-color-scheme: dark" in text
    assert {"PE 0", "PE 2", "memory: Q, K, V"} <= set(root.itertext())
