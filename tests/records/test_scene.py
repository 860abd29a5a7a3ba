import pytest

from otif.records.errors import UsageError
from otif.records.scene import MAX_FILE_BYTES, Crosswalk, Line, Movement, Scene

TEXT = """\
version = 1
time_zone = "Europe/Berlin"

[groups]
goods = ["Truck"]

[[lines]]
name = "Hauptstraße"
start = [100, 120.5]
end = [220, 120]

[[lines]]
name = "south"  # by the church
start = [100, 200]
end = [220, 200]

[[zones]]
name = "bay"
corners = [
  [0, 0], [40, 0],
  [40, 30], [0, 30], [0, 0],
]

[[movements]]
name = "down"
entry = "Hauptstraße"
exit = "south"
approach = "Southbound"
turn = "Through"
"""


def loaded(tmp_path, text):
    (tmp_path / "scene.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    return Scene.load(tmp_path / "scene.toml")


def ground(*points):
    return "".join(f"[[ground]]\npixel = {list(p[:2])}\nmetres = {list(p[2:])}\n" for p in points)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace('"south"  #', '" south " #').replace("version = 1\n", "").rstrip(),
    ],
    ids=["plain", "mark", "utf-16", "crlf", "cr", "untidy"],
)
def test_as_people_save_it(tmp_path, text):
    scene = loaded(tmp_path, text)
    assert scene.lines == (
        Line("Hauptstraße", (100, 120.5), (220, 120)),
        Line("south", (100, 200), (220, 200)),
    )
    assert scene.zones[0].corners == ((0, 0), (40, 0), (40, 30), (0, 30))
    assert (scene.movements[0].approach, scene.movements[0].turn) == ("SB", "through")
    assert [scene.get_group(kind) for kind in scene.resolve_classes(["light truck", "car"])] == [
        "goods",
        "car",
    ]
    scene.save(tmp_path / "again.toml")
    assert Scene.load(tmp_path / "again.toml") == scene


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("version = 1", "version = 2\nnovelty = 1", 1, "newer otif"),
        ("Europe/Berlin", "europe/berlim", 2, "did you mean 'Europe/Berlin'"),
        ("Europe/Berlin", "../etc/passwd", 2, "Unknown time zone"),
        ("time_zone", "timezone", 2, "did you mean 'time_zone'"),
        ('goods = ["Truck"]', 'goods = "truck"', 5, "list"),
        ('goods = ["Truck"]', 'goods = ["Truck"]\nbig = ["truck"]', 6, "two groups hold 'truck'"),
        ("[100, 120.5]", "[100, 120,5]", 9, "at most 2"),
        ("[100, 120.5]", "[100]", 9, "two numbers"),
        ("[100, 120.5]", "[nan, 120]", 9, "finite"),
        ("[100, 120.5]", "(100, 120)", 9, "not valid TOML"),
        ('"south"  #', "\u201csouth\u201d #", 13, "straight quotes"),
        ('"south"  #', '"Hauptstraße" #', 13, "are named 'Hauptstraße'"),
        ('"south"  #', '"\\u001b[2J" #', 12, "plain text"),
        ("start = [100, 200]", "stat = [100, 200]", 14, "did you mean 'start'"),
        ("start = [100, 200]", "", 12, "'start' is missing"),
        ("[220, 200]", "[100, 200]", 12, "same point"),
        ("[[zones]]", "[zones]", 17, "double brackets"),
        ("[[zones]]", "[[zone]]", 17, "did you mean 'zones'"),
        ("[40, 30], [0, 30]", "[0, 30], [40, 30]", 19, "crosses itself"),
        ("[40, 30], [0, 30]", "[80, 0]", 19, "not in a row"),
        ('exit = "south"', 'exit = "South"', 27, "did you mean 'south'"),
        ("Southbound", "south", 28, "'NB', 'SB'"),
        ("[groups]", '[arms]\nnorth = "south"\n[groups]', 4, "either"),
        ("[groups]", ground((0, 0, 0, 0)) + "[groups]", 4, "4 ground points"),
        (
            "[groups]",
            ground((0, 0, 0, 0), (5, 0, 1, 0), (9, 0, 2, 0), (0, 9, 0, 2)) + "[groups]",
            4,
            "in a row",
        ),
        ("[groups]", ground((0, 0, 0, 0), (9, 0, 2, 0), (8, 9, 0, 2), (0, 7, 2, 2)) + "[groups]", 4, "order"),
    ],
)
def test_refusals_name_the_line_and_the_cause(tmp_path, old, new, line, cause):
    with pytest.raises(UsageError, match=f"scene.toml, line {line}: .*{cause}"):
        loaded(tmp_path, TEXT.replace(old, new, 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.encode("cp1252"), "line 8: this is not UTF-8"),
        (b"#" * (MAX_FILE_BYTES + 1), "limit of 256 KiB"),
        ("lines = " + "[" * 9000, "nested"),
        ("version = " + "9" * 9000, "too long"),
        ('[[lines]]\nname = "a"\nstart = [0, 0]\nend = [5, 5]\n' * 101, "at most 100"),
    ],
    ids=["cp1252", "large", "deep", "long", "many"],
)
def test_other_refusals(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        loaded(tmp_path, text)


def test_arms_give_every_movement(tmp_path):
    scene = loaded(
        tmp_path, TEXT.partition("[[movements]]")[0] + '[arms]\nnorth = "Hauptstraße"\nwest = "south"'
    )
    assert [(way.approach, way.turn, way.exit) for way in scene.movements] == [
        ("SB", "right", "south"),
        ("SB", "u-turn", "Hauptstraße"),
        ("EB", "left", "Hauptstraße"),
        ("EB", "u-turn", "south"),
    ]
    four = Movement.between_arms({arm: arm for arm in ("north", "east", "south", "west")})
    northbound = {way.turn: way.exit for way in four if way.approach == "NB"}
    assert northbound == {"left": "west", "through": "north", "right": "east", "u-turn": "south"}


@pytest.mark.parametrize("kerb", [[(0, 0), (10, 0)], [(10, 0), (0, 0)]])
def test_forward_on_a_crosswalk_leads_away_from_the_first_kerb(kerb):
    crosswalk = Crosswalk(name="z", corners=[*kerb, *[(x, 60) for x, _ in kerb[::-1]]])
    assert crosswalk.line == Line("z", (0, 30), (10, 30))


def test_an_arm_finds_its_line_however_the_accent_was_saved(tmp_path):
    text = '[arms]\nsouth = "Su\u0308d"\n[[lines]]\nname = "Su\u0308d"\nstart = [0, 9]\nend = [9, 9]\n'
    (tmp_path / "scene.toml").write_text(text, "utf-8")
    assert Scene.load(tmp_path / "scene.toml").movements[0].entry == "Süd"
