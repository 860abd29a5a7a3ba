"""The class names that otif knows, as a tree.

It covers VisDrone, BDD100K, KITTI, MIO-TCD, UA-DETRAC, Cityscapes, nuScenes, Open Images and MOTChallenge.
Lookups ignore case, separators and plural endings, so each name is listed in one spelling.
"""

# fmt: off
SUBCLASSES: dict[str, tuple[str, ...]] = {
    "person": (
        "man", "woman", "boy", "girl", "adult", "child", "rider", "person on vehicle", "person sitting",
        "static person", "other person", "human.pedestrian.adult", "human.pedestrian.child",
        "human.pedestrian.construction_worker", "human.pedestrian.personal_mobility",
        "human.pedestrian.police_officer", "human.pedestrian.stroller", "human.pedestrian.wheelchair",
    ),
    "bicycle": ("e-bike", "unicycle", "vehicle.bicycle"),
    "vehicle": (
        "motorcycle", "car", "bus", "truck", "motorized vehicle", "land vehicle", "other vehicle", "others",
        "caravan", "golf cart",
    ),
    "motorcycle": ("motor", "moped", "motorcyclist", "tricycle", "awning tricycle", "vehicle.motorcycle"),
    "car": ("van", "sedan", "suv", "taxi", "limousine", "vehicle.car", "vehicle.emergency.police"),
    "van": ("work van", "minivan"),
    "bus": ("coach", "school bus", "articulated bus", "vehicle.bus.bendy", "vehicle.bus.rigid"),
    "truck": ("light truck", "heavy truck", "ambulance", "vehicle.truck"),
    "light truck": ("pickup truck",),
    "heavy truck": ("single unit truck", "articulated truck", "construction vehicle", "snowplow"),
    "excluded": (
        "train", "tram", "trailer", "non-motorized vehicle", "cart", "animal", "traffic light",
        "traffic sign", "stop sign", "traffic cone", "barrier", "license plate", "movable_object.debris",
        "movable_object.pushable_pullable", "static_object.bicycle_rack", "misc", "dont care",
        "ignored region", "background", "distractor", "occluder", "occluder on the ground", "occluder full",
        "reflection", "crowd",
    ),
}
"""The direct subclasses of each class. `vehicle` is a motor vehicle; `excluded` is in no total."""

SYNONYMS: dict[str, tuple[str, ...]] = {
    "person": ("pedestrian", "ped", "people"),
    "bicycle": ("bike", "cyclist"),
    "motorcycle": ("motorbike",),
    "truck": ("lorry",),
    "vehicle": ("motor vehicle",),
    "motorized vehicle": ("motorised vehicle",),
    "non-motorized vehicle": ("non-motorised vehicle",),
    "pickup truck": ("pickup",),
    "single unit truck": ("box truck",),
    "articulated truck": ("semi truck", "tractor trailer"),
    "construction vehicle": ("vehicle.construction",),
    "ambulance": ("vehicle.emergency.ambulance",),
    "trailer": ("vehicle.trailer",),
    "barrier": ("movable_object.barrier",),
    "traffic cone": ("movable_object.trafficcone",),
    "license plate": ("vehicle registration plate",),
}
"""Other names for a class of `SUBCLASSES`."""
# fmt: on
