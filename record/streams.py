"""Records PyTorch models that can stream, as its two exporters write them in ONNX: python record/streams.py [CASE...]

It needs torch, onnx, onnxscript and transformers. What is tested is how each spells its masks, positions and sums.
"""

import math
import sys

import torch
import transformers
from case import fresh_folder, write_case
from onnx_notes import drop_notes
from torch import nn

ORACLE = f"PyTorch {torch.__version__}"
LENGTH = 24


class Decoder(nn.Module):
    """A language model, with no cache."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, mask=None):
        return self.model(input_ids=x, attention_mask=mask, use_cache=False).logits


class Encoder(nn.Module):
    """Its heads lie in the batch, and its positions are assigned to every other channel."""

    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 2)

    def forward(self, x):
        length = x.size(1)
        x = (x + sinusoids(length)).transpose(0, 1)
        hidden = torch.ones(length, length, dtype=torch.bool).triu(1)
        return self.attention(x, x, x, attn_mask=hidden)[0].transpose(0, 1)


class Tabled(nn.Module):
    """Its mask is cut from a table."""

    def __init__(self):
        super().__init__()
        self.query = nn.Linear(4, 4)
        self.register_buffer("visible", torch.ones(32, 32, dtype=torch.bool).tril().triu(-5))

    def forward(self, x):
        length = x.size(1)
        x = x + sinusoids(length)
        scores = self.query(x) @ x.transpose(1, 2)
        return scores.masked_fill(~self.visible[:length, :length], -math.inf).softmax(-1) @ x


class Spectral(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(4) + 0.1)

    def forward(self, x):
        spectrum = torch.stft(x, 4, 2, window=self.window, return_complex=True)
        return torch.istft(2 * spectrum, 4, 2, window=self.window)


class Codec(nn.Module):
    """Each layer pads its end to a whole frame, by an amount that it works out in floats."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Conv1d(4, 2, 6, 3), nn.Conv1d(2, 2, 4, 2)])

    def forward(self, x):
        x = x.transpose(1, 2)
        for layer in self.layers:
            (stride,) = layer.stride
            extra = torch.ceil((x.size(2) + torch.tensor(0)) / stride).long() * stride - x.size(2)
            x = layer(nn.functional.pad(x, (stride, extra), mode="replicate")).tanh()
        return x.transpose(1, 2)


def sinusoids(length):
    angles = torch.arange(length, dtype=torch.float).unsqueeze(1) * torch.tensor([1, 0.1])
    table = torch.zeros(length, 4)
    table[:, 0::2] = angles.sin()
    table[:, 1::2] = angles.cos()
    return table


def gpt2(attention):
    sizes = {"vocab_size": 10, "n_positions": 32, "n_embd": 4, "n_layer": 1, "n_head": 2}
    config = transformers.GPT2Config(**sizes, initializer_range=0.4, attn_implementation=attention)
    return Decoder(transformers.GPT2LMHeadModel(config))


def mistral():
    sizes = {"vocab_size": 10, "hidden_size": 16, "intermediate_size": 4, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": 5}
    return Decoder(transformers.MistralForCausalLM(transformers.MistralConfig(**sizes, **heads, initializer_range=0.4)))


def tokens():
    return {"x": torch.randint(0, 10, (2, LENGTH))}


def masked_tokens():
    return {**tokens(), "mask": (torch.rand(2, LENGTH) < 0.8).long().index_fill(1, torch.tensor(0), 1)}


def signal(*channels):
    return lambda: {"x": torch.randn(2, LENGTH, *channels)}


# The model, its feeds, whether it goes through dynamo, its stream's latency, and how many of its states grow.
CASES = {
    "gpt2": (lambda: gpt2("sdpa"), tokens, True, 0, 2),
    "gpt2-masked": (lambda: gpt2("eager"), masked_tokens, False, 0, 3),
    "mistral": (mistral, tokens, True, 0, 0),
    "encoder": (Encoder, signal(4), True, 0, 2),
    "tabled": (Tabled, signal(4), False, 0, 0),
    "codec": (Codec, lambda: {"x": torch.randn(2, 25, 4)}, False, 5, 0),
    "spectral": (Spectral, signal(), True, 5, 0),
}


def export(model, feeds, path, dynamo):
    names = {"input_names": list(feeds), "output_names": ["y"]}
    if dynamo:
        sizes = [dict.fromkeys((0, 1), torch.export.Dim.AUTO)] * len(feeds)
        how = {"dynamic_shapes": sizes, "external_data": False, "verbose": False}
    else:
        how = {"dynamic_axes": {name: {0: "batch", 1: "time"} for name in feeds}}
    torch.onnx.export(model, tuple(feeds.values()), path, dynamo=dynamo, **names, **how)
    drop_notes(path)


for name in sys.argv[1:] or CASES:
    build, draw, dynamo, latency, growing = CASES[name]
    torch.manual_seed(0)
    model = build().eval()
    feeds = draw()
    folder = fresh_folder("streams", name)
    export(model, feeds, folder / "model.onnx", dynamo)
    outputs = {"y": model(**feeds).detach()}
    options = {"timeAxes": dict.fromkeys(feeds, 1)}
    write_case(
        folder, "model.onnx", [(feeds, outputs)], ORACLE, options, stream={"latency": latency, "growing": growing}
    )
