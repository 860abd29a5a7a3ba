"""Each half of every clip, extracted with the plan of its other half."""

import numpy as np

import otif
from bench import plain_loop
from bench.extraction import crossing_figures, redone_s
from bench.halves import halves
from bench.peer_trackers import BUFFERS, cbiou_tracks
from bench.targets import at_least, at_most
from bench.tuned import Tuning, tuned_in_pairs
from otif.evaluate.tally import Tally
from otif.evaluate.tracks import pooled_hota
from otif.query.interpolate import every_frame
from otif.records.classes import PERSON, ROAD_USERS
from otif.track.motion import MotionTracker
from otif.track.tracker import track_all
from tests.footage import COUNTED_CAMERAS, camera, score_crossings, true_tracks


def unseen_runs(name):
    """The run of each half, and the figures of the two tunings."""
    both = tuned_in_pairs(list(map(Tuning.on, halves(name))))
    runs = {
        half: otif.extract(
            camera(name), plan=tuned.path, from_s=half.from_s, until_s=half.until_s, device="cpu"
        )
        for tuned, half in zip(both, halves(name)[::-1], strict=True)
    }
    settings = (tuned.plan.setting for tuned in both)
    return runs, {
        "tuning_s": at_most(max(tuned.wall_s for tuned in both), 300),
        "tuning_gb": at_most(max(tuned.peak_gb for tuned in both), 4),
        "chosen": "; ".join(
            f"{'camera model' if s.camera else 'detector'}, {s.sampling.gap_s:.2g} s" for s in settings
        ),
        "redone_s": sum(map(redone_s, runs.values())),
    }


def test_crossings(record):
    total = Tally()
    for name in COUNTED_CAMERAS:
        runs, figures = unseen_runs(name)
        scores = (score_crossings(name, run.points(), run.classes, half.frames) for half, run in runs.items())
        total += (tally := sum(scores, Tally()))
        record("cameras", f"`{name}`", **figures, **crossing_figures(tally, least_f1=None))
    record("cameras", "**All**", **crossing_figures(total))


def test_pedestrians(record):
    name, person = "pets09-s2l1", ROAD_USERS.index(PERSON)
    truth, found = true_tracks(name), plain_loop.detect(name)
    people = found.take((found.labels == person) & (found.scores >= 0.7))

    def hota(tracks_of):
        true, sides = truth.points, ((half, tracks_of(half)) for half in halves(name))
        return 100 * pooled_hota(
            (every_frame(points.take(points.labels == person)), true.take(np.isin(true.frame, half.frames)))
            for half, points in sides
        )

    peer = max(hota(lambda half, b=b: cbiou_tracks(people.at(np.array(half.frames)), b)) for b in BUFFERS)
    ours = hota(
        lambda half: track_all(MotionTracker(ROAD_USERS, truth.size, 0.7), found.at(np.array(half.frames)))
    )
    runs, _ = unseen_runs(name)
    planned = at_least(hota(lambda half: runs[half].points()), 0.95 * max(peer, ours))
    record("pedestrians", f"`{name}`", planned=planned, ours=ours, peer=peer)
