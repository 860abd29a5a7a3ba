import os
import time

from otif.runtime import cache


def test_a_new_engine_takes_the_place_of_those_unused_for_longest(tmp_path, monkeypatch):
    def load(name):
        return cache.cached_engine(tmp_path / f"{name}.blob", lambda out: out.write_bytes(bytes(10)), str)

    def kept():
        return {path.stem for path in tmp_path.glob("*.blob")}

    monkeypatch.setattr(cache, "_MOST_ENGINE_BYTES", 25)
    for name in "abcd":
        load(name)
    assert kept() == set("abcd")
    for days, name in zip((9, 8, 7, 6), "abcd", strict=True):
        os.utime(tmp_path / f"{name}.blob", (time.time() - days * 86400,) * 2)
    load("a")
    load("e")
    assert kept() == set("ade")
