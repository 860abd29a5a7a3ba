"""Turns video into object tracks, and answers questions from them.

>>> tracks = otif.extract("junction/", out="run")
>>> tracks.counts(otif.Scene.load("scene.toml"), every="15min")
"""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# In a checkout this folder hides the installed package, which holds the native core.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

if TYPE_CHECKING:
    from otif.api.exchange import import_tracks as import_tracks
    from otif.api.extract import extract as extract
    from otif.api.extractor import Extractor as Extractor
    from otif.api.streams import Counters as Counters
    from otif.api.streams import Feed as Feed
    from otif.api.streams import Stream as Stream
    from otif.api.streams import Update as Update
    from otif.api.tracks import Tracks as Tracks
    from otif.api.tracks import open as open
    from otif.api.tune import tune as tune
    from otif.records.errors import OtifError as OtifError
    from otif.records.errors import UsageError as UsageError
    from otif.records.errors import VideoError as VideoError
    from otif.records.line import Line as Line
    from otif.records.scene import Scene as Scene
    from otif.store.plan import Plan as Plan

# Loaded on first use, so that `otif --help` does not wait for FFmpeg, Arrow and Numba.
_HOMES = {
    "extract": "api.extract",
    "tune": "api.tune",
    "import_tracks": "api.exchange",
    "Extractor": "api.extractor",
    "Plan": "store.plan",
    "Line": "records.line",
    "Scene": "records.scene",
    **dict.fromkeys(["open", "Tracks"], "api.tracks"),
    **dict.fromkeys(["Counters", "Feed", "Stream", "Update"], "api.streams"),
    **dict.fromkeys(["OtifError", "UsageError", "VideoError"], "records.errors"),
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'otif' has no attribute {name!r}")
    return getattr(import_module(f"otif.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
