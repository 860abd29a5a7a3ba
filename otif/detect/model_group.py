"""A reference detector together with the detectors that may run in its place."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from otif.detect.model import DetectorModel
from otif.records.errors import UsageError
from otif.runtime.cache import key_digest

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DetectorGroup(DetectorModel):
    """The inherited fields describe the reference detector, except that `digest` covers the whole group."""

    reference: DetectorModel
    alternatives: Mapping[str, DetectorModel]
    """The other detectors, by the value of `Setting.detector` that selects them."""

    def wanted_classes(self, names: Sequence[str] | None) -> tuple[str, ...]:
        """Return `names`, or if it is None, the reference's default classes that every detector has.

        Raises:
            UsageError: A detector lacks one of `names`, or the detectors have no class in common.
        """
        classes = super().wanted_classes(names)
        for detector, model in self.alternatives.items():
            supported = {classes[label] for label, _ in model.assign_columns(classes)}
            missing_classes = ", ".join(name for name in classes if name not in supported)
            classes = tuple(name for name in classes if name in supported)
            if not classes or (missing_classes and names is not None):
                raise UsageError(f"The detector {detector} has no class {missing_classes}.")
            if missing_classes:
                log.warning("Excluding %s: the detector %s has no such class.", missing_classes, detector)
        return classes


def group_detectors(reference: DetectorModel, alternatives: Mapping[str, DetectorModel]) -> DetectorModel:
    """Return a `DetectorGroup`, or `reference` itself if `alternatives` is empty."""
    if not alternatives:
        return reference
    inherited = {field.name: getattr(reference, field.name) for field in fields(DetectorModel)}
    inherited["digest"] = key_digest([model.digest for model in (reference, *alternatives.values())])
    return DetectorGroup(**inherited, reference=reference, alternatives=alternatives)
