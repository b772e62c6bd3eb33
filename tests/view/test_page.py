import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import yaml

import cosmotron
from cosmotron.cli import main
from cosmotron.lang.load import bundled_designs
from cosmotron.view import sample
from cosmotron.view.markup import render

SMALL = ["sizes={M: 8, N: 8, K: 8}", "mapping.array=[2,2]", "mapping.tile={M: 2, N: 2, K: 2}"]
MARKUP = "</script></pre><img src=x>&amp;]]><!--{{ 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(sample, "MOST_STEPS", 4000)


def playback_in(html):
    return json.loads(re.search(r'<script id="playback"[^>]*>(.*?)</script>', html)[1])


@pytest.mark.parametrize("name", bundled_designs())
def test_every_bundled_design_gets_a_page_that_loads_nothing(name):
    result = cosmotron.visualize(name)
    assert not Page(result.html).attributes & {"src", "href"}
    assert not re.search(r"@import|url\((?!#)", result.html)
    assert any(wire["tiles"] for wire in playback_in(result.html)["wires"])
    ElementTree.fromstring(result.svg)


def test_a_small_problem_is_simulated_whole_and_gives_the_same_bytes():
    result = cosmotron.visualize("gemm", overrides=SMALL)
    assert result == cosmotron.visualize("gemm", overrides=SMALL)
    assert not result.notes
    assert f"Cycles, simulated{playback_in(result.html)['cycles']:,}" in Page(result.html).text


def test_a_large_design_is_cut_down_and_says_so():
    large = ["sizes={M: 4096, N: 4096, K: 4096}", "mapping.array=[32,2]"]
    result = cosmotron.visualize("gemm", overrides=large)
    pes = playback_in(result.html)["pes"]
    assert len(pes) == 16 and all(pe["points"] for pe in pes)
    assert sum(len(pe["points"]) for pe in pes) < sample.MOST_STEPS
    array, problem = result.notes
    text = Page(result.html).text
    assert "whole array of 32" in array and "smaller problem" in problem
    assert array in text and problem in text and "Utilization, estimated" in text
    assert "drawn as 8" in result.svg


def test_a_size_past_its_limit_is_played_at_the_limit():
    overrides = ["sizes={N: 16, R: 4}", "mapping.limits={N: 8}"]
    assert "N = 8," in cosmotron.visualize("trsm", overrides=overrides).notes[0]


def test_a_design_too_long_to_play_keeps_the_rest_of_its_page(monkeypatch):
    monkeypatch.setattr(sample, "MOST_STEPS", 1)
    result = cosmotron.visualize("gemm", overrides=SMALL)
    assert "no timeline" in result.notes[0]
    assert "canvas" not in Page(result.html).tags and 'class="roofline"' in result.html


def test_users_text_stays_text(tmp_path):
    document = dict(cosmotron.load("gemm", overrides=SMALL).document)
    document["recurrences"] = document["recurrences"].replace("\n", f"  # {MARKUP}\n")
    (spec := tmp_path / "spec.yaml").write_text(yaml.safe_dump(document))
    page = Page(cosmotron.visualize(spec).html)
    assert MARKUP in page.text
    assert page.tags == Page(cosmotron.visualize("gemm", overrides=SMALL).html).tags


def test_a_picture_stays_xml_whatever_its_title():
    empty = dict.fromkeys(("colours", "boxes", "wires", "labels", "legend"), ())
    sizes = {"width": 9, "height": 9, "margin": 1, "origin": (0, 0)}
    text = render(
        "array.svg.j2", captions=True, title=f"{MARKUP}\1", subtitle='"', **empty, **sizes
    )
    assert f"{MARKUP}\ufffd" in ElementTree.fromstring(text).itertext()


def test_the_command_writes_both_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = ["--style=weight-stationary", "--format=fp32", *(f"--set={key}" for key in SMALL)]
    assert main(["view", "gemm", "--svg", "out/array.svg", "--json", *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["page"] == "build/gemm-weight-stationary-fp32.html"
    assert (tmp_path / printed["page"]).read_bytes().startswith(b"<!DOCTYPE html>")
    assert (tmp_path / printed["svg"]).read_bytes().startswith(b"<svg")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["-o", "spec.yaml"], "destroy an input"),
        (["--svg", "spec.yaml"], "destroy an input"),
        (["-o", "."], "Cannot write"),
        (["-o", "both", "--svg", "./both"], "share a file"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(
    files, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    text = bundled_designs()["gemm"].read_text()
    (spec := tmp_path / "spec.yaml").write_text(text)
    assert main(["view", "spec.yaml", *files]) == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [spec] and spec.read_text() == text
