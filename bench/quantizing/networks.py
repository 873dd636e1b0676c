"""Makes a case of a published network, and quantises it with onnxruntime.

usage: networks.py resnet|minilm|silero FOLDER

The folder already holds model.onnx, but for ResNet-18.
"""

import logging
import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime as ort
from cases import relative_error, write_case, write_peers
from onnxruntime import quantization
from speech import in_noise, spoken

PHOTOGRAPHS = [
    ["astronaut.png", "coffee.png", "rocket.jpg", "ihc.png", "grass.png", "coins.png"],
    ["chelsea.png", "motorcycle_left.png", "camera.png", "brick.png"],
]
CHUNK, CONTEXT = 512, 64


def sentences(random, count):
    """Two lists from Python's manual, with none in common."""
    text = " ".join(" ".join(topics.values()).split())
    found = sorted(set(re.findall(r"(?<=\. )[A-Z][a-zA-Z ,]{40,400}\.", text)))
    return random.permutation(found)[: 2 * count].reshape(2, count).tolist()


def resnet(path, random):
    import skimage.data
    import timm
    import torch
    from PIL import Image

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model, torch.zeros(1, 3, 224, 224), path, opset_version=18, dynamo=False, **names)
    torch.manual_seed(0)
    crop = timm.data.create_transform(224, is_training=True, scale=(0.3, 1), color_jitter=0.2)

    def crops(name):
        photograph = Image.open(Path(skimage.data.data_dir, name)).convert("RGB")
        return np.stack([crop(photograph)[None] for _ in range(5)])

    return [[{"image": crops(name)} for name in names] for names in PHOTOGRAPHS]


def minilm(path, random):
    import onnx
    from transformers import AutoTokenizer

    # A scale for each channel needs opset 13.
    onnx.save(onnx.version_converter.convert_version(onnx.load(path), 13), path)
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    names = ["input_ids", "attention_mask", "token_type_ids"]

    def tokens(text):
        arrays = tokenizer(text, return_tensors="np", return_token_type_ids=True)
        return {name: arrays[name][None] for name in names}

    return [[tokens(text) for text in half] for half in sentences(random, 48)]


def silero(_, random):
    def windows(text):
        speech = spoken(text, random)[: 120 * CHUNK]
        sound = in_noise(speech, 200 * CHUNK + CONTEXT, random)
        return {"input": np.lib.stride_tricks.sliding_window_view(sound, CHUNK + CONTEXT)[::CHUNK, None]}

    return [[windows(text) for text in half] for half in sentences(random, 8)]


def calls(path, files):
    """For each file, the feeds and the first output of each call. A second output is the next call's `state`."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(path, options)

    def calls_of(arrays):
        state = {"state": np.zeros((2, 1, 128), np.float32)} if len(session.get_outputs()) > 1 else {}
        for parts in zip(*arrays.values(), strict=True):
            feeds = dict(zip(arrays, parts, strict=True)) | state
            output, *rest = session.run(None, feeds)
            state = dict(zip(state, rest, strict=True))
            yield feeds, output

    return [list(calls_of(arrays)) for arrays in files]


def outputs(path, files):
    return [np.stack([output for _, output in each]) for each in calls(path, files)]


class Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


def main(name, folder):
    logging.disable(logging.WARNING)
    path, peer = folder / "model.onnx", folder / "peer.onnx"
    calibration, held = {"resnet": resnet, "minilm": minilm, "silero": silero}[name](path, np.random.default_rng(0))
    expected = outputs(path, held)
    write_case(folder, calibration, held, expected)

    feeds = [feeds for each in calls(path, calibration) for feeds, _ in each]
    unsigned = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
    products = {**unsigned, "op_types_to_quantize": ["Conv", "MatMul", "Gemm", "Gather"]}
    quantizers = {
        "on the fly": lambda: quantization.quantize_dynamic(path, peer, per_channel=True),
        "calibrated": lambda: quantization.quantize_static(path, peer, Reader(feeds), **unsigned),
        "calibrated, products only": lambda: quantization.quantize_static(path, peer, Reader(feeds), **products),
    }
    peers = {}
    for manner, quantize in quantizers.items():
        quantize()
        peers[f"onnxruntime, {manner}"] = (peer.stat().st_size, relative_error(expected, outputs(peer, held)))
    peer.unlink()
    write_peers(folder, peers)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
