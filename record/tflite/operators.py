"""The builtins that hold no state, many to a model."""

import numpy as np
from model import (
    REFERENCE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Graph,
    case,
    integers,
    normal,
    options,
    record,
    rng,
    schema,
)

INT32, INT64 = schema.TensorType.INT32, schema.TensorType.INT64


@case
def elementwise(name):
    g = Graph()
    x, y = g.input("x", [None, 5]), g.input("y", [5])
    i, j = g.input("i", [None, 5], "int32"), g.constant([3, -2, 1, 4, -5])
    for op in "CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1".split():
        g.show(op, [x])
    for op in "ROUND SIGN SIN SQUARE TANH ZEROS_LIKE".split():
        g.show(op, [x])
    size = g.show("ADD", [g.op("ABS", [x]), 0.25])
    for op in "LOG SQRT RSQRT".split():
        g.show(op, [size])
    for op in "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE".split():
        g.show(op, [x, y])
        g.show(op, [i, j])
    for op, activation in zip(["Add", "Sub", "Mul", "Div"], [RELU, RELU6, RELU_N1_TO_1, RELU6], strict=True):
        g.show(op.upper(), [x, y], options(op, activation))
        g.show(op.upper(), [i, j], options(op, activation))
    g.show("DIV", [i, j])
    g.show("POW", [size, y])
    g.show("ATAN2", [x, g.op("SUB", [y, size])])
    g.show("ADD_N", [x, size, x])
    g.show("PRELU", [x, y])
    g.show("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.3))
    g.show("GELU", [x], options("Gelu"))
    g.show("GELU", [x], options("Gelu", approximate=True))
    g.show("SOFTMAX", [x], options("Softmax", beta=0.7))
    g.show("L2_NORMALIZATION", [x], options("L2Norm"))
    g.show("L2_NORMALIZATION", [g.op("MUL", [x, 1e-8])], options("L2Norm"))
    g.show("FAKE_QUANT", [x], options("FakeQuant", min=-2.1, max=3.3, numBits=5))
    g.show("BUCKETIZE", [x], options("Bucketize", boundaries=[-1, 0.5, 2.5]), "int32")
    g.show("BUCKETIZE", [i], options("Bucketize", boundaries=[-1, 0.5, 2]), "int32")
    tests = [g.show(op, [i, j], to="bool") for op in "LESS EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS_EQUAL".split()]
    positive = g.op("GREATER", [x, 0.0], to="bool")
    g.show("LOGICAL_AND", [tests[0], positive])
    g.show("LOGICAL_OR", [tests[0], positive])
    g.show("LOGICAL_NOT", [positive])
    g.show("SELECT", [positive, x, size], to="float32")
    g.show("SELECT_V2", [positive, y, size], to="float32")
    g.show("BITWISE_XOR", [i, j])
    g.show("RIGHT_SHIFT", [i, [0, 1, 2, 3, 1]])
    for dtype in ["int32", "int64", "bool"]:
        g.show("CAST", [x], to=dtype)
    g.show("CAST", [i], to="float32")
    halves = np.float32([[-1.5, -0.5, 0.5, 2.5, 7.5]])
    feeds = [{"x": x, "y": normal(5), "i": integers(-6, 7, len(x), 5)} for x in [halves, normal(3, 5, scale=3)]]
    record(name, g, feeds)


@case
def shapes(name):
    g = Graph()
    x = g.input("x", [None, 4, 3])
    shape = g.show("SHAPE", [x], options("Shape", outType=INT32), "int32")
    g.show("SHAPE", [x], options("Shape", outType=INT64), "int64")
    rank = g.show("RANK", [x], to="int32")
    g.show("RESHAPE", [x, [-1, 6]])
    g.show("RESHAPE", [x], options("Reshape", newShape=[2, -1]))
    g.show("RESHAPE", [g.op("SLICE", [x, [0, 1, 1], [1, 1, 1]])], options("Reshape", newShape=[0]))
    g.show("SQUEEZE", [g.show("EXPAND_DIMS", [x, -2])], options("Squeeze", squeezeDims=[2]))
    g.show("TRANSPOSE", [x, [2, 0, 1]])
    g.show("TILE", [x, [1, 1, 2]])
    g.show("FILL", [shape, 1.5], to="float32")
    g.show("RANGE", [rank, 11, 3])
    g.show("BROADCAST_TO", [[1.0, 2.0, 3.0], g.show("BROADCAST_ARGS", [shape, [2, 1, 1, 3]])])
    g.show("CONCATENATION", [x, g.op("NEG", [x])], options("Concatenation", axis=-2))
    g.show("PACK", [x, g.op("NEG", [x])], options("Pack", valuesCount=2, axis=2))
    g.show("UNPACK", [x], options("Unpack", num=3, axis=-1), ["float32"] * 3)
    g.show("SPLIT", [1, x], options("Split", numSplits=2), ["float32"] * 2)
    g.show("SPLIT_V", [x, [1, -1], 1], options("SplitV", numSplits=2), ["float32"] * 2)
    g.show("SLICE", [x, [0, 1, 0], [-1, 2, -1]])
    g.show("STRIDED_SLICE", [x, [0, 3, 1], [0, 0, 2], [1, -2, 1]], options("StridedSlice", endMask=3, shrinkAxisMask=4))
    g.show(
        "STRIDED_SLICE", [x, [0, 0, 1], [0, 0, 3], [1, 1, 1]], options("StridedSlice", ellipsisMask=1, newAxisMask=2)
    )
    g.show("STRIDED_SLICE", [x, [0, 1, 1], [1, 2, 2], [1, 1, 1]], options("StridedSlice", offset=True))
    g.show("REVERSE_V2", [x, [1]])
    pads = [[0, 0], [2, 1], [0, 2]]
    g.show("PAD", [x, pads])
    g.show("PADV2", [x, pads, 2.5])
    g.show("PADV2", [x, pads, [2.5]])
    for mode in range(2):
        g.show("MIRROR_PAD", [x, pads], options("MirrorPad", mode=mode))
    record(name, g, [{"x": normal(rows, 4, 3)} for rows in (1, 3)])


@case
def indexing(name):
    g = Graph()
    x, ids, corner = g.input("x", [4, None, 3]), g.input("ids", [4], "int32"), g.input("corner", [3], "int32")
    for op in "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN".split():
        g.show(op, [x, [1, -1]], options("Reducer", keepDims=True))
        g.show(op, [x, 0], options("Reducer"))
    positive = g.op("GREATER", [x, 0.0], to="bool")
    g.show("REDUCE_ANY", [positive, [2]], options("Reducer"))
    g.show("REDUCE_ALL", [positive, [2]], options("Reducer", keepDims=True))
    g.show("WHERE", [positive], to="int64")
    g.show("ARG_MAX", [x, 1], options("ArgMax", outputType=INT32), "int32")
    g.show("ARG_MIN", [x, [-1]], options("ArgMin", outputType=INT64), "int64")
    g.show("CUMSUM", [x, 1], options("Cumsum", exclusive=True))
    g.show("CUMSUM", [x, -1], options("Cumsum", reverse=True))
    g.show("TOPK_V2", [x, 2], to=["float32", "int32"])
    g.show("UNIQUE", [ids], options("Unique", idxOutType=INT32), ["int32", "int32"])
    g.show("ONE_HOT", [ids, 3, 2.0, -1.0], options("OneHot", axis=0), "float32")
    g.show("GATHER", [x, ids], options("Gather", axis=-1))
    column = g.op("RESHAPE", [ids, [4, 1]])
    g.show("GATHER", [x, column], options("Gather", axis=2, batchDims=1))
    g.show("GATHER_ND", [x, column])
    g.show("EMBEDDING_LOOKUP", [ids, normal(3, 5)], to="float32")
    g.show("SCATTER_ND", [column, g.op("SUM", [x, 1], options("Reducer")), [5, 3]], to="float32")
    g.show("SPARSE_TO_DENSE", [[[0, 1], [1, 0], [1, 2], [2, 2]], [3, 4], ids, -1], options("SparseToDense"))
    g.show("SEGMENT_SUM", [x, [0, 0, 1, 2]])
    for kind in "SUM PROD MAX MIN".split():
        g.show(f"UNSORTED_SEGMENT_{kind}", [x, ids, 4])
    g.show("REVERSE_SEQUENCE", [x, g.op("ADD", [ids, 1])], options("ReverseSequence", seqDim=2, batchDim=0))
    g.show("MATRIX_SET_DIAG", [g.show("MATRIX_DIAG", [x]), g.op("NEG", [x])])
    g.show("DYNAMIC_UPDATE_SLICE", [x, normal(2, 1, 3), corner])
    feeds = [(2, [2, 0, 2, 1], [1, 1, 0]), (5, [1, 1, 0, 1], [7, -1, 2])]
    record(name, g, [{"x": normal(4, n, 3), "ids": np.int32(i), "corner": np.int32(at)} for n, i, at in feeds])


@case
def images(name):
    g = Graph()
    x = g.input("x", [None, None, None, 4])
    window = {"strideH": 2, "strideW": 1}
    dilated = {"strideH": 1, "strideW": 1, "dilationHFactor": 2, "dilationWFactor": 1}
    g.show("CONV_2D", [x, normal(3, 3, 2, 4), normal(3)], options("Conv2D", RELU6, padding=SAME, **window))
    g.show("CONV_2D", [x, normal(2, 2, 3, 2), normal(2)], options("Conv2D", padding=VALID, **dilated))
    depthwise = options("DepthwiseConv2D", RELU, padding=SAME, depthMultiplier=2, **window)
    g.show("DEPTHWISE_CONV_2D", [x, normal(1, 2, 3, 8), normal(8)], depthwise)
    g.show("DEPTHWISE_CONV_2D", [x, normal(1, 2, 3, 4), normal(4)], options("DepthwiseConv2D", padding=SAME, **dilated))
    for op in ["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"]:
        g.show(op, [x], options("Pool2D", padding=SAME, filterHeight=3, filterWidth=2, **window))
        g.show(op, [x], options("Pool2D", RELU_N1_TO_1, padding=VALID, filterHeight=2, filterWidth=3, **window))
    normalization = options("LocalResponseNormalization", radius=1, bias=1.5, alpha=0.3, beta=0.6)
    g.show("LOCAL_RESPONSE_NORMALIZATION", [x], normalization)
    thin = g.op("SLICE", [x, [0, 0, 0, 0], [1, -1, -1, 1]])
    for op, kind in [("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")]:
        for flags in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]:
            g.show(op, [thin, [7, 3]], options(kind, **flags))
    blocks = g.show("DEPTH_TO_SPACE", [x], options("DepthToSpace", blockSize=2))
    g.show("SPACE_TO_DEPTH", [blocks], options("SpaceToDepth", blockSize=2))
    batches = g.show("SPACE_TO_BATCH_ND", [blocks, [2, 1], [[1, 1], [0, 1]]])
    g.show("BATCH_TO_SPACE_ND", [batches, [2, 1], [[0, 1], [1, 0]]])
    record(name, g, [{"x": normal(1, 5, 4, 4)}, {"x": normal(2, 4, 5, 4)}])


