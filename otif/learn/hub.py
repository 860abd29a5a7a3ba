"""Fetches a detector from the Hugging Face hub and exports it."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from otif.detect.model import UNUSED_CLASS
from otif.records.errors import DownloadError, ModelUnavailableError
from otif.records.frames import Size
from otif.records.recipe import DFINE_DEFAULTS, Recipe
from otif.runtime.failures import first_line

if TYPE_CHECKING:
    import onnx
    import torch

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_TRACING_SIZE = Size(160, 128)
# The hub's HTTP client passes timeouts to poll() in 32-bit milliseconds, and raises OverflowError beyond that.
_MAX_TIMEOUT_S = (2**31 - 1) // 1000
_REFUSAL_STATUSES = (401, 403, 404, 410, 451)


def complete_recipe(recipe: Recipe) -> Recipe:
    config = json.loads(_fetch(recipe, "config.json").read_bytes())
    names = {int(column): name for column, name in config["id2label"].items()}
    classes = [names.get(column, UNUSED_CLASS) for column in range(max(names) + 1)]
    found: dict[str, object] = {"classes": classes}
    if not {"mean", "std"} <= recipe.model_fields_set:
        processor = json.loads(_fetch(recipe, "preprocessor_config.json").read_bytes())
        if processor.get("do_normalize"):
            found |= {"mean": processor["image_mean"], "std": processor["image_std"]}
    # Only DETR has been seen to trace to a graph that holds at every size.
    is_detr = config["model_type"] == "detr"
    if config["model_type"] == "d_fine":
        found |= DFINE_DEFAULTS
    return recipe.filled("detr-softmax" if is_detr else "detr-sigmoid", export_per_size=not is_detr, **found)


def export_hub_model(model: "torch.nn.Module", size: Size | None) -> "onnx.ModelProto":
    """Normalised floats in, logits and boxes out. Without `size`, height and width stay free."""
    import onnx
    import torch

    from otif.learn.export import export_onnx

    class Heads(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            answer = self.model(pixel_values=pixel_values)
            return answer.logits, answer.pred_boxes

    width, height = size or _TRACING_SIZE
    example = {"pixel_values": torch.zeros(2, 3, height, width)}
    free_axes = None if size else {2: "height", 3: "width"}
    return onnx.load_from_string(export_onnx(Heads(), example, ["logits", "pred_boxes"], free_axes))


def load_hub_model(recipe: Recipe) -> "torch.nn.Module":
    weights_file = _fetch(recipe, "model.safetensors")

    import transformers
    from safetensors.torch import load_file

    config = transformers.AutoConfig.from_pretrained(_fetch(recipe, "config.json"))
    weights = load_file(weights_file)
    if config.model_type == "detr" and config.backbone_config.model_type == "timm_backbone":
        # transformers has the same ResNet-50 itself, which spares users timm and torchvision.
        config.backbone_config = transformers.ResNetConfig(out_features=["stage4"])
        weights = {_from_timm(name): value for name, value in weights.items() if "num_batches" not in name}
    transformers.logging.disable_progress_bar()
    model, report = transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING[type(config)].from_pretrained(
        None, config=config, state_dict=weights, attn_implementation="eager", output_loading_info=True
    )
    if report["missing_keys"]:
        raise ModelUnavailableError(
            f"{recipe.hub} lacks weights that its model needs, such as {min(report['missing_keys'])}."
        )
    return model.float().eval()


def _from_timm(name: str) -> str:
    kinds = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}
    name = re.sub(r"(?<=conv_encoder\.model\.)(conv|bn)1", lambda m: f"embedder.embedder.{kinds[m[1]]}", name)
    name = re.sub(r"layer(\d)\.", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.", name)
    name = re.sub(r"\.(conv|bn)(\d)\.", lambda m: f".layer.{int(m[2]) - 1}.{kinds[m[1]]}.", name)
    return re.sub(r"downsample\.(\d)", lambda m: f"shortcut.{kinds[m[1]]}", name)


def is_downloaded(recipe: Recipe) -> bool:
    """Return whether the hub client's cache has the model of `recipe`. This opens no connection."""
    from huggingface_hub import try_to_load_from_cache

    return all(
        isinstance(try_to_load_from_cache(str(recipe.hub), name, revision=recipe.revision), str)
        for name in ("config.json", "model.safetensors")
    )


def _fetch(recipe: Recipe, name: str) -> Path:
    """Return the path of the model's file `name`, downloading it unless `recipe.hub` is a local directory.

    Raises:
        ModelUnavailableError: The hub answered, but does not serve the file.
        DownloadError: Any other failure, such as no connection.
    """
    assert recipe.hub is not None
    if (local := Path(recipe.hub) / name).is_file():
        return local

    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_S)
    try:
        return Path(hf_hub_download(recipe.hub, name, revision=recipe.revision))
    except Exception as error:  # The client passes on whatever its HTTP library raises.
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        raise (ModelUnavailableError if status in _REFUSAL_STATUSES else DownloadError)(
            f"Could not download {name} of {recipe.hub} from the Hugging Face hub ({first_line(cause)})."
        ) from error
