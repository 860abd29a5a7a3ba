"""The peak hours, their factor and their share of heavy vehicles."""

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from otif.query.bins import FULL_COVERAGE, HOUR_S, Every, bins_of, length_s
from otif.query.camera import Camera
from otif.query.columns import ratio, rounded, texts
from otif.query.events import find_events
from otif.query.sight import in_sight
from otif.records.errors import UsageError

JUNCTION = "(junction)"


def peak_table(camera: Camera, every: Every) -> pa.Table:
    """For the junction and each line, the busiest hour of full bins that starts in each half of each day."""
    per_hour, rest = divmod(HOUR_S, length_s(every))
    if rest:
        raise UsageError(f"A peak hour needs bins that divide an hour, as 15min does, and {every} does not.")
    scene, timeline = camera.scene, camera.timeline
    bins = bins_of(timeline, every)
    camera.warn_about_unknown_classes()
    users, events = find_events(camera)
    index, heavy = bins.index(events["timeline_s"]), users.heavy[events["user"]]
    motorised = users.make_mask(lambda kind: kind.is_motor_vehicle)[events["user"]]
    counted = events["covered"] & (motorised | (events["line"] >= len(scene.lines)))
    assigned = (events["movement"] >= 0) & (events["movement"] < len(scene.movements))
    ends = {name for way in scene.movements for name in (way.entry, way.exit)}
    places = [(JUNCTION, assigned, [line for line in scene.lines if line.name in ends])] * bool(ends)
    places += [(line.name, events["line"] == number, [line]) for number, line in enumerate(scene.count_lines)]

    def hours(per_bin: np.ndarray) -> np.ndarray:
        """The hour from each bin on; bins past the end are empty."""
        return sliding_window_view(np.pad(per_bin, (0, per_hour - 1)), per_hour)

    halves: dict[tuple, list[int]] = {}
    for first in np.flatnonzero(hours(bins.coverage >= FULL_COVERAGE).all(axis=1)).tolist():
        clock = timeline.clock_at(bins.edges_s[first] + 1e-3) if timeline.zero else None
        halves.setdefault((clock.date(), clock.hour // 12) if clock else (None, -1), []).append(first)
    rows = []
    for place, (_, here, lines) in enumerate(places):
        full = hours(bins.seen_on(in_sight(timeline, *lines)).coverage).min(axis=1) >= FULL_COVERAGE
        volumes = hours(np.bincount(index[counted & here], minlength=len(bins)))
        heavies = hours(np.bincount(index[counted & here & heavy], minlength=len(bins)))
        for (_, half), covered in halves.items():
            if not (firsts := [first for first in covered if full[first]]):
                continue
            first = firsts[volumes[firsts].sum(axis=1).argmax()]
            rows.append(
                (place, half, first, volumes[first].sum(), volumes[first].max(), heavies[first].sum())
            )
    places_at, halves_at, peaks, volume, largest, heavy_volume = np.array(rows, np.int64).reshape(-1, 6).T
    return camera.table(
        {
            "place": texts([name for name, _, _ in places], places_at),
            "period": texts(["AM", "PM"], halves_at),
            **bins.time_columns(peaks, per_hour),
            "volume": volume,
            "factor": rounded(ratio(volume, per_hour * largest), 2),
            "heavy_share": rounded(ratio(heavy_volume, volume), 3),
        }
    )
