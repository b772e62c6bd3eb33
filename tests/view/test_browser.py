"""Uses the page in headless Chromium, with real keys and a real pointer."""

import re
import shutil
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import cosmotron

SMALL_GEMM = ["sizes={M: 20, N: 20, K: 4}", "mapping.tile={M: 2, N: 2, K: 2}"]
DESIGNS = {
    "gemm": ("gemm", [*SMALL_GEMM, "mapping.array=[3,3]"]),
    "wide": ("gemm", [*SMALL_GEMM, "mapping.array=[2,10]"]),
    "cholesky": ("cholesky", ["sizes.N=16", "mapping={space: [j, k], array: [2, 2]}"]),
    "alignment": ("smith_waterman", ["sizes={M: 8, N: 8}"]),
    "long_names": (Path(__file__).with_name("long_names.yaml"), []),
}


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    @cache
    def write(name):
        spec, overrides = DESIGNS[name]
        path = tmp_path_factory.mktemp("page") / "page.html"
        cosmotron.visualize(spec, overrides=overrides, page=path)
        return path

    return write


@pytest.fixture(scope="module")
def tab():
    """One browser tab serves every test."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-smooth-scrolling"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags).new_page()


@pytest.fixture
def visit(tab, page_file):
    def open_page(name, width=1400):
        tab.set_viewport_size({"width": width, "height": 700})
        tab.mouse.move(0, 0)
        tab.goto(page_file(name).as_uri())
        return tab

    errors = []

    def record(error):
        errors.append(error)

    tab.on("pageerror", record)
    yield open_page
    tab.remove_listener("pageerror", record)
    assert not errors


def cycle(page):
    return int(re.search(r"\d+", page.inner_text("#clock").replace(",", ""))[0])


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def settle(page):
    """Waits for scroll events, which come with the next frame."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def on_last_row(page, time=None):
    """Window coordinates on the last PE's row of the timeline: at a cycle, or else on its name."""
    page.locator("#timeline").scroll_into_view_if_needed()
    settle(page)
    box = page.locator("#timeline").bounding_box()
    x = 30 if time is None else page.evaluate(f"timeline.x({time})")
    return box["x"] + x, box["y"] + box["height"] - 10


def test_buttons_and_keys_step_through_the_run(visit):
    page = visit("cholesky")
    step, cycles = page.evaluate("[playback.step, playback.cycles]")
    seen = []
    for key in ["Home", "#forward", "ArrowRight", "Shift+ArrowRight", "ArrowLeft", "#back", "End"]:
        page.click(key) if key.startswith("#") else page.keyboard.press(key)
        seen.append(cycle(page))
    assert seen == [0, step, 2 * step, 2 * step + 1, step + 1, 1, cycles]


def test_play_moves_the_clock_until_it_is_paused(visit):
    page = visit("cholesky")
    page.keyboard.press("Home")
    page.click("#play")
    expect(page.locator("#clock")).not_to_contain_text("cycle 0 ")
    page.click("#play")
    paused = cycle(page)
    settle(page)
    assert cycle(page) == paused > 0


def test_tiles_move_and_pes_tell_what_they_do(visit):
    tiles, statuses = visit("cholesky").evaluate("""() => {
        const [tiles, statuses] = [[], []];
        for (let time = 0; time < playback.cycles; time += 10) {
            jump(time);
            tiles.push(...all("#tiles text").map((t) => [t.textContent, t.getAttribute("x")]));
            statuses.push(...all(".status").map((line) => line.textContent));
        }
        return [tiles, statuses];
    }""")
    assert {name for name, _ in tiles} == {"A", "a", "across", "down"}
    assert len({x for _, x in tiles}) > 10
    assert {"busy", "idle", "i=3 j=2 k=2", "waits for across"} <= set(statuses)


def test_the_timeline_is_painted_zooms_and_takes_clicks(visit):
    page = visit("cholesky")
    green = """() => {
        const { width, height } = timeline.canvas;
        const { data } = timeline.canvas.getContext("2d").getImageData(0, 0, width, height);
        return data.filter((red, n) => n % 4 === 0 && data[n + 1] > red + 80).length;
    }"""
    half = page.evaluate("playback.cycles") / 2
    page.mouse.click(*on_last_row(page, half))
    assert cycle(page) == pytest.approx(half, rel=0.01)
    whole = page.evaluate(green)
    page.keyboard.press("+")
    assert 1000 < whole != page.evaluate(green)


@pytest.mark.parametrize("width", [390, 950, 1400])
def test_text_stays_legible_and_only_drawings_scroll_sideways(visit, width):
    page = visit("wide", width)
    smallest = page.evaluate("""Math.min(...all("svg text").map((text) => {
        const { a, b } = text.getScreenCTM();
        return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
    }))""")
    assert smallest >= 9.99
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    last = page.locator(".pe").last
    last.scroll_into_view_if_needed()
    expect(last).to_be_in_viewport(ratio=0.9)


def test_each_figure_says_which_array_it_is_of(visit):
    page = visit("wide")
    whole, drawn = (f"2 \N{MULTIPLICATION SIGN} {columns} PEs" for columns in (10, 8))
    for figure in ("#stalls", "#timeline"):
        part = page.locator(".timing", has=page.locator(figure)).inner_text()
        assert f"Simulated: a stand-in of {drawn}" in part
    assert f"Of the whole problem on {whole}" in page.inner_text("header")
    roofline = page.inner_text("#roofline").lower()
    assert f"estimated, the whole problem on {whole.lower()}" in roofline
    assert "simulated" not in roofline


