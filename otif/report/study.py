"""What all pages know about one camera of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from otif.query.camera import Batch, Camera
from otif.query.columns import Rows, take
from otif.query.events import DIRECTIONS, find_events
from otif.query.timeline import Timeline
from otif.records.points import TrackPoints
from otif.records.scene import Scene
from otif.report.footage import Footage
from otif.store.manifest import Manifest

_SAMPLED_TRACKS = 3000
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def way_over(line: str, direction: str) -> str:
    return f"{line} ({direction})"


@dataclass(frozen=True)
class Study:
    camera: Camera
    manifest: Manifest

    @property
    def scene(self) -> Scene:
        return self.camera.scene

    @property
    def timeline(self) -> Timeline:
        return self.camera.timeline

    @property
    def fps(self) -> float:
        first = next(iter(self.timeline.inputs.values()))
        return first.frame_count / first.duration_s

    @cached_property
    def footage(self) -> Footage:
        return Footage(self.timeline, "imported" in self.manifest.engine)

    def select(self, wanted: Callable[[TrackPoints], NDArray[np.bool_]]) -> Batch:
        """The chosen points, from one pass over the run."""

        def chosen(batch: Batch) -> tuple[TrackPoints, NDArray, NDArray]:
            rows = np.flatnonzero(wanted(batch.points))
            return batch.points.take(rows), batch.inputs[rows], batch.as_seen[rows]

        points, inputs, as_seen = zip(*self.camera.scan(chosen), strict=True)
        size = self.camera.frame_size
        return Batch(TrackPoints.concatenate(points), np.concatenate(inputs), np.concatenate(as_seen), size)

    @cached_property
    def sample(self) -> Batch:
        """All tracks, or a few thousand from all times of day."""
        own_s = sum(entry.duration_s for entry in self.timeline.inputs.values())
        tracks = self.manifest.track_count * own_s / sum(entry.duration_s for entry in self.manifest.inputs)
        return self.select(lambda points: points.track * _GOLDEN_RATIO % 1 * tracks < _SAMPLED_TRACKS)

    @cached_property
    def _loose_lines(self) -> list[int]:
        used = {name for way in self.scene.movements for name in (way.entry, way.exit)}
        return [number for number, line in enumerate(self.scene.count_lines) if line.name not in used]

    @cached_property
    def flows(self) -> list[str]:
        """What the study counts: the movements, and both ways over each line that is in none."""
        lines = [self.scene.count_lines[number].name for number in self._loose_lines]
        ways = [way_over(line, direction) for line in lines for direction in DIRECTIONS]
        return [*(way.name for way in self.scene.movements), *ways]

    @cached_property
    def counted(self) -> Rows:
        """A row for each road user in a flow, in order of time. `label` indexes the run's classes."""
        users, events = find_events(self.camera)
        movement_count = len(self.scene.movements)
        flow_of = np.full((len(self.scene.count_lines), len(DIRECTIONS)), -1)
        flow_of[self._loose_lines] = np.arange(movement_count, len(self.flows)).reshape(-1, len(DIRECTIONS))
        is_movement = (events["movement"] >= 0) & (events["movement"] < movement_count)
        flow = np.where(is_movement, events["movement"], flow_of[events["line"], events["direction"]])
        user = events["user"]
        rows = {"flow": flow, "track": users.track[user], "heavy": users.heavy[user]}
        rows |= {
            "label": users.sorted_by("class")[1][user],
            "time_s": events["timeline_s"],
            "input": events["input"],
        }
        order = np.argsort(rows["time_s"], kind="stable")
        return take(rows, order[((flow >= 0) & events["covered"])[order]])

    @cached_property
    def _changes_clock(self) -> bool:
        """Times then show their offset, since the autumn hour comes twice."""
        return len({self.timeline.clock_at(time_s).utcoffset() for time_s in self.timeline.extent_s}) > 1

    def when(self, time_s: float, seconds: bool = True, date: bool = False) -> str:
        """On the clock, or else from the first frame."""
        if self.timeline.zero is None:
            minutes, second = divmod(int(time_s + 1e-3), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        form = "%Y-%m-%d " * date + "%H:%M" + ":%S" * seconds + " %z" * self._changes_clock
        return self.timeline.clock_at(time_s + 1e-3).strftime(form)
