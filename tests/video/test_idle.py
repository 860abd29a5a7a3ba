"""A still street, crossed now and then by a car or by a walker of 6x16 pixels."""

import io
import pickle

import av
import numpy as np
import pytest

from otif.records.intervals import total_s
from otif.records.sampling import Sampling
from otif.video.idle_calibration import Watched, calibrate_idle
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.spans import cut_spans
from tests.clips import read_spans

FPS, LENGTH_S = 10, 130
CAR, WALKER = (40, 20), (6, 16)
# The first two are the tuner's sample.
TRAVELS = [(3, 7, CAR), (15, 21, WALKER), (58.5, 63, CAR), (95.7, 104, WALKER)]


def street(light=1.0, noise=0, **options):
    random = np.random.default_rng(0)
    ground = random.integers(70, 130, (24, 40)).repeat(4, 0).repeat(4, 1)
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as output:
        stream = output.add_stream(
            "libx264", FPS, {"preset": "veryfast", "g": "20", "sc_threshold": "0", **options}
        )
        stream.cctx.height, stream.cctx.width = ground.shape
        for time_s in np.arange(LENGTH_S * FPS) / FPS:
            picture = ground + random.integers(-noise, noise + 1, ground.shape)
            for start_s, end_s, (width, height) in TRAVELS:
                if start_s <= time_s < end_s:
                    left = int((time_s - start_s) / (end_s - start_s) * (160 - width))
                    picture[40 : 40 + height, left : left + width] = 220
            output.mux(stream.encode(av.VideoFrame.from_ndarray((picture * light).astype(np.uint8), "gray")))
        output.mux(stream.encode(None))
    return index_frames(probe(file.getvalue()))


def rule_of(index, from_s=0, until_s=40):
    rows = [(start, end, np.prod(size)) for start, end, size in TRAVELS if from_s <= start < until_s]
    return calibrate_idle([Watched(index, from_s, until_s, np.array(rows, float).reshape(-1, 3))])


@pytest.fixture(scope="module")
def by_day():
    return street()


def assert_travels_are_seen_whole(index, rule):
    """Gives the idle time."""
    spans = cut_spans(index, Sampling(idle=rule))
    frames = np.concatenate([span.frames for span in spans])
    for start_s, end_s, _ in TRAVELS:
        assert {2 * step for step in range(round(start_s * 5) - 2, round(end_s * 5) + 2)} <= set(frames)
    assert np.diff(index.times_s[frames]).max() <= 20
    return [interval for span in spans for interval in span.idle_s]


def test_idle_time_is_left_out_and_recorded(by_day):
    rule = rule_of(by_day)
    idle_s = assert_travels_are_seen_whole(by_day, rule)
    assert total_s(idle_s) > 80
    spans = cut_spans(by_day, Sampling(idle=rule))
    numbers, times_s, _ = read_spans(spans)
    assert numbers.tolist() == np.concatenate([span.frames for span in spans]).tolist()
    middles_s = (times_s[1:] + times_s[:-1]) / 2
    is_recorded = [any(start < middle < end for start, end in idle_s) for middle in middles_s]
    assert is_recorded == (np.diff(times_s) > 0.21).tolist()


def test_spans_and_parts_agree_on_what_is_idle(by_day):
    sampling = Sampling(idle=rule_of(by_day))
    (whole,) = cut_spans(by_day, sampling, span_s=np.inf)
    spans = pickle.loads(pickle.dumps(cut_spans(by_day, sampling)))
    assert np.concatenate([span.frames for span in spans]).tolist() == whole.frames.tolist()
    assert spans[1].part(sampling, 0, np.inf).frames[:-1].tolist() == spans[1].frames.tolist()
    assert spans[1].part(Sampling(), 70, 80).idle_s == ()


@pytest.mark.parametrize("change", [{"light": 0.25}, {"noise": 12}, {"g": "400"}], ids=str)
def test_a_rule_made_by_day_misses_nothing_when_things_change(by_day, change):
    assert_travels_are_seen_whole(street(**change), rule_of(by_day))


def test_a_rule_made_in_noise_misses_nothing_once_it_falls(by_day):
    rule = rule_of(by_day)
    assert_travels_are_seen_whole(by_day, rule.but(still_bytes=10 * rule.still_bytes))


def test_a_sample_with_no_idle_time_gives_a_cautious_rule(by_day):
    assert_travels_are_seen_whole(by_day, rule_of(by_day, 15, 21))


@pytest.mark.parametrize(
    "how",
    [
        {"x264-params": "nal-hrd=cbr:bitrate=30:vbv-maxrate=30:vbv-bufsize=3:filler=1"},
        {"noise": 25},
        {"g": "1"},
    ],
    ids=["constant bit rate", "noise", "keyframes only"],
)
def test_no_rule_is_made_where_sizes_reveal_nothing(how):
    assert rule_of(street(**how)) is None


def test_no_rule_is_made_from_an_empty_street(by_day):
    assert rule_of(by_day, 25, 50) is None