@pytest.mark.parametrize("control", ["#forward", "#zoom-in", "#speed", "#seek"])
def test_keys_work_whichever_control_has_the_focus(visit, control):
    page = visit("cholesky")
    page.focus(control) if control == "#speed" else page.click(control)
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    assert cycle(page) == page.evaluate("playback.step")
    assert page.input_value("#speed") == "1"
    page.keyboard.press("Space")
    assert page.inner_text("#play") == "Pause"


def test_keys_scroll_the_page_among_the_programs_and_play_again_at_the_top(visit):
    page = visit("alignment")
    page.click("#forward")
    before = cycle(page)
    page.evaluate("document.querySelector('details').scrollIntoView()")
    settle(page)
    top = page.evaluate("scrollY")
    page.keyboard.press("Space")
    page.wait_for_function(f"() => scrollY > {top}")
    page.keyboard.press("Home")
    page.wait_for_function("() => scrollY === 0")
    settle(page)
    assert cycle(page) == before
    page.keyboard.press("Home")
    assert cycle(page) == 0


def test_a_chosen_pe_shows_only_its_own_branches(visit):
    page = visit("gemm")

    def channels():
        return set(re.findall(r"(?:RECV x0 from|SEND to) A_\w*to_A\b", page.inner_text("details")))

    fed, taken, passed = "RECV x0 from A_feed_to_A", "RECV x0 from A_to_A", "SEND to A_to_A"
    page.locator(".pe").first.click()
    assert channels() == {fed, passed}
    assert ".pe" not in page.inner_text("details")
    page.select_option("#chooser", "PE 1,2")
    assert channels() == {taken}
    page.select_option("#chooser", label="any PE")
    assert channels() == {fed, taken, passed}


def test_a_chosen_pe_shows_only_its_own_processes(visit):
    page = visit("cholesky")
    for number, solves in enumerate([True, False]):
        page.locator(".pe").nth(number).click()
        assert any("trsm" in heading for heading in texts(page, "article h3")) == solves


def test_a_name_in_the_timeline_chooses_its_pe_and_keeps_the_time(visit):
    page = visit("gemm")
    before = cycle(page)
    page.mouse.click(*on_last_row(page))
    assert cycle(page) == before
    assert texts(page, ".chosen .title") == ["PE 2,2"]


@pytest.mark.parametrize("name", [".flows li:last-child", ".pe .tag"])
def test_a_tensor_that_stays_stands_out_when_pointed_at(visit, name):
    page = visit("gemm")
    held = page.locator(".pe rect:not(.frame)").last
    plain = held.evaluate("rect => getComputedStyle(rect).fill")
    page.locator(name).first.hover()
    expect(held).not_to_have_css("fill", plain)
    assert set(texts(page, ".array .tag:not(.dimmed) text")) == {"c"}
    page.mouse.move(0, 0)
    expect(held).to_have_css("fill", plain)


@pytest.mark.parametrize("width", [390, 1400])
def test_the_cause_of_a_stall_shows_beside_the_pointer_until_it_leaves(visit, width):
    page = visit("cholesky", width)
    x, y = on_last_row(page, 30)
    page.mouse.move(x, y)
    cause = page.get_by_text(re.compile(r"PE 1,1: starved from cycle 0 to \d+ \(waits for \w+\)"))
    expect(cause).to_be_in_viewport(ratio=1)
    box = cause.bounding_box()
    assert box["x"] - 20 < x < box["x"] + box["width"] + 20
    assert box["y"] - 20 < y < box["y"] + box["height"] + 20
    page.mouse.move(0, 0)
    expect(cause).to_be_hidden()


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_every_name_has_a_label_and_a_colour_of_its_own(visit, scheme):
    page = visit("long_names")
    page.emulate_media(color_scheme=scheme)
    legend = page.evaluate("all('.flows b').map(b => [b.textContent, getComputedStyle(b).color])")
    assert len(dict(legend)) == len({colour for _, colour in legend}) == 11
    drawn = page.evaluate(
        "all('.tag text').map(text => [text.textContent, getComputedStyle(text).color])"
    )
    assert drawn and all(pair in legend for pair in drawn)


def test_pes_name_their_operators_and_the_header_only_the_specs_sizes(visit):
    page = visit("alignment")
    assert page.inner_text("header p").endswith("M = 8, N = 8")
    shown = " ".join(page.locator(".pe").first.locator(".unit:visible").all_text_contents())
    assert set(shown.split(", ")) == {"2 convert", "5 max", "eq", "sub", "where", "add"}


@pytest.mark.parametrize("name", ["long_names", "alignment"])
def test_text_stays_inside_its_box(visit, name):
    outside = visit(name).evaluate("""all(".box text").filter((text) => {
        const [own, box] = [text.getBBox(), text.closest(".box").firstElementChild.getBBox()];
        const [right, bottom] = [box.x + box.width, box.y + box.height];
        const fits = own.x >= box.x && own.x + own.width <= right && own.y + own.height <= bottom;
        return text.textContent && !fits;
    }).map((text) => text.textContent)""")
    assert not outside
