"""MediaPipe's custom operators, which only its own interpreter runs. It is fed one matrix, and gives one row."""

import numpy as np
from model import Graph, case, fresh_folder, normal, options, write_case

GRAPH = """
input_stream: "matrix" output_stream: "floats"
node { calculator: "TfLiteCustomOpResolverCalculator" output_side_packet: "OP_RESOLVER:resolver" }
node { calculator: "TensorConverterCalculator" input_stream: "MATRIX:matrix" output_stream: "TENSORS:in" }
node {
  calculator: "InferenceCalculator" input_stream: "TENSORS:in" output_stream: "TENSORS:out"
  input_side_packet: "OP_RESOLVER:resolver"
  options { [mediapipe.InferenceCalculatorOptions.ext] { model_path: "PATH" delegate { tflite {} } } }
}
node { calculator: "TensorsToFloatsCalculator" input_stream: "TENSORS:out" output_stream: "FLOATS:floats" }
"""
SAME, VALID = 1, 2


def run(path, x):
    # No other case needs it.
    import mediapipe as mp

    results = []
    graph = mp.CalculatorGraph(graph_config=GRAPH.replace("PATH", str(path)))
    graph.observe_output_stream("floats", lambda _, packet: results.append(mp.packet_getter.get_float_list(packet)))
    graph.start_run()
    graph.add_packet_to_input_stream("matrix", mp.packet_creator.create_matrix(x.reshape(1, -1)).at(0))
    graph.close()
    return np.float32(results[0]), f"mediapipe {mp.__version__}"


def struct(*fields):
    return np.int32(fields).tobytes()


@case
def mediapipe(name):
    g = Graph()
    x = g.input("x", [1, 1, 60, 1])
    image, points = g.op("RESHAPE", [x, [1, 6, 5, 2]]), g.op("MUL", [g.op("RESHAPE", [x, [1, 20, 3]]), 2.0])
    points, wide = g.op("ADD", [points, 2.0]), g.op("RESHAPE", [x, [1, 6, 10, 1]])
    results = [
        g.op("Convolution2DTransposeBias", [wide, normal(1, 3, 4, 1), normal(1)], struct(SAME, 2, 3)),
        g.op("Convolution2DTransposeBias", [image, normal(1, 2, 3, 2), normal(1)], struct(VALID, 1, 2)),
        *g.op("MaxPoolingWithArgmax2D", [image], struct(SAME, 2, 1, 3, 4, 1, 0, 0, 0, 0), ["float32"] * 2),
    ]
    window = struct(SAME, 2, 3, 2, 3, 0, 0, 0, 0, 0)
    results.append(g.op("MaxUnpooling2D", g.op("MaxPoolingWithArgmax2D", [image], window, ["float32"] * 2), window))
    results.append(g.op("Resampler", [image, g.op("RESHAPE", [points, [1, 6, 5, 2]])], b""))
    size = {"output_height": 4, "output_width": 3}
    crop = {"left_rotation_idx": 1, "right_rotation_idx": 7, "target_rotation_radians": 0.3, "scale_x": 1.2}
    subset = {"subset_idxs": [0, 3, 4, 9, 11], "scale_y": 0.8}
    matrix = g.op("Landmarks2TransformMatrix", [points], size | crop | subset)
    results += [matrix, g.op("TransformTensorBilinear", [image, matrix], size, shape=[1, 4, 3, 2])]
    results.append(g.op("TransformLandmarks", [points, matrix], b"", shape=[1, 20, 3]))
    g.show("CONCATENATION", [g.op("RESHAPE", [each, [-1]]) for each in results], options("Concatenation"))

    folder = fresh_folder("tflite", name)
    (folder / "model.tflite").write_bytes(g.bytes())
    feed, output = normal(1, 1, 60, 1), g.table.tensors[-1].name
    result, oracle = run(folder / "model.tflite", feed)
    write_case(folder, "model.tflite", [({"x": feed}, {output: result})], oracle)
