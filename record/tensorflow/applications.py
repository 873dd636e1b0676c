"""Checks that every architecture in keras.applications converts, and gives TensorFlow's results in onnxruntime.

    npm run build && python record/tensorflow/applications.py [--keras] [NAME…]

It records nothing. Each model has random weights and the smallest input that it allows, and is deleted afterwards.
"""

import argparse
import inspect
import json
import multiprocessing
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import keras
import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
UNSPOOL = ROOT / json.loads((ROOT / "package.json").read_text())["bin"]["unspool"]
ARCHITECTURES = dict(inspect.getmembers(keras.applications, inspect.isfunction))
SIDES = {"InceptionResNetV2": 75, "InceptionV3": 75, "Xception": 71}

# Of the spread, which is how far the logits move from one image to another. A constant output cannot pass.
TOLERANCE = 1e-3


def randomize(model, random):
    """Keras's own initial values would hide faults: biases of zero, scales of one, and signals that fade away."""
    for weight in model.trainable_weights:
        noise = random.random(weight.shape, np.float32) * 2 - 1
        if noise.ndim > 1:
            weight.assign(noise * (6 / noise[..., 0].size) ** 0.5)
        elif weight.name == "gamma":
            weight.assign(0.5 + noise / 4)
        else:
            weight.assign(noise / 4 + (0.5 if weight.name == "beta" else 0))


def calibrate(model, images):
    """Gives each batch normalisation the statistics of what reaches it."""
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
    for layer in model.layers:
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0
    if norms:
        model(images, training=True)


def export(name, folder, with_keras):
    random, side = np.random.default_rng(0), SIDES.get(name, 32)
    model = ARCHITECTURES[name](weights=None, input_shape=(side, side, 3), classes=20, classifier_activation=None)
    randomize(model, random)
    images = 255 * random.random((16, side, side, 3), np.float32) * random.random((16, 1, 1, 3), np.float32)
    calibrate(model, images)
    model.export(folder / "saved_model", verbose=False)
    if with_keras:
        model.save(folder / "model.keras")
    return images[:3], model(images[:3]).numpy()


def check(source, images, expected):
    target = source.with_suffix(".onnx")
    converted = subprocess.run(["node", UNSPOOL, "convert", source, "-o", target], capture_output=True, text=True)
    if converted.returncode != 0:
        return False, converted.stderr.strip()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(target, options)
    [actual] = session.run(None, {session.get_inputs()[0].name: images})
    target.unlink()
    spread = np.ptp(expected, axis=0).max()
    error = np.abs(actual - expected).max() / spread
    return actual.shape == expected.shape and error < TOLERANCE, f"error {error:.1e} of a spread of {spread:.2g}"


def isolated(function, *arguments):
    """In a process of its own, because TensorFlow keeps the memory of every model that it has built."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(ARCHITECTURES), metavar="NAME")
    parser.add_argument("--keras", action="store_true", help="check the .keras file too")
    arguments = parser.parse_args()
    verdicts = []
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as scratch:
            data = isolated(export, name, Path(scratch), arguments.keras)
            for source in ["saved_model", "model.keras"][: 1 + arguments.keras]:
                passed, detail = isolated(check, Path(scratch) / source, *data)
                verdicts.append(passed)
                print(f"{'ok' if passed else 'FAILED':7}{name:19}{source:13}{detail}", flush=True)
    print(f"{sum(verdicts)} of {len(verdicts)} match")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
