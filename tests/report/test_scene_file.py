import pytest

from otif.records.scene import Line, Scene, Zone
from otif.report.scene_file import update_scene_file

WRITTEN = """\
# High Street, surveyed in May
time_zone = "Europe/Berlin"  # not UTC

[groups]  # as the county wants them
big = ["bus", "heavy truck"]

# Just past the lamp
[[lines]]
name = 'north'
start = [ 10, 20 ]  # on the kerb
end = [90, 20]

# At the stop line
[[lines]]
name = "south"
start = [10, 80]
end = [90, 80]  # by the drain

[arms]
north = "north"
south = "south"
"""


def saved(tmp_path, change, text=WRITTEN, encoding="utf-8"):
    path = tmp_path / "scene.toml"
    path.write_bytes(text.encode(encoding))
    scene = change(Scene.load(path))
    update_scene_file(path, scene)
    assert Scene.load(path) == scene
    return path.read_bytes().decode()


@pytest.mark.parametrize("text", [WRITTEN, WRITTEN.replace("\n", "\r\n")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_no_change_keeps_the_text(tmp_path, text, encoding):
    assert saved(tmp_path, lambda scene: scene, text, encoding) == text


def test_a_moved_end_changes_one_value(tmp_path):
    text = saved(tmp_path, lambda s: s.but(lines=[s.lines[0], Line("south", (10, 80), (95.5, 80.5))]))
    assert text == WRITTEN.replace("[90, 80]", "[95.5, 80.5]")


def test_a_removed_line_takes_only_its_own_comments(tmp_path):
    text = saved(tmp_path, lambda s: s.but(lines=[Line("Süd", (10, 80), (90, 80))], movements=()))
    assert all(
        kept in text for kept in ("High Street", "not UTC", "the county", "At the stop line", "by the drain")
    )
    assert "lamp" not in text


def test_changed_movements_take_the_place_of_arms(tmp_path):
    zone = Zone(name="bay", corners=[(0, 0), (9, 0), (9, 9)])
    text = saved(
        tmp_path, lambda s: s.but(movements=s.movements[:1], zones=[zone], time_zone=None, camera="pole")
    )
    assert "[arms]" not in text
    assert "on the kerb" in text


@pytest.mark.parametrize(
    "text",
    [
        'lines = [{name = "a", start = [1, 2], end = [30, 4]}]\n',
        '# Ours\n[[lines]]\nname = "a"\nstart = [\n  1,\n  2]\nend = [30, 4]',
        'arms = {north = "a"}\nlines = [{name = "a", start = [1, 2], end = [30, 4]}]\n',
        "",
    ],
)
def test_other_layouts(tmp_path, text):
    result = saved(
        tmp_path, lambda s: s.but(lines=[*s.lines[1:], Line("b", (5, 5), (9, 9))], movements=()), text
    )
    assert ("# Ours" in result) == ("# Ours" in text)
