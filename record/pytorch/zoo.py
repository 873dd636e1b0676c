"""Published architectures in small configurations. Each entry makes a model and its example inputs."""

import timm
import torch
import torchaudio
import transformers
from torch import nn
from torchvision import models


class Tensors(nn.Module):
    """A model that gives only its tensors, as a trace needs."""

    def __init__(self, model, names=None):
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs):
        result = self.model(**dict(zip(self.names, inputs, strict=True))) if self.names else self.model(*inputs)
        parts = result.values() if isinstance(result, dict) else result if isinstance(result, tuple) else [result]
        return tuple(part for part in parts if isinstance(part, torch.Tensor))


def image(size=64):
    return torch.randn(2, 3, size, size)


def tokens():
    return torch.randint(3, 50, (2, 7))


def padding():
    return (torch.arange(7) < torch.tensor([[7], [5]])).long()


def vision(make, size=64, **options):
    return lambda: (make(**options), (image(size),))


def from_timm(name, size=64, **options):
    return lambda: (timm.create_model(name, num_classes=10, **options), (image(size),))


def text():
    return {"input_ids": tokens(), "attention_mask": padding()}


def translation():
    return {**text(), "decoder_input_ids": tokens()}


def pixels():
    return {"pixel_values": image(32)}


SMALL = {
    "vocab_size": 50,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "use_cache": False,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
SEQ2SEQ = {"decoder_layers": 1, "decoder_attention_heads": 4, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}


def transformer(kind, inputs=text, **options):
    def make():
        config = transformers.AutoConfig.for_model(kind, **{**SMALL, **options})
        given = inputs()
        return Tensors(transformers.AutoModel.from_config(config), list(given)), tuple(given.values())

    return make


def audio(make, *inputs):
    return lambda: (Tensors(make()), tuple(torch.randn(x) if isinstance(x, tuple) else x for x in inputs))


def wav2vec2():
    return torchaudio.models.wav2vec2_model(
        "group_norm", [(16, 10, 5), (16, 3, 2)], False, 32, 0.0, 8, 4, 2, 4, 0.0, 48, 0.0, 0.0, False, 0.0, 10
    )


def segmentation():
    backbone = models.mobilenet_v3_large(dilated=True, width_mult=0.25)
    return Tensors(models.segmentation.lraspp._lraspp_mobilenetv3(backbone, 5)), (image(),)


def video():
    resnet = models.video.resnet
    model = resnet.VideoResNet(resnet.BasicBlock, [resnet.Conv2Plus1D] * 4, [1] * 4, resnet.R2Plus1dStem, 10)
    return model, (torch.randn(2, 3, 4, 32, 32),)


def efficientnet():
    module = models.efficientnet
    blocks = [module.FusedMBConvConfig(2, 3, 1, 16, 16, 1), module.MBConvConfig(4, 5, 2, 16, 24, 2)]
    return models.EfficientNet(blocks, 0.2, num_classes=10)


def convnext():
    block = models.convnext.CNBlockConfig
    return models.ConvNeXt([block(16, 32, 1), block(32, None, 2)], layer_scale=0.5, num_classes=10)


def regnet():
    blocks = models.regnet.BlockParams.from_init_params(4, 24, 24.0, 2.5, 8, se_ratio=0.25)
    return models.RegNet(blocks, num_classes=10)


SWIN = {"patch_size": [4, 4], "embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": [3, 3]}
VIT = {"image_size": 32, "patch_size": 8, "num_layers": 2, "num_heads": 2, "hidden_dim": 16, "mlp_dim": 32}
LENGTHS = torch.tensor([12, 9])

ARCHITECTURES = {
    "torchvision.resnet": vision(models.ResNet, block=models.resnet.BasicBlock, layers=[1, 1, 1, 1], num_classes=10),
    "torchvision.squeezenet": vision(models.squeezenet1_1, num_classes=10),
    "torchvision.densenet": vision(models.DenseNet, growth_rate=8, block_config=(2, 2), num_init_features=16),
    "torchvision.mobilenet_v2": vision(models.mobilenet_v2, width_mult=0.25, num_classes=10),
    "torchvision.mobilenet_v3": vision(models.mobilenet_v3_small, width_mult=0.5, num_classes=10),
    "torchvision.shufflenet": vision(models.shufflenet_v2_x0_5, num_classes=10),
    "torchvision.googlenet": vision(models.GoogLeNet, aux_logits=False, transform_input=True, init_weights=False),
    "torchvision.efficientnet": vision(efficientnet),
    "torchvision.regnet": vision(regnet),
    "torchvision.convnext": vision(convnext),
    "torchvision.vit": vision(models.VisionTransformer, 32, **VIT),
    "torchvision.swin": vision(models.SwinTransformer, 32, **SWIN),
    "torchvision.lraspp": segmentation,
    "torchvision.r2plus1d": video,
    "timm.resnet": from_timm("test_resnet"),
    "timm.nfnet": from_timm("test_nfnet"),
    "timm.byobnet": from_timm("test_byobnet"),
    "timm.efficientnet_evos": from_timm("test_efficientnet_evos"),
    "timm.mambaout": from_timm("test_mambaout"),
    "timm.tf_mobilenet_v3": from_timm("tf_mobilenetv3_small_minimal_100"),
    "timm.mixer": from_timm("mixer_s32_224", img_size=64),
    "timm.poolformer": from_timm("poolformer_s12"),
    "timm.xcit": from_timm("xcit_nano_12_p16_224", depth=2),
    "timm.eva02": from_timm("eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "timm.beit": from_timm("beit_base_patch16_224", img_size=64, depth=2, embed_dim=48),
    "timm.edgenext": from_timm("edgenext_xx_small", depths=(1, 2, 2, 1)),
    "torchaudio.wav2vec2": audio(wav2vec2, (2, 400)),
    "torchaudio.conformer": audio(lambda: torchaudio.models.Conformer(16, 2, 32, 2, 5), (2, 12, 16), LENGTHS),
    "torchaudio.emformer": audio(lambda: torchaudio.models.Emformer(16, 2, 32, 2, 4), (2, 12, 16), LENGTHS),
    "torchaudio.conv_tasnet": audio(lambda: torchaudio.models.ConvTasNet(2, 8, 16, 3, 8, 16, 2, 2), (2, 1, 203)),
    "torchaudio.deepspeech": audio(lambda: torchaudio.models.DeepSpeech(12, 16, 10), (2, 1, 9, 12)),
    "torchaudio.hdemucs": audio(lambda: torchaudio.models.HDemucs(["a"], 1, 4, nfft=256, depth=3), (1, 1, 1000)),
    "torchaudio.mfcc": audio(lambda: torchaudio.transforms.MFCC(n_mfcc=8, melkwargs={"n_mels": 16}), (2, 1200)),
    "torchaudio.resample": audio(lambda: torchaudio.transforms.Resample(48000, 16000), (2, 500)),
    "transformers.bert": transformer("bert"),
    "transformers.roberta": transformer("roberta"),
    "transformers.deberta_v2": transformer("deberta-v2", relative_attention=True, pos_att_type=["p2c", "c2p"]),
    "transformers.gpt2": transformer("gpt2"),
    "transformers.llama": transformer("llama", num_key_value_heads=2),
    "transformers.qwen3": transformer("qwen3", num_key_value_heads=2, head_dim=8),
    "transformers.gemma2": transformer("gemma2", num_key_value_heads=2, head_dim=8, sliding_window=4),
    "transformers.mixtral": transformer("mixtral", num_key_value_heads=2, num_local_experts=3),
    "transformers.bloom": transformer("bloom"),
    "transformers.mamba": transformer("mamba", state_size=4),
    "transformers.t5": transformer("t5", translation, d_kv=8, d_ff=48, num_decoder_layers=1),
    "transformers.bart": transformer("bart", translation, **SEQ2SEQ),
    "transformers.vit": transformer("vit", pixels, image_size=32, patch_size=8),
    "transformers.dinov2": transformer("dinov2", pixels, image_size=48, patch_size=8),
    "transformers.whisper": transformer(
        "whisper",
        lambda: {"input_features": torch.randn(2, 8, 20), "decoder_input_ids": tokens()},
        num_mel_bins=8,
        max_source_positions=10,
        **SEQ2SEQ,
    ),
}