@case
def products(name):
    g = Graph()
    x, volume = g.input("x", [2, 3, 4, 2]), g.input("volume", [1, 3, 4, 2, 2])
    steps = {"strideH": 2, "strideW": 3}
    for padding, size in [(SAME, [6, 12]), (SAME, [5, 10]), (VALID, [7, 11]), (VALID, [8, 13])]:
        settings = options("TransposeConv", RELU if size[0] == 6 else 0, padding=padding, **steps)
        g.show("TRANSPOSE_CONV", [[2, *size, 1], normal(1, 3, 2, 2), x, normal(1)], settings, "float32")
    g.show("TRANSPOSE_CONV", [[2, 6, 12, 3], normal(3, 4, 3, 2), x], options("TransposeConv", **steps), "float32")
    steps = {"strideD": 2, "strideH": 1, "strideW": 1, "dilationHFactor": 2}
    y = g.show("CONV_3D", [volume, normal(2, 2, 1, 2, 3), normal(3)], options("Conv3D", RELU, padding=SAME, **steps))
    operands = [[1, 3, 4, 2, 2], normal(3, 2, 2, 2, 3), y, normal(2)]
    g.show("CONV_3D_TRANSPOSE", operands, options("Conv3D", padding=SAME, **steps), "float32")
    g.show("FULLY_CONNECTED", [x, normal(3, 8), normal(3)], options("FullyConnected", RELU))
    g.show("FULLY_CONNECTED", [x, normal(3, 2), None], options("FullyConnected", keepNumDims=True))
    g.show("BATCH_MATMUL", [x, normal(3, 5, 2)], options("BatchMatMul", adjY=True))
    g.show("BATCH_MATMUL", [x, x], options("BatchMatMul", adjX=True))
    # With the optimised kernels, two elements of the second result are zero, against the reference kernels.
    record(name, g.with_shapes(), [{"x": normal(2, 3, 4, 2), "volume": normal(1, 3, 4, 2, 2)}], kernels=REFERENCE)


