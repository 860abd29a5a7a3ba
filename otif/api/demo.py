"""The whole flow on a simulated junction, for someone with no video at hand."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa

from otif.api.extract import Progress, extract
from otif.api.pages import propose_scene, report
from otif.query.crossings import scene_crossings
from otif.query.movements import assign_movements
from otif.records.scene import GroundPoint
from otif.simulate.drawing import write_video
from otif.simulate.drawing_detector import drawing_detector
from otif.simulate.junction import PX_PER_M
from otif.simulate.traffic import simulate_traffic
from otif.store.files import replacing
from otif.store.run import SCENE_FILE

log = logging.getLogger(__name__)

_DURATION_S, _FPS = 90, 10
_NOTE = "This junction and its traffic are simulated, and a detector made for the drawings found them."


def run_demo(folder: Path, progress: Progress) -> pa.Table:
    """Each movement's count beside the simulator's own."""
    names = ("junction.mp4", "detector.onnx", "run", "report.html")
    video, detector, run, page = (folder / f"simulated-{name}" for name in names)
    log.info("Drawing %d s of simulated traffic in %s.", _DURATION_S, video)
    traffic = simulate_traffic(_DURATION_S, fps=_FPS)
    with replacing(detector) as partial:
        partial.write_bytes(drawing_detector())
    write_video(traffic, video)
    tracks = extract(video, run, plan="none", detector=detector, overwrite=True, progress=progress)

    corners = [(x, y) for x in (0, traffic.size.width) for y in (0, traffic.size.height)]
    ground = [GroundPoint(pixel=(x, y), metres=(x / PX_PER_M, y / PX_PER_M)) for x, y in corners]
    scene = propose_scene(tracks).but(ground=ground)
    scene.save(run / SCENE_FILE)
    report(tracks, page, title="Simulated junction", note=_NOTE)
    log.info("Open %s in a browser. Then try:", page)
    log.info(
        "  otif scene %s\n  otif review %s\n  otif render %s -o %s",
        run,
        run,
        run,
        folder / "simulated-counts.mp4",
    )

    counted = tracks.events(scene)["movement"].to_pylist()
    true = assign_movements(scene_crossings(traffic.points, scene, tracks.classes), scene)
    return pa.Table.from_pylist(
        [
            {
                "movement": way.name,
                "count": counted.count(way.name),
                "simulated": np.count_nonzero(true == number),
            }
            for number, way in enumerate(scene.movements)
        ]
    )
