"""Where spans are detected."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from otif.pipeline.rig import Rig
from otif.pipeline.span import detect_span
from otif.records.frames import Size
from otif.records.setting import Setting
from otif.records.spans import SpanResult
from otif.video.index import FrameIndex, index_frames
from otif.video.probe import Video
from otif.video.spans import Span


class Workers(Protocol):
    """Called from several threads. `VideoError` costs one file or span; any other error ends the loop."""

    @property
    def parallel_spans(self) -> int: ...

    def warm(self, setting: Setting, frame_size: Size) -> None:
        """Fetches the models. Their engines may still be loading when it returns."""

    def index(self, video: Video) -> FrameIndex: ...

    def detect(self, setting: Setting, span: Span, reached: Callable[[float], None]) -> SpanResult:
        """`reached` is called now and then with the time done, and may raise to stop the work."""


class LocalWorkers:
    """The threads that call it."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self._loader = ThreadPoolExecutor(1, "otif-load")

    @property
    def parallel_spans(self) -> int:
        return self.rig.device.parallel_spans

    def warm(self, setting: Setting, frame_size: Size) -> None:
        of_the_plan = {self.rig.model_file(stage.model) for stage in (setting.camera, setting.proxy) if stage}
        graphs = self.rig.graphs(setting, frame_size)
        for model, size in sorted(graphs, key=lambda graph: graph[0] not in of_the_plan):
            if model in of_the_plan:
                self.rig.engines.get(model, size)
            else:  # The detector takes half a second. If it fails, the span that needs it says so.
                self._loader.submit(self.rig.engines.get, model, size)

    def index(self, video: Video) -> FrameIndex:
        return index_frames(video)

    def detect(self, setting: Setting, span: Span, reached: Callable[[float], None]) -> SpanResult:
        return detect_span(self.rig, setting, span, reached)
