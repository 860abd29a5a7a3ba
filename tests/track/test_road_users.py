"""One object gives one track with one class."""

import numpy as np
import pytest

from tests.track.scenes import Thing, names, split

PERSON, BICYCLE, BUS = (14, 36), (36, 22), (160, 70)


def driving(t):
    return 100 + 40 * t


def sometimes(share, seed):
    return lambda t: np.random.default_rng([seed, round(t * 100)]).random() < share


def test_a_flickering_class_is_voted(tracks_of):
    car = Thing(driving, 100, name=lambda t: "truck" if round(t * 5) % 10 < 3 else "car")
    both = Thing(driving, 101, (44, 24), "truck", 0.8, seen=lambda t: t == 4)
    assert names(tracks_of([car, both], 10)) == ["car"]


@pytest.mark.parametrize("gap", [1, 5])
@pytest.mark.parametrize("cab_score", [0.8, 0.99])
def test_the_cab_of_a_truck_is_no_second_vehicle(tracks_of, gap, cab_score):
    truck = Thing(driving, 200, (120, 50), "truck", seen=sometimes(0.9, 1))
    cab = Thing(lambda t: driving(t) + 40, 200, (40, 40), "car", cab_score, sometimes(0.6, 2))
    points = tracks_of([truck, cab], 10, gap)
    assert names(points) == ["truck"]
    assert (np.diff(points.frame) > 0).all()


def test_a_car_that_overtakes_behind_a_bus_stays_a_car(tracks_of):
    bus = Thing(lambda t: 250 + 20 * t, 200, BUS, "bus", 0.99)
    assert names(tracks_of([bus, Thing(lambda t: 30 + 60 * t, 160)], 10)) == ["bus", "car"]


def test_cars_side_by_side_stay_two(tracks_of):
    assert names(tracks_of([Thing(driving, 100), Thing(driving, 110, score=0.8)], 10)) == ["car", "car"]


@pytest.mark.parametrize("gap", [1, 5])
@pytest.mark.parametrize(("person_share", "bicycle_share"), [(1, 1), (1, 0.3), (0.4, 1), (0.7, 0.7)])
def test_a_rider_and_their_bicycle_are_one(tracks_of, gap, person_share, bicycle_share):
    person = Thing(driving, 192, PERSON, "person", 0.99, sometimes(person_share, 3))
    bicycle = Thing(driving, 200, BICYCLE, "bicycle", 0.8, sometimes(bicycle_share, 4))
    points = tracks_of([person, bicycle], 10, gap)
    assert names(points) == ["bicycle"]
    assert np.median(points.boxes[:, [1, 3]], axis=0) == pytest.approx([156, 200], abs=3)


@pytest.mark.parametrize(("speed", "name"), [(25, "person"), (100, "bicycle")])
def test_a_bicycle_seen_for_a_moment_only_counts_under_someone_fast(tracks_of, speed, name):
    person = Thing(lambda t: 30 + speed * t, 192, PERSON, "person")
    bicycle = Thing(person.x, 200, BICYCLE, "bicycle", 0.8, seen=lambda t: 2 <= t < 2.7 + 10 / speed)
    assert names(tracks_of([person, bicycle], 600 / speed)) == [name]


def test_a_passenger_is_no_pedestrian(tracks_of):
    passenger = Thing(lambda t: driving(t) + 50, 165, (14, 20), "person", seen=sometimes(0.6, 5))
    assert names(tracks_of([Thing(driving, 200, BUS, "bus"), passenger], 10)) == ["bus"]


@pytest.mark.parametrize("feet_y", [172, 204], ids=["behind", "in front"])
@pytest.mark.parametrize("seen", [True, lambda t: 3 < t < 7], ids=["all the way", "only at the bus"])
def test_a_pedestrian_who_passes_a_bus_is_kept(tracks_of, feet_y, seen):
    walker = Thing(lambda t: 200 + 20 * t, feet_y, PERSON, "person", seen=seen)
    assert names(tracks_of([Thing(300, 200, BUS, "bus"), walker], 10)) == ["bus", "person"]


def test_a_pedestrian_who_stands_in_front_of_a_bus_is_kept(tracks_of):
    things = [Thing(300, 200, BUS, "bus"), Thing(310, 199, PERSON, "person")]
    assert names(tracks_of(things, 10)) == ["bus", "person"]


@pytest.mark.parametrize("seen", [True, lambda t: 4.4 < t < 5.6], ids=["always", "only then"])
def test_a_pedestrian_who_passes_a_parked_bicycle_is_kept(tracks_of, seen):
    walker = Thing(lambda t: 200 + 20 * t, 198, PERSON, "person")
    points = tracks_of([Thing(300, 200, BICYCLE, "bicycle", seen=seen), walker], 10)
    assert names(points) == ["bicycle", "person"]
    assert max(map(len, split(points))) == 50


def test_other_classes_are_tracked_apart(tracks_of):
    things = [Thing(driving, 200, name="dog"), Thing(driving, 195, (12, 12), "backpack", 0.8)]
    assert names(tracks_of(things, 5)) == ["backpack", "dog"]
