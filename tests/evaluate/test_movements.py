from collections import Counter

import pytest

from otif.evaluate.movements import count_accuracy, count_movements
from otif.records.points import TrackPoints
from tests.handmade import edge_zones, track_through


def test_movements_lead_from_one_zone_to_another():
    ways = [([50, 600], 200), ([50, 300, 300], [200, 200, 20]), ([50, 300], 200), ([50, 300, 50], 200)]
    points = TrackPoints.concatenate([track_through(*way, track=i) for i, way in enumerate(ways)])
    assert count_movements(points, edge_zones((640, 480))) == {("west", "east"): 1, ("west", "north"): 1}


def test_accuracy_by_hand():
    assert count_accuracy(Counter(a=9, b=3, c=1), Counter(a=10, b=2, d=4)) == pytest.approx((0.9 + 0.5) / 4)
    assert count_accuracy(Counter(), Counter()) == 1
