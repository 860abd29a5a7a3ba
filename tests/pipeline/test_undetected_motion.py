"""A detector that finds nothing where objects move gives missing coverage, and a true zero stays a zero."""

import numpy as np
import pytest

import otif
from otif.pipeline import undetected_motion
from otif.pipeline.detector_monitor import DetectorMonitor
from otif.records.detections import Detections
from otif.records.intervals import total_s
from otif.records.spans import SpanNotes, SpanResult, UndetectedMotion
from otif.simulate.drawing import draw_frames, write_pictures, write_video
from otif.simulate.traffic import simulate_traffic
from otif.store.manifest import describe_problems
from tests.camera_plan import with_detector
from tests.footage import camera
from tests.pipeline.empty_scenes import DISTURBANCES, FPS
from tests.pipeline.stub_detectors import write_detector, write_failing_detector

CARS = simulate_traffic(20, fps=FPS, seed=5, mix={"car": 1})
ANIMALS = ("fox", "boar", "hare", "deer", "wolf", "lynx")
"""In this order of columns, the simulator's cars are detected as deer."""


@pytest.fixture(scope="module")
def failing_detector(tmp_path_factory):
    return write_failing_detector(tmp_path_factory.mktemp("detector") / "failing.onnx")


@pytest.fixture(scope="module")
def cars_video(tmp_path_factory):
    write_video(CARS, path := tmp_path_factory.mktemp("cars") / "cars.mp4")
    return path


def get_counts(tracks, **options):
    return [row["count"] for row in tracks.counts(CARS.lines, **options).to_pylist()]


def get_failure_messages(caplog):
    return [message for message in caplog.messages if "found nothing" in message]


def assert_true_zero(tracks):
    (entry,) = tracks.manifest.inputs
    assert not entry.undetected_s
    assert not entry.problem
    assert set(get_counts(tracks)) == {0}


def test_traffic_without_detections_has_no_count(extract, cars_video, failing_detector, caplog):
    tracks = extract(cars_video, detector=failing_detector)
    (entry,) = tracks.manifest.inputs
    assert entry.undetected_s == entry.unusable_s == ((0, 20),)
    assert not entry.covered_s
    assert set(get_counts(tracks)) == set(get_counts(tracks, every=5)) == {None}
    assert get_failure_messages(caplog) == [*tracks.unreadable.values()] == [entry.problem]
    assert "threshold" in entry.problem


def test_a_single_large_object_is_a_failure(extract, one_car, failing_detector):
    assert extract(one_car, detector=failing_detector).unreadable


def test_a_resumed_run_keeps_the_failure(extract, cars_video, failing_detector, tmp_path, detected_spans):
    first = extract(cars_video, tmp_path / "run", detector=failing_detector).manifest.inputs
    detected_spans.clear()
    assert extract(cars_video, tmp_path / "run", detector=failing_detector).manifest.inputs == first
    assert not detected_spans


def test_video_that_an_audit_reprocessed_is_checked(extract, cars_video, camera_plan, failing_detector):
    plan = with_detector(camera_plan, failing_detector)
    (entry,) = extract(cars_video, plan=plan, detector=failing_detector).manifest.inputs
    assert entry.undetected_s == entry.audits[0].redone_s == ((0, 20),)


def test_only_the_files_in_which_the_detector_failed_lose_coverage(extract, tmp_path):
    """The simulator's detector finds objects by their colour, so it fails on grey video."""
    frames = list(draw_frames(CARS))
    grey_frames = [frame[..., [0, 0, 0]] for frame in frames]
    for index, file_frames in enumerate([frames, grey_frames, grey_frames, frames]):
        write_pictures(file_frames, tmp_path / f"pole_2026-03-04_07-0{index}-00.mp4", FPS)
    tracks = extract(tmp_path)
    assert [total_s(entry.undetected_s) for entry in tracks.manifest.inputs] == [0, 20, 20, 0]
    assert len(tracks.unreadable) == 2
    (message,) = describe_problems(tracks.manifest.inputs)
    assert "1 more file," in message
    assert "40.0 s" in message


