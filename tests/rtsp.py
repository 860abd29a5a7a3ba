"""A real RTSP server on loopback, and cameras that publish to it."""

import json
import os
import shutil
import socket
import subprocess
import time

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.02)


class RtspServer:
    """Anyone may publish. Reading takes the password that `address` holds."""

    PASSWORD = "s3cr3tw0rd"

    def __init__(self, folder):
        for program in ("mediamtx", "ffmpeg"):
            if not shutil.which(program):
                give_up = pytest.fail if os.environ.get("OTIF_REQUIRE_RTSP_SERVER") else pytest.skip
                give_up(f"needs {program} on the PATH; see .ci/install-rtsp-server")
        self._folder, self._port, self._processes = folder, free_port(), []
        others = ("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback")
        settings = {
            **dict.fromkeys(others, False),
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            "writeQueueSize": 4096,
            "readTimeout": "10m",  # A publisher outlasts a freeze, however busy the machine is.
            "writeTimeout": "10m",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": self.PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))

    def address(self, camera, password=PASSWORD):
        return f"rtsp://viewer:{password}@127.0.0.1:{self._port}/{camera}"

    def start(self, video, cameras):
        """Each camera shows the video over and over, at its own pace and as it is encoded."""
        self._run("mediamtx", "mediamtx.yml")
        wait_until(self._is_listening)
        outputs = [
            word
            for camera in cameras
            for word in f"-an -c copy -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:{self._port}/{camera}".split()
        ]
        self._run("ffmpeg", "-nostdin", "-re", "-stream_loop", "-1", "-i", str(video), *outputs)

    def stop(self):
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()

    def freeze(self, signal):
        """With SIGSTOP the connections stay open and silent, as when a cable is pulled."""
        self._processes[0].send_signal(signal)

    def _run(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._processes.append(subprocess.Popen(command, cwd=self._folder, **quiet))

    def _is_listening(self):
        assert self._processes[0].poll() is None, "the server has quit"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
