"""Half of a clip in other sizes and codecs. Encoding is slow, so the files are kept."""

import hashlib

from bench import CACHE
from bench.halves import Half
from bench.long_clips import KEYFRAME_EVERY_S
from bench.process import run_process
from otif.store.files import replacing
from otif.video.probe import probe
from tests.footage import camera

_H264 = "-c:v libx264 -preset veryfast -crf 23 -sc_threshold 0"
ENCODINGS = {
    "720p": _H264,
    "1080p": f"{_H264} -s 1920x1080",
    "4K": f"{_H264} -s 3840x2160",
    "HEVC": "-c:v libx265 -preset superfast -crf 25 -x265-params log-level=error:open-gop=0:scenecut=0",
    "no B-frames": f"{_H264} -bf 0",
}


def encoded(half: Half, encoding: str):
    video = camera(half.name)
    trim = f"trim=start_frame={half.frames.start}:end_frame={half.frames.stop},setpts=PTS-STARTPTS"
    options = f"-an -vf {trim} -g {round(KEYFRAME_EVERY_S * probe(video).stated_fps)} {ENCODINGS[encoding]}"
    digest = hashlib.sha256(options.encode()).hexdigest()[:8]
    path = CACHE / "clips" / f"{half.name}-{half.frames.start}-{encoding.replace(' ', '-')}-{digest}.mp4"
    if not path.exists():
        with replacing(path) as partial:
            run_process(
                "ffmpeg", "-nostdin", "-y", "-v", "error", "-i", video, *options.split(), "-f", "mp4", partial
            )
    return path
