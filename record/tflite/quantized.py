"""Each way of storing weights and activations. A tolerance on integers is in steps of the quantisation."""

import numpy as np
import tensorflow as tf
from model import (
    REFERENCE,
    RELU,
    RELU6,
    SAME,
    TANH,
    Graph,
    case,
    filled,
    fresh_folder,
    integers,
    interpret,
    interpreter_for,
    normal,
    options,
    record,
    rng,
    scaled,
    schema,
    write_case,
)
from recurrent import BATCH, STEPS, WIDTH, lstm_operands, sequence_lstm
from tensorflow.lite.python.optimize import calibrator

QDQ = {"has": ["QuantizeLinear", "DequantizeLinear"]}
IMAGE = (1, 6, 5, 8)


def network(**settings):
    """Its kernels are large enough for the converter to quantise, and their channels differ in scale."""
    shapes = [(3, 3, 8, 16), (3, 3, 16, 1), (2, 2, 16, 16), (64, 16)]
    kernels = [normal(*shape, scale=np.prod(shape[:-1]) ** -0.5) * rng.uniform(0.5, 1.5, shape[-1]) for shape in shapes]
    kernels[1] *= 4
    kernels, biases = [kernel.astype(np.float32) for kernel in kernels], normal(4, 16, scale=0.3)

    @tf.function(input_signature=[tf.TensorSpec(IMAGE)])
    def run(x):
        y = tf.nn.relu6(tf.nn.conv2d(x, kernels[0], 1, "SAME") + biases[0])
        y += tf.nn.depthwise_conv2d(y, kernels[1], [1, 1, 1, 1], "SAME") + biases[1]
        y = tf.nn.max_pool2d(tf.pad(y, [[0, 0], [0, 0], [1, 0], [0, 0]]), 3, 3, "VALID")
        y = tf.nn.relu(tf.nn.conv2d_transpose(y, kernels[2], [1, 2, 2, 16], 1, "SAME") + biases[2])
        return tf.reshape(y, [1, 64]) @ kernels[3] + biases[3]

    converter = tf.lite.TFLiteConverter.from_concrete_functions([run.get_concrete_function()])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    for key, value in settings.items():
        setattr(converter.target_spec if key.startswith("supported") else converter, key, value)
    return converter.convert()


def integer_network(dtype, ops=tf.lite.OpsSet.TFLITE_BUILTINS_INT8, **settings):
    samples = [[normal(*IMAGE)] for _ in range(20)]
    types = {"inference_input_type": dtype, "inference_output_type": dtype}
    return network(representative_dataset=lambda: samples, supported_ops=[ops], **types, **settings)


