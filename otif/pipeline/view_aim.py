"""Keeps track of where one camera points, through changes of light and weather."""

from collections import deque

import numpy as np

from otif.detect.view_motion import GOOD_SHARE, Fit, Pose, fit_near, locate
from otif.detect.view_outline import Outline

_RECENT_PICTURES = 4
_RICH = 0.5


class Landmarks:
    """The first picture and a few later ones, each with its pose in the first view."""

    def __init__(self) -> None:
        self.rich = False
        """Whether the camera has shown a scene, as against a plain ground."""
        self._first: tuple[Outline, Pose] | None = None
        self._recent: deque[tuple[Outline, Pose]] = deque(maxlen=_RECENT_PICTURES)

    def place(self, outline: Outline, guess: Pose) -> Pose | None:
        """Its pose in the first view; None if it is like nothing that the camera showed before."""
        self.rich |= outline.richness >= _RICH
        if self._first is None:
            self._first = outline, guess
            return guess
        # The first picture comes first, so that small errors do not add up over days.
        known = [(other, pose, np.linalg.inv(pose) @ guess) for other, pose in (self._first, *self._recent)]
        for other, pose, near in known:
            if (close := fit_near(outline, other, near)).share >= GOOD_SHARE:
                return pose @ close.pose
        fits: list[tuple[Fit, Pose]] = []
        for other, pose, near in known[:2]:
            if fit := locate(outline, other, near):
                fits.append((fit, pose))
        if not fits:
            return None
        fit, pose = max(fits, key=lambda found: found[0].share)
        self._recent.appendleft((outline, pose @ fit.pose))
        return pose @ fit.pose
