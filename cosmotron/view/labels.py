"""Gives each name of a spec a label and a colour that no other name has."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

CHARACTER_WIDTH = 7.3
"""Of the picture's monospaced labels, in pixels."""

_LONGEST_LABEL = 16
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ON_LIGHT = ("0969da", "bc4c00", "1a7f37", "8250df", "bf3989", "0a7c86", "8a6a00", "cf222e")
_ON_DARK = ("58a6ff", "f0883e", "56d364", "bc8cff", "f778ba", "39c5cf", "e3b341", "ff7b72")


def abbreviate(names: Iterable[str]) -> dict[str, str]:
    """Cuts the words of each long name, as in `proj_weig_gate`, but never makes two names alike."""
    letters = {}
    for name in names:
        fitting = (n for n in range(len(name), 3, -1) if len(_cut(name, n)) <= _LONGEST_LABEL)
        letters[name] = next(fitting, 3)
    while True:
        labels = {name: _cut(name, kept) for name, kept in letters.items()}
        uses = Counter(labels.values())
        if len(uses) == len(labels):
            return labels
        letters = {name: kept + (uses[labels[name]] > 1) for name, kept in letters.items()}


def _cut(name: str, letters: int) -> str:
    return _WORD.sub(lambda word: word[0][:letters], name)


def label_width(label: str) -> float:
    """With the rounded rectangle around it."""
    return len(label) * CHARACTER_WIDTH + 10


def palette(count: int) -> list[tuple[str, str]]:
    """That many colours, each as it looks on a light page and on a dark one.

    After the eight chosen by eye, each is the legible colour that lies farthest from all before it.
    """
    colours = list(zip(_ON_LIGHT, _ON_DARK, strict=True))
    candidates = np.array(list(itertools.product(range(0, 256, 17), repeat=3)))
    luminance = (candidates / 255) ** 2.2 @ (0.21, 0.72, 0.07)
    candidates = candidates[(luminance > 0.03) & (luminance < 0.25)]
    nearest = np.full(len(candidates), np.inf)
    for number in range(count):
        if number == len(colours):
            farthest = candidates[nearest.argmax()]
            paler = (3 * farthest + 2 * 255) // 5
            colours.append((bytes(farthest.tolist()).hex(), bytes(paler.tolist()).hex()))
        difference = candidates - list(bytes.fromhex(colours[number][0]))
        # The weights follow the eye, which is most sensitive to green.
        nearest = np.minimum(nearest, difference**2 @ (3, 4, 2))
    return [(f"#{light}", f"#{dark}") for light, dark in colours[:count]]
