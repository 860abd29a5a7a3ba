from datetime import datetime
from pathlib import PurePosixPath

import pytest

from otif.video.clock import rate_in_name, read_name

AT = "2023-05-24T07:15:09"


@pytest.mark.parametrize(
    ("path", "clock", "label"),
    [
        ("OTCamera01_FR20_2023-05-24_07-15-09.h264", AT, "OTCamera01"),
        ("ch01_20230524071509.mp4", AT, "ch01"),
        ("NVR_ch1_main_20230524071509_20230524073000.dav", AT, "NVR_ch1_main"),
        ("2023-05-24/001/dav/07/07.15.09-07.30.00[R][0@0][0].dav", AT, ""),
        ("2023_0524_071509_001F.MP4", AT, "001F"),
        ("20230524_071509_NF.mp4", AT, "F"),
        ("20230524_071509_ER.mp4", AT, "R"),
        ("FILE230524-071509F.MP4", AT, "FILE_F"),
        ("2023-05-24_07-15-09-front.mp4", AT, "front"),
        ("PXL_20230524_071509123.mp4", AT, "PXL"),
        ("gate 2023-05-24 at 7.15.09 PM.mov", "2023-05-24T19:15:09", "gate"),
        ("gate 2023-05-24 7.15.09 pm.mp4", "2023-05-24T19:15:09", "gate"),
        ("2023-05-24_07-15-09_PM_gate.mp4", "2023-05-24T19:15:09", "gate"),
        ("20230524_121509AM.mp4", "2023-05-24T00:15:09", ""),
        ("20230524_071509_Amsterdam.mp4", AT, "Amsterdam"),
        ("gate 24-May-2023 07.15.09.mp4", AT, "gate"),
        ("gate_24MAY2023_071509.mp4", AT, "gate"),
        ("gate 2023-05-24 07:15:09 UTC.mp4", AT + "Z", "gate"),
        ("gate_24.05.2023_07-15-09 (1).mp4", AT, "gate"),
        ("gate-2023-05-24-07h15m09s.mp4", AT, "gate"),
        ("gate_2023-05-24T07:15:09.mp4", AT, "gate"),
        ("gate_20230524T071509Z.mp4", AT + "Z", "gate"),
        ("gate_20230524T071509-0400.mp4", AT + "-04:00", "gate"),
        ("gate_2023-05-24T07-15-09+0200.mp4", AT + "+02:00", "gate"),
        ("gate_1684912509.mp4", AT + "Z", "gate"),
        ("recordings/2023-05-24/07/gate/15.09.mp4", AT + "Z", ""),
        ("gate_2023-05-24_07-15_09.mp4", "2023-05-24T07:15", "gate_09"),
        ("gate_20230524_0715.mp4", "2023-05-24T07:15", "gate"),
    ],
)
def test_a_name_gives_its_clock_and_the_rest(path, clock, label):
    name, expected = read_name(PurePosixPath("/site", path)), datetime.fromisoformat(clock)
    assert (name.clock, name.clock.utcoffset(), name.label) == (expected, expected.utcoffset(), label)
    assert name.precision_s == (1 if expected.second else 60)


@pytest.mark.parametrize(
    "path",
    [
        "GOPR0123.MP4",
        "MVI_39031.mp4",
        "2023-05-24.mp4",
        "2023-05-24/000001.mp4",
        "a_20231345_071509.mp4",
        "a_20230524_256100.mp4",
    ],
)
def test_other_numbers_are_no_clock(path):
    assert read_name(PurePosixPath("/site", path)).clock is None


def test_opentrafficcam_names_its_rate():
    assert rate_in_name("/a/OTCamera01_FR20_2023-05-24_07-15-09.h264") == 20
    assert rate_in_name("/a_FR20_b/clip.h264") is None
