"""Uses the page in headless Chromium, through the script in user.js."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import cosmotron

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1300,1000",
]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What user.js saw on the page of a Cholesky factorization on 2 x 2 PEs."""
    folder = tmp_path_factory.mktemp("browser")
    overrides = ["sizes.N=16", "mapping.array=[2,2]", "mapping.tile={N: 4}"]
    text = cosmotron.visualize("cholesky", overrides=overrides).html
    user = Path(__file__).with_name("user.js").read_text()
    page = folder / "page.html"
    page.write_bytes(text.replace("</head>", f"<script>{user}</script></head>").encode())
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={folder / 'profile'}"
    command = [CHROMIUM, *FLAGS, *as_root, profile, "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    report = re.search(r'<output id="seen">(.*?)</output>', done.stdout)
    assert report, done.stderr
    found = json.loads(html.unescape(report[1]))
    assert found["errors"] == []
    return found


def test_buttons_and_keys_step_through_the_run(seen):
    step, cycles = seen["step"], seen["cycles"]
    assert seen["clock"] == [0, step, 2 * step, 2 * step + 1, step + 1, 1, 0, cycles, cycles]


def test_play_moves_the_clock_until_it_is_paused(seen):
    assert seen["labels"] == ["Pause", "Play"]
    assert 0 < seen["played"] == seen["paused"]


def test_tiles_move_and_pes_tell_what_they_do(seen):
    assert set(seen["tiles"]) == {"A", "across", "down"}
    assert seen["tilePlaces"] > 20
    assert {"busy", "idle", "i=3 j=3 k=3", "waits for across"} <= set(seen["statuses"])


def test_the_timeline_is_painted_and_answers_the_pointer(seen):
    assert seen["busyPixels"] > 1000
    assert re.match(r"PE 1,1: starved from cycle 0 to \d+ \(waits for \w+\)", seen["pointed"])
    assert seen["clicked"] == pytest.approx(seen["cycles"] / 2, rel=0.01)
    assert seen["zoomChanged"]


def test_choosing_a_pe_shows_only_its_processes(seen):
    diagonal, above = seen["potrfShown"][:2]
    assert diagonal and not above


def test_pointing_at_a_name_dims_the_other_wires(seen):
    assert seen["undimmedFlows"] == ["0"]


def test_the_page_is_no_wider_than_the_window(seen):
    assert seen["overflow"] == 0
