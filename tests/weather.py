"""What happens to a camera after it was tuned. Each takes RGB pictures and gives them changed."""

import numpy as np


def darkening(pictures, count):
    """To a quarter, over the first half."""
    for number, picture in enumerate(pictures):
        gain = max(1 - 1.5 * number / count, 0.25)
        yield (picture.astype(np.uint16) * round(256 * gain) >> 8).astype(np.uint8)


def shower(pictures, count):
    """Haze and falling streaks, from a tenth of the way on."""
    random = np.random.default_rng(0)
    for number, picture in enumerate(pictures):
        if number >= count / 10:
            height, width = picture.shape[:2]
            picture = (picture.astype(np.uint16) * 3 // 4 + 35).astype(np.uint8)
            length = height // 20
            y, x = random.integers([height - length, width - length], size=(width, 2)).T[:, :, None]
            streaks = y + np.arange(length), x + np.arange(length) // 4
            picture[streaks] = picture[streaks] // 2 + 115
        yield picture


def shifted(pictures, count):
    """By a twentieth of the picture each way."""
    for picture in pictures:
        down, right = (side // 20 for side in picture.shape[:2])
        yield np.pad(picture, ((down, 0), (right, 0), (0, 0)), "edge")[:-down, :-right]


def unchanged(pictures, count):
    return pictures
