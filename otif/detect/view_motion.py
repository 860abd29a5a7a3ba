"""Where one outline of a camera's picture lies in another.

A pose is a 3x3 matrix from one outline's pixels to the other's, both counted from the middle.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from otif._core import outlines
from otif.detect.view_outline import Outline, outline_size
from otif.records.frames import Size

Pose = NDArray[np.float64]

UNMOVED: Pose = np.eye(3)
TOLERANCE_PX = 0.5
"""In an outline's pixels, so half a percent of the picture. Less than this is sway or drift, and no knock."""

GOOD_SHARE = 0.75
"""Of the blocks, that agree in a fit that needs no second try."""
_MOVED_SHARE = 0.55
"""A move needs more of the picture behind it than a bus covers."""
_NEAR_SHARE = 0.35
"""That is enough for a pose close to the guess, which nothing that passes would keep."""
_NEAR_LIKENESS = 0.3
"""So is this, where trees and traffic leave few blocks that agree in full."""
_SURE_LIKENESS = 0.55
"""No pose further away could do clearly better."""
_LEAST_LIKENESS = 0.12
"""Unrelated pictures correlate within about 0.05 of 0."""
_DARK = 35
_TURNS = np.outer(np.exp(1j * np.radians([0, -4, 4, -8, 8])), [1, 0.93, 1.07, 0.86, 1.15]).ravel().tolist()


@dataclass(frozen=True)
class Fit:
    pose: Pose
    share: float
    """Of the blocks with edges in both pictures, those that agree."""
    likeness: float
    """Their mean correlation."""


def distance_px(a: Pose, b: Pose, shape: tuple[int, ...]) -> float:
    """The furthest that the two put a corner apart."""
    x, y = shape[1] / 2, shape[0] / 2
    return float(np.hypot(*((a - b) @ [[x, x, -x, -x], [y, -y, y, -y], [1, 1, 1, 1]])[:2]).max())


def in_source_pixels(pose: Pose, source_size: Size) -> Pose:
    (x, y), (width, height) = np.divide(source_size, outline_size(source_size)), source_size
    to_source = np.array([[x, 0, width / 2], [0, y, height / 2], [0, 0, 1]])
    return to_source @ pose @ np.linalg.inv(to_source)


def locate(outline: Outline, within: Outline, guess: Pose = UNMOVED) -> Fit | None:
    """None if the two show different things. Where that cannot be told, the guess stands."""
    best = near = fit_near(outline, within, guess)
    if near.share >= GOOD_SHARE or near.likeness >= _SURE_LIKENESS:
        return near
    poor, rich = sorted((outline.richness, within.richness))
    dark = min(outline.brightness, within.brightness) < _DARK
    if poor * outline.blocks < outlines.LEAST_BLOCKS:
        return None if rich > 4 * poor + 0.4 and not dark else Fit(guess, 0, 0)
    plausible = near.share >= _NEAR_SHARE or near.likeness >= _NEAR_LIKENESS
    for start in _starts(outline, within, _TURNS[:1] if plausible else _TURNS):
        if distance_px(start, near.pose, outline.edges.shape) > 1:
            best = max(best, fit_near(outline, within, start), key=lambda fit: fit.share)
        if best.share >= GOOD_SHARE:
            break
    if best.share >= max(_MOVED_SHARE, near.share + 0.2):
        return best
    if plausible:
        return near
    return Fit(guess, near.share, near.likeness) if near.likeness >= _LEAST_LIKENESS or dark else None


def fit_near(outline: Outline, within: Outline, pose: Pose) -> Fit:
    """The best pose that small steps lead to."""
    start = complex(*pose[:2, 0]), complex(*pose[:2, 2])
    turn, shift, share, likeness = outlines.fit(outline.edges, within.edges, *start, GOOD_SHARE, TOLERANCE_PX)
    return Fit(_pose(turn, shift), share, likeness)


def _pose(turn: complex, shift: complex) -> Pose:
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


def _starts(outline: Outline, within: Outline, turns: list[complex]) -> Iterator[Pose]:
    """The best shift with no roll or zoom, and then the best two among the other turns."""
    shape = (outline.edges.shape[0] * 3 // 2, outline.edges.shape[1] * 3 // 2)
    spectrum = np.fft.rfft2(within.edges, shape)

    def peak(turn: complex) -> tuple[float, Pose]:
        turned = outlines.turned(outline.edges, 1 / turn)
        sums = np.fft.irfft2(spectrum * np.fft.rfft2(turned, shape).conj(), shape)
        place = np.unravel_index(sums.argmax(), shape)
        y, x = ((at + side // 2) % side - side // 2 for at, side in zip(place, shape, strict=True))
        return sums[place], _pose(turn, complex(x, y))

    yield peak(turns[0])[1]
    for _, pose in sorted(map(peak, turns[1:]), key=lambda found: -found[0])[:2]:
        yield pose
