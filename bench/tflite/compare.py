"""Compares our TFLite files with onnx2tf's: compare.py FOLDER ONNX2TF [NAME...].

FOLDER has what networks.py wrote. ONNX2TF is that command, in an environment of its own. Run this from the project's
root after its build, with ai-edge-litert and onnxruntime. onnx2tf's results are kept in FOLDER, and used again.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

ROUNDS = 15
SECONDS_PER_ROUND = 0.02


def timed(command, folder=None):
    """The processor time that a command takes, which other work on the machine hardly changes."""
    before = os.times()
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def theirs(source, onnx2tf):
    folder = source.with_suffix(".onnx2tf")
    record = folder / "seconds.json"
    if not record.exists():
        folder.mkdir(exist_ok=True)
        # It rewrites the file that it is given.
        copy = folder / source.name
        copy.write_bytes(source.read_bytes())
        # It tries an image model on these pictures, and would otherwise download some.
        pictures = np.random.default_rng(0).random((20, 128, 128, 3), np.float32)
        np.save(folder / "calibration_image_sample_data_20x128x128x3_float32.npy", pictures)
        record.write_text(json.dumps(timed([onnx2tf, "-i", copy.name, "-o", "."], folder)))
    return folder / f"{source.stem}_float32.tflite", json.loads(record.read_text())


def ours(source, channels_last):
    target = source.with_suffix(".tflite")
    layout = ["--inputs-as-nhwc", "x"] if channels_last else []
    return target, timed(["node", "dist/bin/unspool.js", "convert", source, "-o", target, *layout])


def operators(file):
    model = schema.Model.GetRootAs(file.read_bytes())
    return sum(model.Subgraphs(i).OperatorsLength() for i in range(model.SubgraphsLength()))


class Runner:
    def __init__(self, file, x):
        self.interpreter = Interpreter(str(file), num_threads=1)
        self.interpreter.allocate_tensors()
        self.port = self.interpreter.get_input_details()[0]
        self.channels_last = tuple(self.port["shape"]) != x.shape
        self.x = np.ascontiguousarray(np.moveaxis(x, 1, -1)) if self.channels_last else x

    def __call__(self):
        self.interpreter.set_tensor(self.port["index"], self.x)
        self.interpreter.invoke()

    def error(self, expected):
        """On a second call, which shows any state that the first has left."""
        self()
        self()
        y = self.interpreter.get_tensor(self.interpreter.get_output_details()[0]["index"])
        y = y if y.shape == expected.shape else np.moveaxis(y, -1, 1)
        return np.linalg.norm(y - expected) / np.linalg.norm(expected)

    def milliseconds(self):
        start = time.perf_counter()
        calls = 0
        while calls == 0 or time.perf_counter() - start < SECONDS_PER_ROUND:
            self()
            calls += 1
        return 1000 * (time.perf_counter() - start) / calls


def compare(source, onnx2tf):
    session = onnxruntime.InferenceSession(source)
    x = np.random.default_rng(0).standard_normal(session.get_inputs()[0].shape, np.float32)
    (expected,) = session.run(None, {"x": x})
    peer, peer_seconds = theirs(source, onnx2tf)
    peer_runner = Runner(peer, x)
    own, own_seconds = ours(source, peer_runner.channels_last)
    runners = [Runner(own, x), peer_runner]
    errors = [runner.error(expected) for runner in runners]
    times = np.min([[runner.milliseconds() for runner in runners] for _ in range(ROUNDS)], axis=0)
    cells = [
        f"{operators(own)} / {operators(peer)}",
        f"{times[0]:.2f} / {times[1]:.2f}",
        f"{own_seconds:.2f} / {peer_seconds:.1f}",
        f"{errors[0]:.0e} / {errors[1]:.0e}",
    ]
    print(f"| {source.stem} | {' | '.join(cells)} |", flush=True)


def main(folder, onnx2tf, *names):
    print("| unspool / onnx2tf | Operators | LiteRT, ms | Converting, s | Error |")
    print("| --- | --- | --- | --- | --- |")
    for source in sorted(Path(folder).glob("*.onnx")):
        if not names or source.stem in names:
            compare(source, onnx2tf)


main(*sys.argv[1:])
