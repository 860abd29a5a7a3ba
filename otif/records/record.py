"""The base of all that is stored as JSON or written by people."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from otif.records.frames import Size

MAX_SIDE_PX = 8192


def _checked(size: Size) -> Size:
    if not 0 < min(size) <= max(size) <= MAX_SIDE_PX:
        raise ValueError(f"each side must be from 1 to {MAX_SIDE_PX} pixels")
    return size


CheckedSize = Annotated[Size, AfterValidator(_checked)]
Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: object) -> Self:
        return self.model_validate({**dict(self), **changes})


def cause_of(error: Exception) -> str:
    """What is wrong with a record or the file that held it, in a few words."""
    if not isinstance(error, ValidationError):
        return getattr(error, "strerror", None) or str(error)
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    return f"{where}: " * bool(where) + first["msg"].removeprefix("Value error, ")
