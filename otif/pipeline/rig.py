"""Builds the stages that a setting names."""

from collections.abc import Sequence
from pathlib import Path

from otif.detect.camera import CameraFinder, stacked_size
from otif.detect.canvas_size import canvas_size
from otif.detect.canvases import PackedCanvases
from otif.detect.detector import Detector
from otif.detect.finder import Finder
from otif.detect.model import DetectorModel
from otif.detect.model_group import DetectorGroup
from otif.detect.pack_and_detect import PackAndDetect
from otif.detect.proxy import CellClassifier
from otif.detect.rescaled import RescaledDetector
from otif.detect.whole_frames import WholeFrames
from otif.detect.windows import ProxyWindows
from otif.records.frames import Size
from otif.records.setting import PATHS_MODEL, TRACKER_MODEL, Proxy, Setting
from otif.runtime.cache import file_holding
from otif.runtime.device import Device
from otif.runtime.engines import Engines
from otif.track.motion import MotionTracker
from otif.track.tracker import Tracker


class Rig:
    """All that stays the same from one setting to the next: device, warm engines, models and classes."""

    def __init__(
        self,
        device: Device,
        model: DetectorModel,
        wanted: Sequence[str],
        models: dict[str, bytes] | None = None,
        engines: Engines | None = None,
    ) -> None:
        self.device, self.model = device, model
        self.reference = model.reference if isinstance(model, DetectorGroup) else model
        self.alternatives = model.alternatives if isinstance(model, DetectorGroup) else {}
        """The detectors that a setting may select in place of `reference`, by name."""
        self.engines = engines or Engines(device.runtime)
        self.wanted = tuple(wanted)
        self.classes = model.tracked_classes(wanted)
        """What labels index. The wanted classes come first."""
        self.models = dict(models or {})
        """A plan's trained models, by name."""

    def model_file(self, name: str) -> Path:
        return file_holding(self.models[name], Path(name).suffix)

    def get_model(self, setting: Setting) -> DetectorModel:
        return self.alternatives.get(setting.detector, self.reference)

    def resolution(self, setting: Setting, frame_size: Size) -> Size:
        return setting.resolution or self.get_model(setting).default_resolution(frame_size)

    def threshold(self, setting: Setting) -> float:
        return self.get_model(setting).recipe.threshold if setting.threshold is None else setting.threshold

    def get_tracker_threshold(self, setting: Setting) -> float:
        """Return the threshold on the scale of the stored scores: the reference's, if two detectors run."""
        return self.threshold(setting.fallback if len(setting.detectors) > 1 else setting)

    def detector(self, setting: Setting) -> Detector:
        detector = Detector(self.get_model(setting), self.engines, self.classes, self.threshold(setting))
        threshold = self.get_tracker_threshold(setting)
        return (
            detector
            if threshold == detector.threshold
            else RescaledDetector(detector, self.engines, threshold)
        )

    def classifier(self, proxy: Proxy) -> CellClassifier:
        return CellClassifier(proxy, self.model_file(proxy.model), self.engines)

    def finder(self, setting: Setting) -> Finder:
        detector = self.detector(setting)
        if camera := setting.camera:
            return CameraFinder(camera, self.model_file(camera.model), self.engines, detector)
        proxy = self.classifier(setting.proxy) if setting.proxy else None
        if packing := setting.packing:
            if packing.method == "pack-and-detect":
                return PackAndDetect(detector, packing)
            return PackedCanvases(detector, packing, proxy)
        return ProxyWindows(detector, proxy, setting.windows) if proxy else WholeFrames(detector)

    def list_detector_inputs(self, setting: Setting, frame_size: Size) -> list[tuple[DetectorModel, Size]]:
        """Return each detector that `setting` runs on frames of `frame_size`, once for each input size."""
        model, resolution = self.get_model(setting), self.resolution(setting, frame_size)
        image_sizes = [window.size for window in setting.windows] or [resolution]
        if setting.packing:
            image_sizes = [resolution, canvas_size(model, setting.packing, resolution)]
        inputs = [(model, model.input_size(size)) for size in image_sizes]
        if setting.audit:
            inputs.append((self.reference, self.reference.input_size(setting.audit.resolution)))
        return inputs

    def graphs(self, setting: Setting, frame_size: Size) -> list[tuple[Path, Size]]:
        """Each ONNX file that the setting runs, with its input size."""
        resolution = self.resolution(setting, frame_size)
        graphs = [(model.onnx(size), size) for model, size in self.list_detector_inputs(setting, frame_size)]
        if setting.camera:
            graphs.append((self.model_file(setting.camera.model), stacked_size(resolution)))
        if setting.proxy:
            graphs.append((self.model_file(setting.proxy.model), setting.proxy.resolution))
        return list(dict.fromkeys(graphs))

    def warm(self, setting: Setting, frame_size: Size) -> None:
        for model, size in self.graphs(setting, frame_size):
            self.engines.get(model, size)

    def tracker(self, setting: Setting, frame_size: Size) -> Tracker:
        """The trained stages import ONNX and Numba, which a plain extraction does not wait for."""
        tracker: Tracker
        threshold = self.get_tracker_threshold(setting)
        if setting.tracker == "recurrent":
            from otif.track.recurrent import RecurrentTracker

            model = self.model_file(TRACKER_MODEL)
            tracker = RecurrentTracker(model, self.classes, frame_size, threshold)
        else:
            tracker = MotionTracker(self.classes, frame_size, threshold)
        if setting.refine:
            from otif.track.paths import Paths
            from otif.track.refine import Refiner

            tracker = Refiner(tracker, Paths.from_bytes(self.models[PATHS_MODEL]), self.wanted, frame_size)
        return tracker