@case
def spectra(name):
    g = Graph()
    x, audio = g.input("x", [None, 3, 10]), g.input("audio", [64, 1])
    spectrum = g.op("RFFT2D", [x, [4, 8]], to="complex64")
    for op in ["REAL", "IMAG", "COMPLEX_ABS"]:
        g.show(op, [spectrum], to="float32")
    power = g.show("AudioSpectrogram", [audio], {"window_size": 32, "stride": 16, "magnitude_squared": True})
    limits = {"upper_frequency_limit": 4000, "lower_frequency_limit": 20}
    g.show("Mfcc", [power, 8000], {**limits, "filterbank_channel_count": 5, "dct_coefficient_count": 3})
    record(name, g, [{"x": normal(rows, 3, 10), "audio": normal(64, 1)} for rows in (1, 2)])


@case
def random(name):
    """Only what holds of every draw is an output."""
    g = Graph()
    logits, everything = g.input("logits", [2, 3]), [[0, 1]]
    for op, mean, square in [("RANDOM_UNIFORM", 0.5, 1 / 3), ("RANDOM_STANDARD_NORMAL", 0.0, 1.0)]:
        draw = g.op(op, [[100, 80]], options("Random"), "float32")
        g.show("SHAPE", [draw], options("Shape", outType=INT32), "int32")
        for moment, expected in [(draw, mean), (g.op("SQUARE", [draw]), square)]:
            error = g.op("SUB", [g.op("MEAN", [moment, *everything], options("Reducer")), expected])
            g.show("LESS", [g.op("ABS", [error]), 0.15], to="bool")
    g.show("MULTINOMIAL", [logits, 4], options("Random"), "int64")
    record(name, g, [{"logits": np.float32([[0, 60, 0], [-30, -30, 30]])}])


