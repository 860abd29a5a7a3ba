"""Blank, frozen and knocked pictures, from thumbnails to the follower's verdict."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from otif._core import outlines
from otif.detect.view import view_notes
from otif.pipeline.view import ViewFollower
from otif.records.frames import Size
from otif.records.view import from_first_view, to_first_view
from otif.simulate.drawing import write_pictures
from tests import views
from tests.footage import camera

SIZE, HEIGHT, WIDTH = Size(1280, 720), 104, 184
GAP_S = 0.2
TIMES_S = np.arange(200) * GAP_S
LONG_AND_LIVE = pytest.mark.parametrize("span_s", [60, 5])


def ground(seed=0):
    random = np.random.default_rng(seed)
    rough = sum(s * ndimage.gaussian_filter(random.normal(size=(HEIGHT, WIDTH)), s) for s in (1.5, 4))
    return (110 + 60 * rough).astype(np.float32)


def street(departures_s=range(-4, 40, 2), noise=1.0, seed=0):
    """Cars drive across in two lanes, at 40 pixels a second."""
    pictures = np.repeat(ground(seed)[None], len(TIMES_S), axis=0)
    for picture, time_s in zip(pictures, TIMES_S, strict=True):
        for number, departure_s in enumerate(departures_s):
            front, top = round(40 * (time_s - departure_s)), 36 + 20 * (number % 2)
            picture[top : top + 10, max(front - 22, 0) : max(front, 0)] = 240 if number % 3 else 15
    return pictures + noise * np.random.default_rng(1).standard_normal(pictures.shape, np.float32)


def during(from_s, until_s=np.inf):
    return (from_s - 1e-9 <= TIMES_S) & (until_s - 1e-9 > TIMES_S)


def rgb(pictures, clock=True):
    pictures = pictures.round().clip(0, 255).astype(np.uint8)
    if clock:
        digits = np.random.default_rng(2).integers(0, 2, (len(pictures), 6, 50)) * 255
        pictures[:, 3:9, 5:55] = digits[TIMES_S.astype(int)]
    return np.broadcast_to(pictures[..., None], (*pictures.shape, 3))


def follow(thumbnails, span_s=60, times_s=TIMES_S, size=SIZE):
    return views.follow(thumbnails, span_s, times_s, size)


def assert_unusable(found, *expected, within_s=0.45):
    assert np.ravel(found[1]) == pytest.approx(np.ravel(expected), abs=within_s)


@LONG_AND_LIVE
@pytest.mark.parametrize(("level", "noise"), [(0, 0), (12, 3), (255, 0), (240, 2), (128, 0)])
def test_blank_pictures_are_unusable_under_a_clock_and_a_message(span_s, level, noise):
    pictures, blank = street(), during(12, 23)
    pictures[blank] = level + noise * np.random.default_rng(3).normal(size=pictures[blank].shape)
    pictures[blank, 48:56, 70:114:2] = 200
    found = follow(rgb(pictures), span_s)
    assert_unusable(found, (12, 23))
    assert not found[0]


def test_glare_over_most_of_the_picture_is_unusable():
    pictures = street()
    pictures[during(12, 23), :, :140] = 255
    assert_unusable(follow(rgb(pictures)), (12, 23))


def shower(pictures):
    drops = np.random.default_rng(4).random(pictures.shape) < 0.1
    return np.where(during(10, 25)[:, None, None], 0.7 * pictures + 50 + 40 * drops, pictures)


def swaying(pictures):
    for picture, time_s in zip(pictures, TIMES_S, strict=True):
        picture[:, :60] = np.roll(picture[:, :60], round(4 * np.sin(time_s)), axis=1)
    return pictures


def bus_in_front(pictures):
    side = ground(9)
    for picture, time_s in zip(pictures, TIMES_S, strict=True):
        if 0 < (front := round(30 * (time_s - 14))) < WIDTH:
            picture[50:, :front] = side[50:, -front:]
    return pictures


def unlit_road():
    return 4 + 0.5 * (street(noise=0) == 240) * 255


USABLE = {
    "an empty road": lambda: street(()),
    "no noise and a quiet spell": lambda: street((0, 1, 28, 30), noise=0),
    "no noise and a quiet end": lambda: street((0, 1, 8), noise=0),
    "each picture twice": lambda: street((0, 1, 3, 28, 30))[::2].repeat(2, axis=0),
    "a quarter of the light": lambda: street() * np.where(during(17), 0.25, 1)[:, None, None],
    "dusk": lambda: street() * np.linspace(1, 0.15, len(TIMES_S))[:, None, None],
    "a shower": lambda: shower(street()),
    "swaying trees": lambda: swaying(street()),
    "a bus in front": lambda: bus_in_front(street()),
    "a plain ground": lambda: np.where(street((12,), noise=0) == 15, 15.0, 128.0),
}


@LONG_AND_LIVE
@pytest.mark.parametrize("name", USABLE)
def test_ordinary_pictures_are_usable_and_unmoved(name, span_s):
    assert follow(rgb(USABLE[name]()), span_s) == ((), ())


def test_headlights_show_that_a_black_road_is_seen():
    assert follow(rgb(unlit_road())) == ((), ())


def frozen(pictures, from_s, until_s=np.inf):
    pictures[during(from_s, until_s)] = pictures[during(from_s).argmax()]
    return pictures


@LONG_AND_LIVE
@pytest.mark.parametrize(
    ("noise", "departures_s"),
    [(1, range(-4, 40, 2)), (1, ()), (0, range(-4, 40, 2))],
    ids=["busy", "empty", "drawn"],
)
@pytest.mark.parametrize("until_s", [27.6, 40])
def test_a_freeze_is_unusable_under_a_ticking_clock(span_s, noise, departures_s, until_s):
    found = follow(rgb(frozen(street(departures_s, noise), 13, until_s)), span_s)
    assert_unusable(found, (13, until_s))


@LONG_AND_LIVE
def test_a_camera_that_never_changes_was_frozen(span_s):
    assert_unusable(follow(rgb(frozen(street(), 0)), span_s), (0, 40))


def test_a_freeze_is_followed_through_the_sparse_frames_of_idle_time():
    looked_at = ~during(10, 34) | np.isin(np.arange(len(TIMES_S)), [75, 125])
    found = follow(rgb(frozen(street(), 8, 35))[looked_at], 20, TIMES_S[looked_at])
    assert_unusable(found, (8, 35))


@pytest.mark.parametrize("crf", ["20", "30"])
@pytest.mark.parametrize("freezes", [True, False])
def test_encoded_video_tells_a_freeze_from_a_quiet_spell(tmp_path, crf, freezes):
    pictures = frozen(street(noise=3), 13, 31) if freezes else street((0, 2, 4, 30, 32), noise=3)
    doubled = rgb(pictures).repeat(2, axis=1).repeat(2, axis=2)
    write_pictures(doubled, tmp_path / "clip.mp4", 1 / GAP_S, options={"crf": crf, "g": "20"})
    thumbnails, times_s, size = views.thumbnails_of(tmp_path / "clip.mp4", GAP_S)
    assert_unusable(follow(thumbnails, 20, times_s, size), *[(13, 31)] * freezes)


def knocked(pictures, from_s, *knock):
    return views.knocked(pictures, during(from_s), SIZE, *knock)


@LONG_AND_LIVE
@pytest.mark.parametrize("from_s", [17.2, 20])
@pytest.mark.parametrize("knock", [(0.01, 0), (-0.05, 0.03), (0.2, -0.08), (0.02, 0, 3), (0, 0.02, -5, 1.08)])
def test_a_knock_is_followed_from_its_frame(knock, from_s, span_s):
    pictures, true = knocked(street(), from_s, *knock)
    shifts, unusable_s = follow(rgb(pictures), span_s)
    assert not unusable_s
    assert [shift.from_s for shift in shifts] == pytest.approx([from_s])
    assert views.error_px(shifts[0], true, SIZE) < 4


def test_a_knock_between_files_is_in_force_from_the_second_one():
    follower = ViewFollower(SIZE)
    pictures, true = knocked(0.4 * street(), 0, 0.06, 0.02)
    for offset_s, thumbnails in ((0, rgb(street())), (3600, rgb(pictures)), (3640, rgb(pictures))):
        follower.add(view_notes(thumbnails, TIMES_S, 40, SIZE), offset_s)
    assert follower.between(0, 40) == ((), ())
    for offset_s in (3600, 3640):
        (shift,), unusable_s = follower.between(offset_s, offset_s + 40)
        assert (shift.from_s, unusable_s) == (0, ())
        assert views.error_px(shift, true, SIZE) < 4


@LONG_AND_LIVE
@pytest.mark.parametrize("until_s", [31, 40])
def test_a_camera_that_is_turned_away_covers_nothing_until_it_is_back(span_s, until_s):
    pictures = np.where(during(13, until_s)[:, None, None], street(seed=5), street())
    found = follow(rgb(pictures), span_s)
    assert_unusable(found, (13, until_s))
    assert not found[0]


def test_boxes_go_to_the_first_view_and_back():
    shifts, _ = follow(rgb(knocked(street(), 20, 0.05, 0.02, 4, 1.05)[0]))
    boxes, times_s = np.float32([[600, 300, 680, 360]] * 2), np.array([19.8, 20.0])
    mapped = to_first_view(boxes, times_s, shifts)
    assert mapped[0] == pytest.approx(boxes[0])
    assert mapped[1] != pytest.approx(boxes[1], abs=10)
    assert from_first_view(mapped, times_s, shifts) == pytest.approx(boxes, abs=1e-3)


@cache
def footage(name):
    return views.thumbnails_of(camera(name), GAP_S)


@LONG_AND_LIVE
@pytest.mark.parametrize("name", ["cdnet-highway", "freeway-lowres", "junction-crosswalks", "otc-junction"])
def test_real_cameras_raise_no_alarm(name, span_s):
    thumbnails, times_s, size = footage(name)
    assert follow(thumbnails, span_s, times_s, size) == ((), ())
    assert follow(thumbnails // 4, span_s, times_s, size) == ((), ())


def test_a_turned_outline_is_that_of_scipy():
    edges, turn = ground()[:56, :96], 1.05 * np.exp(0.1j)
    matrix, middle = np.array([[turn.real, turn.imag], [-turn.imag, turn.real]]), np.array([27.5, 47.5])
    expected = ndimage.affine_transform(
        edges, matrix, middle - matrix @ middle, order=1, mode="grid-constant"
    )
    assert outlines.turned(edges, turn) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("span_s", [60, 10])
def test_a_drift_that_starts_again_and_again_adds_up_no_error(span_s):
    """Trees and dense traffic leave little of this picture that agrees from frame to frame."""
    thumbnails, _, size = views.thumbnails_of(camera("detrac-39031"), GAP_S, until_s=58.8)
    turn, repeats = thumbnails[150:], 12
    times_s = np.arange(repeats * len(turn)) * GAP_S
    shifts, unusable_s = follow(np.concatenate([turn] * repeats), span_s, times_s, size)
    places = to_first_view(np.tile([560.0, 330.0], (len(times_s), 2)), times_s, shifts)[:, :2]
    places = places.reshape(repeats, -1, 2)
    errors_px = np.linalg.norm(places - np.median(places, axis=0), axis=2)
    assert not unusable_s
    assert errors_px.max() < 0.02 * size.width
    assert np.median(errors_px[-3:]) < 0.005 * size.width


def test_a_follower_that_forgets_keeps_what_is_still_in_force():
    pictures, _ = views.knocked(street(), during(8), SIZE, 0.05, 0)
    pictures, _ = views.knocked(pictures, during(16), SIZE, 0, 0.04)
    pictures[during(2, 5) | during(28, 33)] = 0
    follower = ViewFollower(SIZE)
    follower.add(view_notes(rgb(pictures), TIMES_S, 40, SIZE))
    (early_shifts, early_unusable_s), later = follower.between(0, 15), follower.between(30, 40)
    assert all([early_shifts, early_unusable_s, *later])
    follower.forget(30)
    assert follower.between(0, 15) == ((), ())
    assert follower.between(30, 40) == later
