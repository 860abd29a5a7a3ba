"""Disturbances of an empty scene. Each takes RGB frames at `FPS` and returns them changed."""

import numpy as np
from scipy import ndimage

from tests.weather import darkening, shower

FPS = 5


def _to_uint8(levels):
    return levels.clip(0, 255).astype(np.uint8)


def _make_gaussian(frame, x_fraction, y_fraction, sigma_fraction):
    height, width = frame.shape[:2]
    rows = np.exp(-0.5 * ((np.arange(height) - y_fraction * height) / (sigma_fraction * height)) ** 2)
    columns = np.exp(-0.5 * ((np.arange(width) - x_fraction * width) / (sigma_fraction * width)) ** 2)
    return np.outer(rows, columns).astype(np.float32)[..., None]


def add_sensor_noise(frames):
    random = np.random.default_rng(0)
    for frame in frames:
        yield _to_uint8(frame // 3 + 15 * random.standard_normal((*frame.shape[:2], 1), np.float32))


def add_rain(frames):
    return shower(frames, len(frames))


def add_swaying_tree(frames):
    """Foliage over a quarter of the frame, which gusts move by up to 4% of the width."""
    height, width = frames[0].shape[:2]
    texture = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((height // 2, width // 2)), 4)
    for index, frame in enumerate(frames):
        offset_px = round(0.04 * width * np.sin(index * 0.4) * np.sin(index * 0.07) ** 2)
        frame = frame.copy()
        frame[: height // 2, width // 8 + offset_px :][:, : width // 2][texture > 0.03] = 30
        yield frame


def add_clock(frames):
    height, width = frames[0].shape[:2]
    glyphs = np.random.default_rng(0).integers(2, size=(10, 5, 3)).repeat(4, axis=1).repeat(4, axis=2)
    for index, frame in enumerate(frames):
        text = np.hstack([glyphs[int(digit)] for digit in f"{index * 1000 // FPS:08}"])
        frame = frame.copy()
        frame[height // 2 :, width // 2 :][: text.shape[0], : text.shape[1]] = 255 * text[..., None]
        yield frame


def add_cloud_shadows(frames):
    for index, frame in enumerate(frames):
        yield _to_uint8(frame * (1 - 0.6 * _make_gaussian(frame, index % 40 / 25 - 0.3, 0.5, 0.12)))


def add_exposure_changes(frames):
    for index, frame in enumerate(darkening(frames, 4 * len(frames))):
        yield _to_uint8(frame * np.float32([1, 1.5, 0.6][index // 13 % 3]))


def add_headlight_glow(frames):
    """At night, from vehicles outside the frame: it illuminates the ground and adds a haze."""
    for index, frame in enumerate(frames):
        glow = _make_gaussian(frame, index % 25 / 12 - 0.5, 0.6, 0.07)
        yield _to_uint8(frame * (0.2 + 0.7 * glow) + 50 * glow)


def add_camera_shift(frames):
    for index, frame in enumerate(frames):
        yield np.roll(frame, (12, 30), (0, 1)) if index > 0.6 * len(frames) else frame


def add_camera_pan(frames):
    """By a quarter of the width, over three seconds."""
    for index, frame in enumerate(frames):
        progress = np.clip((index - 0.6 * len(frames)) / (3 * FPS), 0, 1)
        yield np.roll(frame, round(progress * frame.shape[1] / 4), 1)


def add_bird(frames):
    height, width = frames[0].shape[:2]
    for index, frame in enumerate(frames):
        frame = frame.copy()
        if 0 <= (progress := (index - 10) / (3 * FPS)) < 1:
            frame[round(height * (0.1 + 0.2 * progress)) :, round(width * progress) :][:10, :16] = 20
        yield frame


def add_insect(frames):
    """Close to the lens, so it is large and its path is erratic."""
    height, width = frames[0].shape[:2]
    random, position = np.random.default_rng(0), np.array([height / 2, width / 2])
    for index, frame in enumerate(frames):
        frame = frame.copy()
        if 10 <= index < 10 + 6 * FPS:
            position = (position + random.normal(0, 25, 2)).clip(0, (height - 30, width - 30))
            frame[int(position[0]) :, int(position[1]) :][:30, :30] = 250
        yield frame


DISTURBANCES = (
    add_sensor_noise,
    add_rain,
    add_swaying_tree,
    add_clock,
    add_cloud_shadows,
    add_exposure_changes,
    add_headlight_glow,
    add_camera_shift,
    add_camera_pan,
    add_bird,
    add_insect,
)