def feeds_for(content):
    [details] = interpreter_for(content).get_input_details()
    (scale, zero), dtype = details["quantization"], details["dtype"]
    samples = [normal(*details["shape"]) for _ in range(2)]
    if scale:
        samples = [np.clip(np.round(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max) for x in samples]
    return [{details["name"]: x.astype(dtype)} for x in samples]


def record_converted(name, content, **details):
    record(name, content, feeds_for(content), **details)


@case
def float16(name):
    record_converted(name, network(supported_types=[tf.float16]), expect={"lacks": ["Cast"]})


@case
def dynamic_range(name):
    """The interpreter rounds each layer's input to 8 bits, which the tolerance is for."""
    record_converted(name, network(), rtol=0, atol=0.015, expect={"has": ["DequantizeLinear"]})


@case
def int8_per_channel(name):
    record_converted(name, integer_network(tf.int8), rtol=0, atol=1, expect=QDQ)


@case
def int8_per_tensor(name):
    record_converted(
        name, integer_network(tf.uint8, _experimental_disable_per_channel=True), rtol=0, atol=1, expect=QDQ
    )


@case
def int16(name):
    ops = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
    record_converted(name, integer_network(tf.int16, ops), rtol=0, atol=2)


@case
def uint8(name):
    """The first scheme: weights have a zero point too. Each operator reads the input, so errors do not add up."""
    g = Graph()
    x = g.input("x", [1, 4, 3, 2], "uint8", scaled(0.05, 120))

    def weights(*shape):
        return g.constant(integers(0, 256, *shape, dtype=np.uint8), scaled(0.01, 131))

    def bias(count):
        return g.constant(integers(-2000, 2000, count), scaled(0.0005))

    wide, unit = {"quantization": scaled(0.11, 100)}, {"quantization": scaled(1 / 256)}
    window = {"padding": SAME, "strideH": 1, "strideW": 2}
    g.show("CONV_2D", [x, weights(3, 2, 2, 2), bias(3)], options("Conv2D", RELU6, **window), **wide)
    g.show("DEPTHWISE_CONV_2D", [x, weights(1, 2, 2, 2), bias(2)], options("DepthwiseConv2D", **window), **wide)
    g.show("FULLY_CONNECTED", [x, weights(4, 6), bias(4)], options("FullyConnected", RELU), quantization=scaled(0.03))
    g.show("AVERAGE_POOL_2D", [x], options("Pool2D", filterHeight=2, filterWidth=2, **window))
    g.show("ADD", [x, weights(3, 2)], options("Add"), **wide)
    g.show("MUL", [x, weights(3, 2)], options("Mul"), **wide)
    g.show("CONCATENATION", [x, weights(1, 4, 3, 1)], options("Concatenation", axis=3), **wide)
    g.show("PAD", [x, [[0, 0], [1, 0], [0, 1], [0, 0]]])
    g.show("MEAN", [x, [1, 2]], options("Reducer"), **wide)
    g.show("LOGISTIC", [x], **unit)
    g.show("SOFTMAX", [x], options("Softmax", beta=1), **unit)
    g.show("QUANTIZE", [x], to="int8", quantization=scaled(0.07, -3))
    g.show("DEQUANTIZE", [g.op("TRANSPOSE", [x, [0, 3, 1, 2]])], to="float32")
    # These two see the integers themselves.
    g.show("RESHAPE", [x, [-1]], **wide)
    g.show("CAST", [x], to="float32")
    feeds = [{"x": integers(0, 256, 1, 4, 3, 2, dtype=np.uint8)} for _ in range(2)]
    # The interpreter's product rounds twice.
    record(name, g, feeds, rtol=0, atol=1e-6, tolerances={"MUL_14": {"atol": 1}}, expect=QDQ)


@case
def hybrid(name):
    """Integer weights under float results. Each row of the input is whole steps of its range, so nothing rounds."""
    g = Graph()
    x, ids = g.input("x", [2, 8]), g.input("ids", [3], "int32")
    signed, nibbles = integers(-127, 128, 4, 8, dtype=np.int8), integers(-7, 8, 4, 8, dtype=np.int8)
    packed = ((nibbles.flat[::2] & 15) | (nibbles.flat[1::2] << 4)).tobytes()
    per_row = scaled(rng.uniform(0.005, 0.02, 4))
    for weights in [g.constant(signed, scaled(0.01)), g.constant(signed.view(np.uint8), scaled(0.01))]:
        g.show("FULLY_CONNECTED", [x, weights, normal(4)], options("FullyConnected"))
        g.show("EMBEDDING_LOOKUP", [ids, weights], to="float32")
    g.show("EMBEDDING_LOOKUP", [ids, g.constant(signed, per_row)], to="float32")
    g.show("EMBEDDING_LOOKUP", [ids, g.tensor("", "int4", [4, 8], per_row, packed)], to="float32")
    g.show("DEQUANTIZE", [g.constant(signed, scaled(rng.uniform(0.1, 1, 8), integers(-9, 9, 8), 1))], to="float32")
    steps = np.hstack([integers(-127, 128, 2, 7), [[127], [-127]]])
    record(name, g, [{"x": (steps / 64).astype(np.float32), "ids": np.int32([3, 0, 3])}])


@case
def int8_lstm(name):
    """The integer kernel has its own sigmoid and tanh, and rounds the state at each step."""
    g = Graph()
    x = g.input("x", [BATCH, STEPS, WIDTH])
    g.show("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_operands(g, x), sequence_lstm(TANH, cellClip=10))
    samples = [[normal(BATCH, STEPS, WIDTH)] for _ in range(20)]
    quantizer = calibrator.Calibrator(calibrator.add_intermediate_tensors(g.with_shapes()))
    record_converted(name, quantizer.calibrate_and_quantize(lambda: samples, tf.int8, tf.int8, False), rtol=0, atol=1)


@case
def int8_svdf(name):
    g = Graph()
    x = g.input("x", [BATCH, WIDTH], "int8", scaled(0.02, 5))
    operands = [
        g.constant(integers(-127, 128, 6, WIDTH, dtype=np.int8), scaled(0.01)),
        g.constant(integers(-1000, 1000, 6, 3, dtype=np.int16), scaled(0.001)),
        g.constant(integers(-(10**6), 10**6, 3), scaled(1e-6)),
        g.variable(BATCH, 18, dtype="int16", quantization=scaled(0.001)),
    ]
    for _ in range(3):
        g.show("SVDF", [x, *operands], options("SVDF", RELU, rank=2), quantization=scaled(0.05, -10))
    record(name, g, [{"x": integers(-128, 128, BATCH, WIDTH, dtype=np.int8)} for _ in range(2)])


def sparse_constant(g, dense, block=None, index_type="Int32Vector"):
    """Rows are dense, and columns, or blocks of them, are compressed."""
    (rows, columns), (height, width) = dense.shape, block or (1, 1)
    blocks = dense.reshape(rows // height, height, columns // width, width).transpose(0, 2, 1, 3)
    kept = blocks.any((2, 3))
    vectors = {"arraySegments": np.cumsum([0, *kept.sum(1)]), "arrayIndices": np.nonzero(kept)[1]}
    compressed = filled("DimensionMetadata", format=schema.DimensionType.SPARSE_CSR)
    for field, values in vectors.items():
        setattr(compressed, field, filled(index_type, values=values.tolist()))
        setattr(compressed, f"{field}Type", getattr(schema.SparseIndexVector, index_type))
    blocked = [axis for axis, size in enumerate((height, width)) if size > 1]
    sizes = [rows // height, *((height, width)[axis] for axis in blocked)]
    first, *inner = (filled("DimensionMetadata", denseSize=size) for size in sizes)
    levels = [first, compressed, *inner]
    sparsity = filled(
        "SparsityParameters", traversalOrder=list(range(len(levels))), blockMap=blocked, dimMetadata=levels
    )
    return g.tensor("", dense.dtype.name, dense.shape, data=blocks[kept].tobytes(), sparsity=sparsity)


@case
def sparse(name):
    g = Graph()
    x = g.input("x", [2, 12])

    def pruned(height=1, width=1):
        return normal(4, 12) * np.kron(rng.random((4 // height, 12 // width)) < 0.5, np.ones((height, width), bool))

    for weights in [sparse_constant(g, pruned()), sparse_constant(g, pruned(1, 4), (1, 4), "Uint8Vector")]:
        g.show("FULLY_CONNECTED", [x, weights, normal(4)], options("FullyConnected"))
    g.show("NEG", [g.op("DENSIFY", [sparse_constant(g, pruned(2, 3), (2, 3), "Uint16Vector")])])
    g.show("DEQUANTIZE", [g.op("DENSIFY", [sparse_constant(g, pruned().astype(np.float16))])], to="float32")
    record(name, g, [{"x": normal(2, 12)}])


@case
def appended_weights(name):
    """As in a model of over 2 GB, the data follows the FlatBuffer."""
    g, start = Graph(), 1024
    g.show("FULLY_CONNECTED", [g.input("x", [2, 5]), normal(3, 5), normal(3)], options("FullyConnected"))
    appended = b""
    for buffer in g.model.buffers[1:]:
        data = buffer.data.tobytes()
        buffer.data, buffer.offset, buffer.size = None, start + len(appended), len(data)
        appended += data
    record(name, g.bytes().ljust(start, b"\0") + appended, [{"x": normal(2, 5)}])


@case
def rounding(name):
    """Kernels that round twice, or round halves their own way, on every value. The results must be the same."""
    g = Graph()
    x, bytes_ = (
        g.input("x", [1, 8, 8, 4], "int8", scaled(0.05, 3)),
        g.input("bytes", [1, 8, 8, 4], "uint8", scaled(0.05, 9)),
    )
    for alpha, scale in [(0.1, 0.0291), (0.2, 0.0313), (0.5, 0.05), (0.2, 0.1337), (-0.3, 0.07), (1.5, 0.2)]:
        g.show("LEAKY_RELU", [x], options("LeakyRelu", alpha=alpha), quantization=scaled(scale, -90))
    for op in "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 ABS QUANTIZE".split():
        g.show(op, [x], quantization=scaled(0.1337, -20))
    slopes = g.constant(np.int8([-90, 7, 31, 100]), scaled(0.0213))
    g.show("PRELU", [x, slopes], quantization=scaled(0.0313, -70))
    g.show("MUL", [x, g.constant(np.int8([-3, 1, 2, 5]), scaled(0.1))], options("Mul"), quantization=scaled(0.0313))
    g.show("MEAN", [x, [1]], options("Reducer"), quantization=scaled(0.0213, -5))
    for image in (x, bytes_):
        g.show("AVERAGE_POOL_2D", [image], options("Pool2D", filterHeight=2, filterWidth=2, strideH=1, strideW=1))
        g.show("RESIZE_BILINEAR", [image, [16, 8]], options("ResizeBilinear"))
    every = rng.permutation(256).reshape(1, 8, 8, 4)
    record(name, g, [{"x": every.astype(np.int8), "bytes": every.astype(np.uint8)}], kernels=REFERENCE)


@case
def leaky_network(name):
    """Two sets on one input: from the reference kernels, and from the default ones, which are XNNPACK's."""
    kernels = [normal(3, 3, 8, 8, scale=0.15) for _ in range(4)]

    @tf.function(input_signature=[tf.TensorSpec((1, 16, 16, 8))])
    def run(x):
        for kernel in kernels:
            x = tf.nn.leaky_relu(tf.nn.conv2d(x, kernel, 1, "SAME"), 0.1)
        return x

    converter = tf.lite.TFLiteConverter.from_concrete_functions([run.get_concrete_function()])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[normal(1, 16, 16, 8)] for _ in range(8)]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    content = converter.convert()
    feeds = feeds_for(content)[0]
    sets = [(feeds, interpret(content, feeds, None, each)) for each in (REFERENCE, "BUILTIN")]
    folder = fresh_folder("tflite-kernels", name)
    (folder / "model.tflite").write_bytes(content)
    write_case(folder, "model.tflite", sets, f"TFLite interpreter of tensorflow {tf.__version__}")
