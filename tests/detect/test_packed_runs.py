import pytest

import otif
from otif.records.classes import ROAD_USERS
from otif.records.setting import PACK_AND_DETECT, Packing, Setting
from otif.store.plan import Findings, Plan, Trial
from tests.scoring import assert_same_crossings


@pytest.mark.parametrize("packing", [Packing(), PACK_AND_DETECT], ids=lambda packing: packing.method)
def test_a_packed_run_finds_the_crossings(quiet_junction, detector_file, packing):
    setting = Setting(detector=str(detector_file), resolution=(1280, 736), packing=packing)
    findings = Findings(
        classes=ROAD_USERS,
        frame_size=quiet_junction.traffic.size,
        curve=[Trial(setting=setting, cost=1, accuracy=1)],
        chosen=0,
        max_loss=0,
        events=0,
        machine={},
    )
    tracks = otif.extract(quiet_junction.video, plan=Plan(findings, {}), from_s=30, device="cpu")
    assert_same_crossings(tracks, quiet_junction.traffic, 30)
