"""Keeps engines warm."""

import threading
from pathlib import Path

from otif.records.frames import Size
from otif.runtime.cache import file_digest
from otif.runtime.engine import Engine, Runtime

# Three window sizes, a canvas, a proxy and one to spare. A detector's engine holds hundreds of megabytes.
_ENGINES_A_SETTING = 6


class Engines:
    """A runtime's most recently used engines, shared by all threads and by all copies of a model."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = 1
        """How many settings are in use at once."""
        self._warm: dict[tuple[str, Size], Engine] = {}
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def get(self, model: Path, size: Size) -> Engine:
        key = file_digest(model), size
        if (engine := self._used(key)) is not None:
            return engine
        with self._loading:  # Those that are warm stay in use meanwhile.
            if (engine := self._used(key)) is None:
                engine = self.runtime.engine(model, size)
                with self._lock:
                    self._warm[key] = engine
                    for oldest in list(self._warm)[: -self.settings * _ENGINES_A_SETTING]:
                        del self._warm[oldest]
        return engine

    def _used(self, key: tuple[str, Size]) -> Engine | None:
        with self._lock:
            if key in self._warm:
                self._warm[key] = self._warm.pop(key)
            return self._warm.get(key)
