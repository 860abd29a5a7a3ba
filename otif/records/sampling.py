"""Which frames are looked at, and how cheaply they are decoded."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from otif.records.record import Record


class IdleRule(Record):
    """What one camera's packets weigh while nothing moves. Sizes are means over about two seconds."""

    still_bytes: NonNegativeFloat
    """A packet between keyframes, when the picture is at its quietest."""
    margin_bytes: PositiveFloat
    """Less than the smallest moving object adds to that."""
    keyframe_bytes: PositiveFloat
    """Lighter keyframes mean less contrast, in which objects weigh less too."""


class Sampling(Record):
    gap_s: PositiveFloat = 0.2
    gap_frames: PositiveInt | None = None
    """Takes the place of `gap_s`."""
    avoid_b_frames: bool = False
    """Moves each sample to the nearest frame that is not a B-frame. Pictures stay exact."""
    drop_b_frames: bool = False
    """Also leaves out the B-frames that other frames lean on, which in some files smears what moves."""
    skip_loop_filter: bool = False
    """Leaves out deblocking on the CPU. Pictures grow blockier from one keyframe to the next."""
    idle: IdleRule | None = None
    """Leaves out groups of pictures in which nothing moves, but for a keyframe now and then."""

    def summary(self) -> str:
        gap = f"every {self.gap_s:.2g} s" if self.gap_frames is None else f"gap {self.gap_frames}"
        savings = {
            "off B-frames": self.avoid_b_frames and not self.drop_b_frames,
            "no B-frames": self.drop_b_frames,
            "no loop filter": self.skip_loop_filter,
            "idle time skipped": self.idle,
        }
        return ", ".join([gap, *(name for name, is_on in savings.items() if is_on)])
