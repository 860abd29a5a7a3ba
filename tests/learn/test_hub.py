"""The default detector's download, against a mock hub on loopback."""

import hashlib
import logging
import threading
import time
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from otif.learn import detector_export
from otif.learn.detectors import (
    FALLBACK_DETECTOR,
    PREFERRED_DETECTOR,
    RECIPES,
    load_detector,
    resolve_default_detector,
)
from otif.records.errors import DownloadError, ModelUnavailableError
from otif.records.frames import Size
from tests.random_detectors import random_detector
from tests.rtsp import free_port


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.request_paths.append(self.path)
        content = (self.server.directory / self.path.rpartition("/")[2]).read_bytes()
        status = self.server.preferred_status
        if "dfine" not in self.path:
            status, content = 200, content.replace(b'"d_fine"', b'"detr"')
        self.send_response(status)
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return random_detector("dfine-nano", tmp_path_factory.mktemp("model"))[0].parent / "weights"


@pytest.fixture
def set_hub_port(tmp_path, monkeypatch):
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path / "otif"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # The client's delays between retries.
    return lambda port: monkeypatch.setattr(
        "huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE",
        f"http://127.0.0.1:{port}/{{repo_id}}/{{filename}}",
    )


@pytest.fixture
def hub(model_directory, set_hub_port):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.directory, server.preferred_status, server.request_paths = model_directory, 200, []
        set_hub_port(server.server_port)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def stub_export(monkeypatch):
    monkeypatch.setattr(detector_export, "export_detector", lambda recipe, size: b"")


def test_the_preferred_detector_is_downloaded_once_even_with_a_very_large_timeout(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    assert resolve_default_detector() == PREFERRED_DETECTOR
    assert any(path.endswith("model.safetensors") for path in hub.request_paths)
    hub.request_paths.clear()
    model = load_detector(resolve_default_detector())
    assert model.recipe.int8
    assert model.onnx(Size(640, 640)).exists()
    assert not hub.request_paths


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_selects_the_fallback_in_one_line_and_is_cached(hub, caplog, status):
    hub.preferred_status = status
    with caplog.at_level(logging.INFO, "otif"):
        assert resolve_default_detector() == FALLBACK_DETECTOR
    (message,) = (record.getMessage() for record in caplog.records if record.name.startswith("otif"))
    assert FALLBACK_DETECTOR in message
    assert str(status) in message
    assert "\n" not in message
    hub.request_paths.clear()
    assert resolve_default_detector() == FALLBACK_DETECTOR
    assert not hub.request_paths


def test_a_later_explicit_download_restores_the_preferred_detector(hub, stub_export):
    hub.preferred_status = 403
    assert resolve_default_detector() == FALLBACK_DETECTOR
    hub.preferred_status = 200
    load_detector(PREFERRED_DETECTOR).onnx(Size(640, 640))
    assert resolve_default_detector() == PREFERRED_DETECTOR


def test_a_connection_error_quotes_its_cause_and_is_not_cached(hub, set_hub_port, stub_export):
    set_hub_port(free_port())
    with pytest.raises(DownloadError, match=r"Could not download config.json .*Connection refused"):
        resolve_default_detector()
    set_hub_port(hub.server_port)
    assert resolve_default_detector() == PREFERRED_DETECTOR


def test_a_cached_fallback_is_used_during_an_outage(hub, stub_export):
    load_detector(FALLBACK_DETECTOR).onnx(Size(640, 640))
    hub.preferred_status = 503
    assert resolve_default_detector() == FALLBACK_DETECTOR
    hub.preferred_status = 200
    assert resolve_default_detector() == PREFERRED_DETECTOR


def test_a_downloaded_fallback_is_used_offline_although_its_export_is_stale(set_hub_port, tmp_path):
    revision = tomllib.loads((RECIPES / f"{FALLBACK_DETECTOR}.toml").read_text())["revision"]
    snapshot = tmp_path / "hub" / "models--facebook--detr-resnet-50" / "snapshots" / revision
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text('{"model_type": "detr", "id2label": {"0": "car"}}')
    (snapshot / "model.safetensors").touch()
    set_hub_port(free_port())
    assert load_detector(resolve_default_detector()).recipe.revision == revision


def test_an_export_that_differs_from_transformers_is_rejected(hub, monkeypatch):
    export_hub_model = detector_export.export_hub_model

    def export_with_wrong_weights(module, size):
        model = export_hub_model(module, size)
        weights = next(tensor for tensor in model.graph.initializer if len(tensor.dims) == 4)
        weights.raw_data = bytes(len(weights.raw_data))
        return model

    monkeypatch.setattr(detector_export, "export_hub_model", export_with_wrong_weights)
    with pytest.raises(ModelUnavailableError, match="reproduces only"):
        load_detector(PREFERRED_DETECTOR).onnx(Size(256, 256))
