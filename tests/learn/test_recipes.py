"""Each recipe's graph against transformers' own model and processor."""

import numpy as np
import pytest
import torch
import transformers

import otif
from otif.learn.detectors import load_detector
from otif.learn.hub import load_hub_model
from otif.records.classes import ROAD_USERS
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.pyav import PyAVReader
from otif.video.spans import cut_spans
from tests.footage import camera, score_crossings
from tests.gpu import onnx_runtime_outputs
from tests.random_detectors import random_detector


def pictures(video, size, count=2):
    (span,) = cut_spans(index_frames(probe(video)), Sampling(gap_s=2), until_s=5)
    return next(PyAVReader().read(span, size, count)).pixels


def assert_equal_to_transformers(model, reference, processor, pixels):
    size = Size(*pixels.shape[2:0:-1])
    centred, scores = onnx_runtime_outputs(model.onnx(size), pixels)
    corners = np.concatenate(
        [centred[..., :2] - centred[..., 2:] / 2, centred[..., :2] + centred[..., 2:] / 2], 2
    )
    with torch.no_grad():
        answer = reference(**processor(images=list(pixels), do_resize=False, return_tensors="pt"))
    results = processor.post_process_object_detection(
        answer, threshold=0, target_sizes=[size[::-1]] * len(pixels)
    )
    for image, result in enumerate(results):
        for row in result["scores"].argsort(descending=True)[:20]:
            same_box = np.abs(corners[image] * (size * 2) - result["boxes"][row].numpy()).max(axis=1) < 0.1
            assert (
                np.abs(scores[image, same_box, result["labels"][row]] - float(result["scores"][row])).min()
                < 1e-3
            )


@pytest.mark.parametrize("name", ["dfine-small", "dfine-nano", "rtdetr-v2-r18"])
def test_a_recipe_on_random_weights_gives_transformers_boxes(name, junction, tmp_path):
    recipe_file, reference = random_detector(name, tmp_path)
    model = load_detector(str(recipe_file))
    assert model.wanted_classes(None) == ROAD_USERS
    for size in (Size(256, 256), Size(320, 256)):
        assert_equal_to_transformers(
            model, reference, transformers.RTDetrImageProcessorPil(), pictures(junction.video, size)
        )


@pytest.mark.hub
def test_a_bare_hub_recipe_is_filled_in_from_the_model_and_its_processor(tmp_path):
    shipped = load_detector("detr-resnet-50").recipe
    (tmp_path / "bare.toml").write_text(f'hub = "{shipped.hub}"\nrevision = "{shipped.revision}"')
    assert (
        load_detector(str(tmp_path / "bare.toml")).recipe.model_dump() == shipped.but(int8=False).model_dump()
    )


@pytest.mark.hub
def test_detr_gives_transformers_boxes(junction):
    model = load_detector("facebook/detr-resnet-50")
    processor = transformers.DetrImageProcessorPil.from_pretrained(
        model.recipe.hub, revision=model.recipe.revision
    )
    reference = load_hub_model(model.recipe)
    for size in (Size(320, 192), Size(256, 256)):
        assert_equal_to_transformers(model, reference, processor, pictures(junction.video, size))


@pytest.mark.hub
def test_the_default_detector_counts_real_traffic():
    tracks = otif.extract(camera("freeway-lowres"), until_s=10)
    tally = score_crossings("freeway-lowres", tracks.points(), tracks.classes, range(150))
    assert tally.matched >= 10
    assert tally.f1 >= 0.9