def test_a_failure_in_part_of_a_file_is_a_warning(extract, tmp_path, caplog):
    frames = list(draw_frames(simulate_traffic(80, (320, 240), FPS, seed=5, mix={"car": 1})))
    frames[60 * FPS :] = [frame[..., [0, 0, 0]] for frame in frames[60 * FPS :]]
    write_pictures(frames, tmp_path / "dusk.mp4", FPS, options={"sc_threshold": "0"})
    tracks = extract(tmp_path / "dusk.mp4")
    (entry,) = tracks.manifest.inputs
    assert (entry.covered_s, entry.undetected_s) == (((0, 60),), ((60, 80),))
    assert not tracks.unreadable
    assert len(get_failure_messages(caplog)) == 1


@pytest.mark.parametrize("disturb", DISTURBANCES)
def test_a_disturbed_empty_road_keeps_its_zero(extract, failing_detector, tmp_path, disturb):
    frames = list(draw_frames(simulate_traffic(16, fps=FPS, per_minute=0)))
    write_pictures(disturb(frames), tmp_path / "empty.mp4", FPS, options={"preset": "ultrafast"})
    assert_true_zero(extract(tmp_path / "empty.mp4", detector=failing_detector))


def test_other_road_users_leave_a_true_zero_at_no_cost(extract, cars_video, monkeypatch):
    monkeypatch.delattr(undetected_motion, "find_moving_objects")
    assert_true_zero(extract(cars_video, classes=["bus"]))


def test_objects_of_a_class_that_is_not_tracked_leave_a_true_zero(extract, cars_video, tmp_path):
    detector = write_detector(tmp_path / "animals.onnx", ANIMALS)
    assert_true_zero(extract(cars_video, detector=detector, classes=["fox"]))
    with otif.Extractor(detector=detector, classes=["fox"], device="cpu") as extractor:
        feed = extractor.feed()
        for index, frame in enumerate(draw_frames(CARS)):
            feed.push(frame, index / FPS)
        feed.end()
    assert feed.counters.seen_s == pytest.approx(20, abs=0.3)


def test_a_model_for_another_domain_fails(extract, cars_video, tmp_path):
    detector = write_detector(tmp_path / "animals.onnx", ANIMALS, score_scales=0.05)
    assert extract(cars_video, detector=detector, classes=["fox"]).unreadable


def test_a_stream_reports_the_failure_once(cars_video, failing_detector, caplog):
    with otif.Extractor(detector=failing_detector, device="cpu") as extractor:
        stream = extractor.stream(cars_video)
        states = [state for update in stream.updates() for state in update.coverage["state"].to_pylist()]
    assert states == ["unusable"] * 3
    assert stream.counters.undetected_s == stream.counters.missing_s == pytest.approx(20)
    assert len(get_failure_messages(caplog)) == 1


def find_failures_s(object_counts, model_classes=("car",)):
    """`object_counts` has an entry for each minute: the undetected objects, or None if there are tracks."""
    monitor = DetectorMonitor(model_classes)
    for minute, count in enumerate(object_counts):
        motion = None if count is None else UndetectedMotion(object_count=count, large_object_count=0)
        notes = SpanNotes(decoder="", undetected_motion=motion)
        detections = Detections(np.array([minute]), np.array([60.0 * minute]))
        monitor.add_span((60 * minute, 60 * minute + 60), SpanResult(detections, notes))
    return monitor.get_failures_s(0, np.inf)


@pytest.mark.parametrize(
    ("object_counts", "expected_s"),
    [
        ([0, 1, 0, 1, 0], ()),
        ([0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0], ((0, 660),)),
        ([None, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0], ()),
        ([None, 0, 1, 0, 2, 0, None], ((120, 300),)),
        ([2, None, 2], ()),
    ],
)
def test_the_monitor_adds_up_objects_across_spans(object_counts, expected_s):
    assert find_failures_s(object_counts) == expected_s


def test_a_working_model_with_no_vehicle_class_may_ignore_traffic():
    assert find_failures_s([9, None, 9], ["person"]) == ()
    assert find_failures_s([9, 9], ["person"]) == ((0, 120),)


@pytest.mark.parametrize(
    ("name", "from_s", "until_s", "is_failure"),
    [
        ("intel-cars", 0, None, True),
        ("jamcam-wet-night", 0, None, True),
        ("otc-junction", 0, None, True),
        ("intel-cars", 0, 4.4, False),
        ("intel-cars", 19.5, 25, False),
        ("street-overhead", 32, 39, False),
    ],
)
def test_real_footage_fails_only_with_traffic(extract, failing_detector, name, from_s, until_s, is_failure):
    tracks = extract(camera(name), detector=failing_detector, from_s=from_s, until_s=until_s)
    assert bool(tracks.unreadable) == is_failure
