"""A lock for storage that has none: a file that its holder keeps changing. It needs no common clock."""

import threading
import time
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from otif.records.errors import OtifError
from otif.records.record import cause_of

if TYPE_CHECKING:
    from otif.store.folder import Folder

BEAT_S = 3.0
_BEATS_UNTIL_DEAD = 4
_BEATS_TO_SETTLE = 0.25
_NAME = ".lease"


class Lease:
    def __init__(self, folder: "Folder") -> None:
        self._folder, self._holder = folder, uuid.uuid4().hex.encode()
        self._released, self._lost = threading.Event(), False
        self._beating = threading.Thread(target=self._beat, name="otif-lease", daemon=True)

    def __enter__(self) -> Self:
        seen = self._read()
        for _ in range(_BEATS_UNTIL_DEAD if seen else 0):
            time.sleep(BEAT_S)
            self._lost = self._read() not in (seen, b"")
            self.check()
        self._write()
        time.sleep(_BEATS_TO_SETTLE * BEAT_S)  # Of two who start together, the later write wins.
        self._lost = not self._read().startswith(self._holder)
        self.check()
        self._beating.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._released.set()
        self._beating.join()
        if not self._lost:
            with suppress(OtifError):
                self._folder.remove(_NAME)

    def check(self) -> None:
        if self._lost:
            raise OtifError(f"Another otif is writing to {self._folder}.")

    def _beat(self) -> None:
        while not self._lost and not self._released.wait(BEAT_S):
            with suppress(OtifError):  # The next beat may get through.
                self._lost = not (self._read() or self._holder).startswith(self._holder)
                self.check()
                self._write()

    def _read(self) -> bytes:
        try:
            return self._folder.read(_NAME)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise OtifError(f"Cannot read {self._folder} ({cause_of(error)}).") from None

    def _write(self) -> None:
        self._folder.write(_NAME, self._holder + b" " + uuid.uuid4().hex.encode())
