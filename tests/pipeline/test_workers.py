import threading

from otif.runtime.openvino import OpenVinoRuntime
from otif.video import pyav


def test_frames_are_decoded_while_the_detectors_engine_loads(extract, one_car, monkeypatch):
    decoding, load, decode_span = threading.Event(), OpenVinoRuntime.engine, pyav.decode_span

    def slow_load(*arguments):
        assert decoding.wait(20)
        return load(*arguments)

    def noted_decode(*arguments, **options):
        decoding.set()
        return decode_span(*arguments, **options)

    monkeypatch.setattr(OpenVinoRuntime, "engine", slow_load)
    monkeypatch.setattr(pyav, "decode_span", noted_decode)
    assert len(extract(one_car, until_s=2)) == 1
