"""Each recipe's architecture with random weights, for those whose real weights are not at hand."""

import re

import torch
import transformers

from otif.learn.coco import COCO_80
from otif.learn.detectors import RECIPES


def _create_dfine_config(name, labels):
    """Return the published architecture of D-FINE-S or D-FINE-N."""
    is_nano = name == "dfine-nano"
    backbone = transformers.HGNetV2Config(
        hidden_sizes=[128, 256, 512, 1024],
        stem_channels=[3, 16, 16],
        stage_in_channels=[16, 64, 256, 512],
        stage_mid_channels=[16, 32, 64, 128],
        stage_out_channels=[64, 256, 512, 1024],
        stage_num_blocks=[1, 1, 2, 1],
        stage_numb_of_layers=[3, 3, 3, 3],
        use_learnable_affine_block=True,
        out_indices=[3, 4] if is_nano else [2, 3, 4],
    )
    small = {"encoder_in_channels": [256, 512, 1024], "decoder_n_points": [3, 6, 3]}
    nano = {
        **dict.fromkeys(["encoder_hidden_dim", "d_model"], 128),
        **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim"], 512),
        "encoder_in_channels": [512, 1024],
        "decoder_in_channels": [128, 128],
        "feat_strides": [16, 32],
        "encode_proj_layers": [1],
        "num_feature_levels": 2,
        "decoder_n_points": [6, 6],
    }
    return transformers.DFineConfig(
        backbone_config=backbone,
        decoder_layers=3,
        hidden_expansion=0.34 if is_nano else 0.5,
        depth_mult=0.5 if is_nano else 0.34,
        **(nano if is_nano else small),
        **labels,
    )


def _config(name):
    labels = {"id2label": dict(enumerate(n.replace("motorcycle", "motorbike") for n in COCO_80))}
    if name == "detr-resnet-50":
        backbone = transformers.ResNetConfig(out_features=["stage4"])
        return transformers.DetrConfig(backbone_config=backbone, **labels)
    if name.startswith("dfine"):
        return _create_dfine_config(name, labels)
    backbone = transformers.RTDetrResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], out_indices=[2, 3, 4]
    )
    return transformers.RTDetrV2Config(
        backbone_config=backbone, encoder_in_channels=[128, 256, 512], decoder_layers=3, **labels
    )


def random_detector(name, folder):
    """The shipped recipe, pointed at a local model; and that model."""
    torch.manual_seed(0)
    model = transformers.AutoModelForObjectDetection.from_config(_config(name)).eval()
    # Fresh weights let the signal die out and leave box heads at zero, so that all queries would tie.
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
                module.weight.normal_(0, module.weight[0].numel() ** -0.5)
            elif isinstance(module, torch.nn.BatchNorm2d):
                module.weight.fill_(1)
    model.save_pretrained(folder / "weights")
    recipe = re.sub(r'(?m)^hub = ".*"', 'hub = "weights"', (RECIPES / f"{name}.toml").read_text())
    (folder / "recipe.toml").write_text(recipe)
    return folder / "recipe.toml", model
