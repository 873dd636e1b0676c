"""PyTorch's exporters leave notes in an ONNX file that hold the paths of their sources."""

import onnx


def drop_notes(path):
    written = onnx.load(path)
    graph = written.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    onnx.save(written, path)
