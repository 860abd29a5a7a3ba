"""Refinement: links a tracker's fragments, and completes its tracks along the camera's usual paths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from otif.records.classes import get_class_group_indices
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.completion import Guesses, guess_between, guess_beyond
from otif.track.ends import Ends, ends_of
from otif.track.linking import find_links, join
from otif.track.paths import Paths, follow_paths
from otif.track.tracker import Tracker
from otif.track.watched import MEMORY_S, Watched

ROUND_S = 30.0
"""Work is done when the video's clock passes a multiple of this, however the frames are cut into calls."""
HOLD_S = 60.0
"""How long an ended track waits for its sequel to end too."""
LONGEST_CHAIN_S = 1800.0
"""A parked car that is lost and found all day is given up in chains of this length, which bounds memory."""


class Refiner:
    """A `Tracker` that refines the tracks of another. It gives each one up to 90 s after its end.

    A track that is released in pieces passes through as it is.

    `classes` are those that the paths were learned from. Tracks with later labels are dropped, since they
    fit no path and would pass for a camera that has moved.
    """

    def __init__(self, tracker: Tracker, paths: Paths, classes: Sequence[str], frame_size: Size) -> None:
        self._tracker, self._paths, self._frame_size = tracker, paths, frame_size
        self._families = np.array(get_class_group_indices(classes))
        self._watched = Watched()
        self._round: float | None = None
        self._held = TrackPoints()
        self._given_firsts, self._given_lasts = ends_of(self._held)
        self._next_id = 0
        self._ids_in_pieces: dict[int, int] = {}

    def update(self, detections: Detections) -> TrackPoints:
        if not len(self._paths):
            return self._tracker.update(detections)
        rounds = detections.times_s // ROUND_S
        given = []
        for frames in np.split(np.arange(len(rounds)), np.flatnonzero(np.diff(rounds)) + 1):
            if not len(frames):
                continue
            if self._round is not None and self._round != rounds[frames[0]]:
                given.append(self._refined(rounds[frames[0]] * ROUND_S - HOLD_S))
            self._round = rounds[frames[0]]
            part = detections.at(detections.frames[frames])
            given.append(self._hold(self._tracker.update(part)))
            self._watched = self._watched.followed_by(part.frames, part.times_s)
        return TrackPoints.concatenate(given)

    def release(self, before_s: float) -> TrackPoints:
        pieces = self._tracker.release(before_s)
        if not len(self._paths):
            return pieces
        pieces = pieces.take(pieces.labels < len(self._families))
        for track in pieces.ids:
            if track not in self._ids_in_pieces:
                self._ids_in_pieces[track] = self._next_id
                self._next_id += 1
        return pieces.renumbered([self._ids_in_pieces[track] for track in pieces.ids])

    def finish(self) -> TrackPoints:
        if not len(self._paths):
            return self._tracker.finish()
        return TrackPoints.concatenate([self._hold(self._tracker.finish()), self._refined(np.inf)])

    def _hold(self, ended: TrackPoints) -> TrackPoints:
        """Returns the last pieces of released tracks, and keeps the other tracks."""
        released = np.isin(ended.track, list(self._ids_in_pieces))
        whole = ended.take(~released & (ended.labels < len(self._families)))
        self._held = TrackPoints.concatenate([self._held, whole])
        pieces = ended.take(released)
        return pieces.renumbered([self._ids_in_pieces.pop(track) for track in pieces.ids])

    def _refined(self, before_s: float) -> TrackPoints:
        """Links, completes and gives up the tracks that ended before that time."""
        held = self._held
        firsts, lasts = ends_of(held)
        if not (lasts.time_s < before_s).any():
            return TrackPoints()
        fragments, sequels = find_links(firsts, lasts, self._families)
        end_s = lasts.time_s[fragments]
        sure = (end_s < before_s) & (-firsts.time_s[sequels] <= self._watched.stretch(end_s)[1])
        if sure.any():
            held = join(held, fragments[sure], sequels[sure])
            firsts, lasts = ends_of(held)
        due = (lasts.time_s < before_s) | (lasts.seen_s > LONGEST_CHAIN_S)
        lengths = np.diff(held.starts)
        points, self._held = (held.take(np.repeat(tracks, lengths)) for tracks in (due, ~due))

        all_firsts, all_lasts = self._given_firsts.plus(firsts), self._given_lasts.plus(lasts)
        kept = (all_lasts.time_s < before_s) & (all_lasts.time_s > before_s - MEMORY_S)
        self._given_firsts, self._given_lasts = all_firsts.take(kept), all_lasts.take(kept)
        if self._camera_is_still(firsts, lasts, due):
            gap_s = self._watched.gap_s
            earlier = guess_beyond(firsts.take(due), all_lasts, self._paths.backwards, gap_s)
            guesses = [
                earlier._replace(times_s=-earlier.times_s, from_s=-earlier.from_s),
                guess_beyond(lasts.take(due), all_firsts, self._paths, gap_s),
                guess_between(points, self._paths),
            ]
            points = TrackPoints.concatenate([points, *map(self._inferred, guesses)])
        return self._in_order(points)

    def _camera_is_still(self, firsts: Ends, lasts: Ends, due: NDArray[np.bool_]) -> bool:
        """Judged by the tracks that are due and by those after them, each on their own."""
        fits = self._paths.backwards.leads_through(firsts) & self._paths.leads_through(lasts)
        return all(follow_paths(fits[lasts.travelled & tracks]) for tracks in (due, ~due))

    def _inferred(self, guesses: Guesses) -> TrackPoints:
        watched_from_s, watched_until_s = self._watched.stretch(guesses.from_s)
        last_s = guesses.times_s[:, -1]
        guesses = guesses.take((watched_from_s <= last_s) & (last_s <= watched_until_s))
        # The outermost come first, and so are the ones kept where several fall on one frame.
        boxes = guesses.boxes[:, ::-1].reshape(-1, 4)
        frame, time_s = self._watched.nearest_frames(guesses.times_s[:, ::-1].ravel())
        corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        corners = corners.clip(0, [*self._frame_size, *self._frame_size])
        return TrackPoints(
            track=np.repeat(guesses.track, guesses.times_s.shape[1]),
            frame=frame,
            time_s=time_s,
            boxes=corners.astype(np.float32),
            scores=np.zeros(len(frame), np.float32),
            labels=np.repeat(guesses.labels, guesses.times_s.shape[1]),
            inferred=np.ones(len(frame), np.bool_),
        ).take((corners[:, 2:] - corners[:, :2]).min(axis=1) >= 1)

    def _in_order(self, points: TrackPoints) -> TrackPoints:
        """With the first of a track's points on each frame, and the next free ids."""
        order = np.lexsort((points.frame, points.track))
        opens = np.diff(points.track[order], prepend=-1) != 0
        kept = opens | (np.diff(points.frame[order], prepend=-1) != 0)
        track = self._next_id + np.cumsum(opens)[kept] - 1
        self._next_id += int(opens.sum())
        return replace(points.take(order[kept]), track=track)
