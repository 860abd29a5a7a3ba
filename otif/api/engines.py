"""Compiles the engines of a plan or a bundle ahead of time."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from otif.api.bundle import is_bundle, open_configuration
from otif.api.inputs import PlanLike, as_size, make_rig
from otif.records.errors import UsageError
from otif.records.frames import Size
from otif.runtime.cache import cache_folder
from otif.runtime.device import Device, runtime_named
from otif.store.files import replacing

# A detector's default input size depends only on the aspect ratio, unless the frames are very small.
_DEFAULT_FRAME_SIZES = (Size(1920, 1080), Size(1280, 960))


def build_engines(
    plan: PlanLike, runtime: str, folder: Path, frame_sizes: Sequence[str | tuple[int, int]] = ()
) -> Iterator[tuple[Size, Path]]:
    """Each engine of the chosen setting, in a `folder` that then serves as the cache.

    The ONNX files go with them, unless `plan` is a bundle, which has its own.

    Args:
        frame_sizes: The sizes of the video that a bundle with no plan will read; by default 16:9 and 4:3.
    """
    compiler, sizes = runtime_named(runtime), list(map(as_size, frame_sizes))
    tuned, setting, load = open_configuration(plan)
    if tuned and sizes:
        raise UsageError("--frame-size is for a bundle with no plan; a plan has its own frame size.")
    rig = make_rig(setting, None, Device(compiler, ()), tuned, load)
    sizes = [tuned.frame_size] if tuned else sizes or list(_DEFAULT_FRAME_SIZES)
    graphs = dict.fromkeys(graph for size in sizes for graph in rig.graphs(setting, size))
    sources = {
        *(model.recipe_file for model in (rig.reference, *rig.alternatives.values())),
        *(graph for graph, _ in graphs),
        *map(rig.model_file, setting.models),
    }
    for source in () if is_bundle(plan) else sources:
        with replacing(folder / source.relative_to(cache_folder())) as partial:
            shutil.copyfile(source, partial)
    for graph, size in graphs:
        yield size, compiler.compile(graph, size, folder)