@case
def suppression(name):
    g = Graph()
    boxes, scores = g.input("boxes", [None, 4]), g.input("scores", [None])
    g.show("NON_MAX_SUPPRESSION_V4", [boxes, scores, 6, 0.3, 0.2], to=["int32", "int32"])
    g.show("NON_MAX_SUPPRESSION_V5", [boxes, scores, 6, 0.3, 0.2, 0.0], to=["int32", "float32", "int32"])
    g.show("NON_MAX_SUPPRESSION_V5", [boxes, scores, 9, 0.45, 0.2, 0.5], to=["int32", "float32", "int32"])
    corners = [rng.random((count, 2), np.float32) for count in (5, 20)]
    record(name, g, [{"boxes": np.hstack([at, at + 0.6]), "scores": rng.random(len(at), np.float32)} for at in corners])


@case
def detection(name):
    g = Graph()
    encodings, scores = g.input("encodings", [1, 12, 6]), g.input("scores", [1, 12, 4])
    anchors = np.hstack([rng.random((12, 2)), 0.5 + rng.random((12, 2)) / 4]).astype(np.float32)
    common = {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.25, "max_classes_per_detection": 1}
    common |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    regular = {"use_regular_nms": True, "detections_per_class": 2}
    for settings in [
        {"max_detections": 2, "num_classes": 3},
        {"max_detections": 2, "num_classes": 4, "max_classes_per_detection": 2},
        {"max_detections": 4, "num_classes": 3, **regular},
        {"max_detections": 9, "num_classes": 4, **regular},
    ]:
        g.show("TFLite_Detection_PostProcess", [encodings, scores, anchors], common | settings, ["float32"] * 4)
    # In the second set, two scores pass, one of them only just. The fast kernel leaves unused rows unwritten.
    few = rng.random((1, 12, 4), np.float32) * 0.4
    few[0, np.argmin(anchors[:, 0]), 1], few[0, np.argmax(anchors[:, 0]), 3] = 0.5, 0.6
    record(name, g, [{"encodings": normal(1, 12, 6), "scores": each} for each in (rng.random((1, 12, 4), "f"), few)])


@case
def edges(name):
    """An overlap that equals its threshold, NaN, infinities, and quotients that are whole only in float32."""
    g = Graph()
    x, overlap = g.input("x", [6]), g.input("overlap", [])
    boxes, scores = np.float32([[0, 0, 2, 2], [0, 0, 2, 1], [0, 0, 2, 2], [5, 5, 6, 6]]), [0.9, 0.8, 0.7, 0.6]
    g.show("SIGN", [x])
    g.show("FLOOR_DIV", [x, 0.1])
    g.show("ATAN2", [x, np.full(6, -np.inf, np.float32)])
    g.show("NON_MAX_SUPPRESSION_V4", [boxes, scores, 4, overlap, 0.0], to=["int32", "int32"])
    g.show("NON_MAX_SUPPRESSION_V5", [boxes, scores, 3, 0.5, 0.0, 0.0], to=["int32", "float32", "int32"])
    numbers = np.float32([np.nan, np.inf, -np.inf, 0.5, 90, -2.5])
    record(name, g, [{"x": numbers, "overlap": np.float32(threshold)} for threshold in (0, 0.5, 1)])
