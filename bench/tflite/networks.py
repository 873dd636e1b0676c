"""Writes five PyTorch networks as ONNX, with seeded weights: networks.py FOLDER."""

import sys
from pathlib import Path

import torch
import torchvision
from torch import nn


class Encoder(nn.Module):
    """Four transformer layers over 64 positions."""

    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(256, 4, 1024, activation="gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)

    def forward(self, x):
        return self.layers(x)


class Crnn(nn.Module):
    """Reads a line of text: convolutions, and two bidirectional LSTMs."""

    def __init__(self):
        super().__init__()
        stages = [(1, 32), (32, 64), (64, 64)]
        blocks = [[nn.Conv2d(m, n, 3, padding=1), nn.BatchNorm2d(n), nn.ReLU(), nn.MaxPool2d(2)] for m, n in stages]
        self.features = nn.Sequential(*(layer for block in blocks for layer in block))
        self.lstm = nn.LSTM(256, 128, 2, batch_first=True, bidirectional=True)
        self.letters = nn.Linear(256, 37)

    def forward(self, x):
        return self.letters(self.lstm(self.features(x).flatten(1, 2).transpose(1, 2))[0])


class Spotter(nn.Module):
    """Spots keywords: a convolution over time, and two GRUs."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv1d(40, 64, 5, padding=2), nn.ReLU())
        self.gru = nn.GRU(64, 128, 2, batch_first=True)
        self.words = nn.Linear(128, 12)

    def forward(self, x):
        return self.words(self.gru(self.features(x).transpose(1, 2))[0][:, -1]).softmax(-1)


NETWORKS = {
    "resnet18": (torchvision.models.resnet18, (1, 3, 224, 224)),
    "mobilenet_v3": (torchvision.models.mobilenet_v3_small, (1, 3, 224, 224)),
    "transformer": (Encoder, (1, 64, 256)),
    "crnn_lstm": (Crnn, (1, 1, 32, 256)),
    "spotter_gru": (Spotter, (1, 40, 98)),
}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, (make, shape) in NETWORKS.items():
    torch.manual_seed(0)
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(make().eval(), (torch.randn(shape),), folder / f"{name}.onnx", dynamo=False, **names)
