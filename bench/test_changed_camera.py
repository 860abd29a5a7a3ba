"""A plan on its camera's unseen half after the picture has changed, beside `--plan none` on the same file."""

import av
import pytest

import otif
from bench.extraction import redone_s
from bench.halves import halves
from bench.targets import at_least
from bench.tuned import Tuning, tuned
from otif.evaluate.tally import Tally
from otif.records.line import Line
from otif.simulate.drawing import write_pictures
from tests import weather
from tests.footage import camera, true_crossings
from tests.scoring import crossings_by_class

NAME = "detrac-39031"
FPS = 25


def rewritten(name, frames, change, size, target):
    with av.open(camera(name)) as container:
        decoded = (frame for number, frame in enumerate(container.decode(video=0)) if number in frames)
        pictures = (
            frame.to_ndarray(width=size.width, height=size.height, format="rgb24") for frame in decoded
        )
        write_pictures(change(pictures, len(frames)), target, FPS)
    return target


@pytest.mark.parametrize(
    ("name", "change"),
    [(NAME, change) for change in (weather.unchanged, weather.darkening, weather.shower, weather.shifted)]
    + [("roundabout", weather.unchanged)],
    ids=["Unchanged", "Darkens to a quarter", "A drawn shower", "Shifted by a twentieth", "Another camera"],
)
def test_counts_by_class(request, record, tmp_path, name, change):
    plan = tuned(Tuning.on(halves(NAME)[0])).plan
    video = rewritten(name, halves(name)[1].frames, change, plan.frame_size, tmp_path / "changed.mp4")
    untuned, planned = otif.extract(video, plan="none"), otif.extract(video, plan=plan)
    scale = 1 if name == NAME else 0.75
    lines = [
        Line(line["name"], *(tuple(scale * side for side in line[end]) for end in ("start", "end")))
        for line in true_crossings(name)
    ]
    tallies = crossings_by_class(planned.points(), untuned.points(), lines)
    differing = {name: tally for name, tally in tallies.items() if tally.f1 < 1}
    record(
        "changed-camera",
        request.node.callspec.id,
        video_s=planned.manifest.covered_s,
        redone_s=redone_s(planned),
        matched=at_least(sum(tallies.values(), Tally()).matched, 1),
        differing="; ".join(f"{name} +{t.extra} -{t.missed}" for name, t in differing.items()) or "none",
        worst_f1=at_least(min((tally.f1 for tally in tallies.values()), default=0), 0.95),
    )
