"""Each kernel of csrc/cuda in NumPy."""

import numpy as np


def _weights(scaled_length, length):
    scale = length / scaled_length
    distances = np.abs((np.arange(scaled_length)[:, None] + 0.5) * scale - np.arange(length) - 0.5)
    weights = np.maximum(max(scale, 1) - distances, 0)
    return weights / weights.sum(axis=1, keepdims=True)


def resample(planes, to_rgb, size, quarter_turns=0):
    upright = [np.rot90(plane, quarter_turns) for plane in planes]
    scaled = [_weights(size.height, len(p)) @ p @ _weights(size.width, p.shape[1]).T for p in upright]
    return (np.dstack(scaled) @ to_rgb[:, :3].T + to_rgb[:, 3]).clip(0, 255).round().astype(np.uint8)


def paste(source, target, patches):
    target = target.copy()
    for image, x, y, width, height, canvas, to_x, to_y in patches:
        rows, columns = np.indices((height, width))
        target[canvas, to_y + rows, to_x + columns] = source[image, y + rows, x + columns]
    return target
