import otif
from otif.evaluate.tally import Tally
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic
from tests.camera_plan import CARS_AND_TRUCKS, tuned
from tests.pipeline.test_audit import RED_S, with_setting
from tests.scoring import crossings_by_class


def test_a_briefly_trained_camera_model_counts_other_traffic_unaided(detector_file, tmp_path, monkeypatch):
    monkeypatch.setattr("otif.tuning.training._LEAST_STEPS", 600)
    monkeypatch.setattr("otif.tuning.training._STEPS_A_PICTURE", 0)
    plan = tuned(tmp_path, detector_file)
    assert plan.setting.camera.classes == ("car", "truck")
    traffic = simulate_traffic(60, fps=10, seed=7, mix=CARS_AND_TRUCKS)
    write_video(traffic, tmp_path / "other.mp4")
    points = otif.extract(tmp_path / "other.mp4", plan=with_setting(plan, audit=None)).points()
    tally = sum(crossings_by_class(points, traffic.points, traffic.lines, RED_S).values(), Tally())
    assert tally.matched > 40
    assert tally.f1 > 0.93
