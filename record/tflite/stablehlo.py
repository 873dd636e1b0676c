"""The operators of StableHLO that the interpreter has kernels for."""

import numpy as np
from model import Graph, case, normal, options, record


def body(g, name):
    """A subgraph that combines two elements, or with no name gives the second."""
    inner = Graph(g)
    pair = [inner.input(each, []) for each in "ab"]
    inner.output(inner.op(f"STABLEHLO_{name}", pair) if name else pair[1])
    return inner.index


@case
def stablehlo(name):
    g = Graph()
    x, ids = g.input("x", [3, 4, 2]), g.input("ids", [3, 2], "int32")
    for op in "ADD MULTIPLY MAXIMUM MINIMUM".split():
        g.show(f"STABLEHLO_{op}", [x, normal(3, 4, 2)])
    edges = {"edgePaddingLow": [0, -1, 1], "edgePaddingHigh": [1, 0, 0], "interiorPadding": [0, 2, 1]}
    g.show("STABLEHLO_PAD", [x, 0.5], options("StablehloPad", **edges))
    g.show("DILATE", [x, [2, 1, 1], 0.25], options("Dilate"))
    window = [np.int64(each) for each in ([2, 2, 1], [1, 2, 1], [2, 1, 1])]
    g.show("REDUCE_WINDOW", [x, 0.5, *window], options("ReduceWindow", reduceFunction=1))
    window = {"windowDimensions": [1, 3, 2], "windowStrides": [2, 2, 1], "windowDilations": [1, 1, 1]}
    window |= {"baseDilations": [1, 2, 1], "padding": [0, 0, 1, 2, 0, 0], "bodySubgraphIndex": body(g, "MAXIMUM")}
    g.show("STABLEHLO_REDUCE_WINDOW", [x, -0.5], options("StablehloReduceWindow", **window))
    for settings in [
        {
            "offsetDims": [0, 2],
            "collapsedSliceDims": [0],
            "startIndexMap": [1, 0],
            "indexVectorDim": 1,
            "sliceSizes": [1, 2, 2],
        },
        {
            "offsetDims": [2, 3],
            "collapsedSliceDims": [1],
            "startIndexMap": [1],
            "indexVectorDim": 2,
            "sliceSizes": [2, 1, 1],
        },
    ]:
        rank = settings["indexVectorDim"] + 2
        g.show("STABLEHLO_GATHER", [x, ids], options("StablehloGather", **settings), shape=[1] * rank)
    places = {
        "updateWindowDims": [1, 2],
        "insertedWindowDims": [0],
        "scatterDimsToOperandDims": [1, 0],
        "indexVectorDim": 1,
    }
    for op in ("ADD", None):
        settings = options("StablehloScatter", **places, updateComputationSubgraphIndex=body(g, op))
        g.show("STABLEHLO_SCATTER", [x, ids, normal(3, 2, 2)], settings)
    record(name, g, [{"x": normal(3, 4, 2), "ids": np.int32([[0, 2], [2, 0], [1, 9]])}])
