"""Times OpenVINO or LiteRT for hosts.mjs. It answers each line of milliseconds with the microseconds that a call takes.

usage: peer.py OpenVINO|LiteRT MODEL FEEDS.npz THREADS
"""

import sys
from time import perf_counter

import numpy as np


def open_openvino(path, feeds, threads):
    # OpenVINO would otherwise report its use to its makers.
    sys.modules["openvino_telemetry"] = None
    import openvino

    # Left to itself it rounds to bfloat16, where the processor has that.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = openvino.compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(feeds, share_inputs=True, share_outputs=True)


def open_litert(path, feeds, threads):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=threads)
    interpreter.allocate_tensors()
    indices = [port["index"] for port in interpreter.get_input_details()]

    def call():
        for index, feed in zip(indices, feeds, strict=True):
            interpreter.set_tensor(index, feed)
        interpreter.invoke()

    return call


def microseconds(call, seconds):
    start = perf_counter()
    calls = 0
    while perf_counter() - start < seconds:
        call()
        calls += 1
    return 1e6 * (perf_counter() - start) / calls


def main(runtime, path, feeds, threads):
    call = {"OpenVINO": open_openvino, "LiteRT": open_litert}[runtime](
        path, list(np.load(feeds).values()), int(threads)
    )
    for line in sys.stdin:
        print(microseconds(call, float(line) / 1000), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
