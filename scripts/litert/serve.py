"""Runs TFLite files for client.mjs, in LiteRT or TensorFlow Lite Micro. Requests and answers are lines of JSON."""

import base64
import json
import os
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RESOLVERS = {"xnnpack": OpResolverType.AUTO, "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES}


def in_litert(content, request):
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=RESOLVERS[request["runtime"]])
    runner = interpreter.get_signature_runner()

    def run(feeds):
        try:
            return runner(**feeds)
        except ValueError as error:
            if "Invalid tensor size" not in str(error):
                raise
        # The model has run, but the Python package cannot hand out every tensor of no elements.
        return {
            name: np.zeros(y["shape"], y["dtype"]) if 0 in y["shape"] else interpreter.get_tensor(y["index"])
            for name, y in runner.get_output_details().items()
        }

    return run


def in_micro(content, request):
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(content, arena_size=request["arenaBytes"])

    def run(feeds):
        for i, name in enumerate(request["inputs"]):
            interpreter.set_input(feeds[name], i)
        interpreter.invoke()
        return {name: np.array(interpreter.get_output(i)) for i, name in enumerate(request["outputs"])}

    return run


def decoded(tensor):
    return np.frombuffer(base64.b64decode(tensor["data"]), tensor["type"]).reshape(tensor["dims"]).copy()


def encoded(array):
    return {"type": array.dtype.name, "dims": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def serve(requests, answer):
    run = None
    for line in requests:
        request = json.loads(line)
        try:
            if "file" in request:
                opener = in_micro if request["runtime"] == "micro" else in_litert
                run = opener(base64.b64decode(request["file"]), request)
                answer({})
            else:
                results = run({name: decoded(tensor) for name, tensor in request["feeds"].items()})
                answer({"results": {name: encoded(array) for name, array in results.items()}})
        except Exception as error:  # the runtimes raise many unrelated types
            answer({"error": " ".join(str(error).split())})


def main():
    with open(sys.argv[1]) as requests, open(sys.argv[2], "w") as answers:

        def answer(record):
            print(json.dumps(record), file=answers, flush=True)

        # A kernel may abort, so a child does the work, and another takes its place.
        while True:
            child = os.fork()
            if child == 0:
                serve(requests, answer)
                os._exit(0)
            _, status = os.waitpid(child, 0)
            if status == 0:
                return
            answer({"error": f"the runtime ended with status {status}"})


main()
