import re
from pathlib import Path

import pytest

from cosmotron.ir.network_text import describe, overview
from cosmotron.schedule import build_network
from tests.schedule.agreement import load


def test_a_small_network_reads_as_recorded():
    recorded = Path(__file__).with_name("cumsum.txt").read_text(encoding="utf-8")
    text = describe(build_network(load("cumsum", array=[3])))
    # Depths follow the operators' latencies, which are not the subject here.
    assert re.sub(r"\d+ beats", "_ beats", text) == recorded


@pytest.mark.parametrize(
    ("name", "space", "sentences"),
    [
        (
            "horner",
            ["k"],
            [
                "k runs downward",
                "p moves from PE to PE along k",
                "p wraps around from the last PE to the first along k",
            ],
        ),
        (
            "jacobi",
            ["i"],
            ["u moves 1 PE back along i", "u wraps around from the first PE to the last along i"],
        ),
    ],
)
def test_links_are_worded_by_their_direction(name, space, sentences):
    text = overview(build_network(load(name, space=space, array=[4])))
    assert [sentence for sentence in sentences if sentence not in text] == []
