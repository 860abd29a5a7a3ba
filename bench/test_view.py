"""What watching the camera itself costs, and how often it is wrong, on each real camera."""

import time

import numpy as np
import pytest

from tests.footage import COUNTED_CAMERAS, camera
from tests.views import error_px, follow, knocked, thumbnails_of

CAMERAS = (*COUNTED_CAMERAS, "pets09-s2l1", "otc-junction", "street-overhead", "detrac-junction-clip")
DRIFTING = ("detrac-39031", "intel-cars")
KNOCKS = ((0.012, 0), (0.05, 0.03), (0, -0.07), (0.2, 0.05), (0.02, 0.01, 3), (0.03, 0, -5, 0.95))
FREEZE_S = 7


@pytest.mark.parametrize("name", CAMERAS)
def test_view(benchmark, name):
    thumbnails, times_s, size = thumbnails_of(camera(name), 0.2, until_s=59.9)
    shifts, unusable_s = benchmark.pedantic(
        follow, (thumbnails, 60, times_s, size), rounds=5, warmup_rounds=1
    )
    started_s = time.process_time()
    follow(thumbnails, 60, times_s, size)
    cpu_ms = 1000 * (time.process_time() - started_s)

    found = []
    for from_s in np.linspace(2, times_s[-1] - FREEZE_S - 2, 8) if times_s[-1] > 20 else ():
        first, stop = np.searchsorted(times_s, [from_s, from_s + FREEZE_S])
        frozen = thumbnails.copy()
        frozen[first:stop] = frozen[first]
        lost_s = np.ravel(follow(frozen, 60, times_s, size)[1])
        found.append(lost_s == pytest.approx([from_s, from_s + FREEZE_S], abs=2.5))

    errors_px = []
    for knock in KNOCKS * (name not in DRIFTING):
        moved, true = knocked(thumbnails[..., 1].copy(), times_s >= times_s[-1] / 2, size, *knock)
        *_, last = follow(np.stack([moved] * 3, axis=-1), 60, times_s, size)[0]
        errors_px.append(error_px(last, true, size))

    benchmark.extra_info.update(
        video_s=round(times_s[-1]),
        cpu_ms=round(cpu_ms, 1),
        shifts=len(shifts),
        freezes_found=f"{sum(found)} of {len(found)}",
        worst_knock_error_px=round(max(errors_px), 1) if errors_px else None,
    )
    assert not unusable_s
    assert not shifts or name in DRIFTING
