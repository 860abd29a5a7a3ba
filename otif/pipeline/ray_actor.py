"""What runs on a Ray cluster's nodes."""

from collections.abc import Callable

from otif.detect.model import DetectorModel
from otif.pipeline.rig import Rig
from otif.pipeline.span import detect_span
from otif.records.errors import OtifError
from otif.records.setting import Setting
from otif.records.spans import SpanResult
from otif.runtime.device import choose_device
from otif.runtime.engines import Engines
from otif.video.index import FrameIndex, index_frames
from otif.video.probe import Video
from otif.video.spans import Span


class Actor:
    """Keeps one device's engines warm. Apart from `start`, it is called from several threads."""

    def start(
        self, load: Callable[[], DetectorModel], digest: str, device: str, threads: int | None
    ) -> tuple[int, dict[str, str]]:
        """Returns how many spans it takes at once, and what it runs on."""
        self._device, self._model = choose_device(device, threads), load()
        if self._model.digest != digest:
            raise OtifError("A Ray worker has another detector or another otif than this machine.")
        self._engines = Engines(self._device.runtime)
        return self._device.parallel_spans, self._device.runtime.describe()

    def index(self, video: Video) -> FrameIndex:
        return index_frames(video)

    def detect(
        self, wanted: tuple[str, ...], models: dict[str, bytes], setting: Setting, span: Span
    ) -> SpanResult:
        rig = Rig(self._device, self._model, wanted, models, self._engines)
        return detect_span(rig, setting, span, lambda time_s: None)
