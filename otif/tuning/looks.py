"""How the sampled clips look, for the audit to compare with."""

from collections.abc import Sequence

from otif.pipeline.audit.looks import Looks
from otif.pipeline.clip import Clip
from otif.pipeline.rig import Rig
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.video.pyav import PyAVReader

_SAMPLING = Sampling(gap_s=2.0, drop_b_frames=True)
_PICTURES = 5


def looks_of(rig: Rig, clips: Sequence[Clip], size: Size) -> Looks:
    spans = (span for clip in clips for span in clip.spans(_SAMPLING))
    batches = (frames for span in spans for frames in PyAVReader().read(span, size, _PICTURES))
    return Looks.of([rig.device.runtime.thumbnails(frames.pixels) for frames in batches])
