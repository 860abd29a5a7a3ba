import pytest

from otif.records.errors import UsageError
from otif.records.line import Line


def test_parses_with_spaces():
    assert Line.parse(" High Street = 1, 2.5 ,-3,4 ") == Line("High Street", (1, 2.5), (-3, 4))


@pytest.mark.parametrize("text", ["", "1,2,3,4", " =1,2,3,4", "a=1,2,3", "a=1,2,3,4,5", "a=1,2,x,4"])
def test_misspelling_shows_the_form(text):
    with pytest.raises(UsageError, match="NAME=x1,y1,x2,y2"):
        Line.parse(text)


@pytest.mark.parametrize(
    ("text", "cause"), [("a=1,2,1,2", "same point"), ("a=1,2,nan,4", "finite"), ("a=inf,2,3,4", "finite")]
)
def test_refuses_what_is_no_segment(text, cause):
    with pytest.raises(UsageError, match=cause):
        Line.parse(text)
