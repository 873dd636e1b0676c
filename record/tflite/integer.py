"""Every integer kernel, at seeded scales, zero points and shapes. LiteRT's reference kernels give the results."""

import numpy as np
import tensorflow as tf
from ai_edge_litert import __version__
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from model import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Graph,
    case,
    fresh_folder,
    integers,
    normal,
    options,
    rng,
    scaled,
    write_case,
)
from recurrent import BATCH, CELLS, STEPS, WIDTH, lstm_operands, sequence_lstm
from tensorflow.lite.python.optimize import calibrator

FAMILY = "tflite-integers"
SEEDS = 2


def spread(*dtypes):
    """Registers a case for each type and seed. The function adds operators to a graph, or gives a whole file."""

    def register(build):
        for dtype in dtypes:
            for seed in range(SEEDS):

                def recording(name, dtype=dtype, seed=seed):
                    g = Scaled(dtype, is_round=seed % 2 == 1)
                    record_exactly(name, build(g) or g.bytes())

                recording.__name__ = f"{build.__name__}_{dtype}_{seed}"
                case(recording)
        return build

    return register


def run(content, feeds, kernels):
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], feeds[details["name"]])
    interpreter.invoke()
    return {details["name"]: interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()}


def sample(details):
    """Bytes take each of their values in turn."""
    shape, dtype = details["shape"], details["dtype"]
    if dtype == np.float32:
        return np.round(normal(*shape) * 32) / 32
    if dtype == np.int16:
        return (rng.standard_normal(shape) * 9000).clip(-32768, 32767).astype(dtype)
    return np.resize(rng.permutation(256), shape).astype(dtype)


def write(name, content, feeds, results):
    folder = fresh_folder(FAMILY, name)
    (folder / "model.tflite").write_bytes(content)
    write_case(folder, "model.tflite", [(feeds, results)], f"LiteRT {__version__}, BUILTIN_REF", rtol=0, atol=0)


def record_exactly(name, content):
    feeds = {each["name"]: sample(each) for each in Interpreter(model_content=content).get_input_details()}
    write(name, content, feeds, run(content, feeds, OpResolverType.BUILTIN_REF))


def pick(*choices):
    return choices[rng.integers(len(choices))]


class Scaled(Graph):
    """A graph whose activations have one type. Round scales make many results ties."""

    def __init__(self, dtype, is_round):
        super().__init__()
        self.dtype, self.is_round, self.is_wide = dtype, is_round, dtype == "int16"

    def scale(self, about, *shape):
        scale = about * 2 ** rng.uniform(-1, 1, shape)
        return 2 ** np.round(np.log2(scale)) if self.is_round else scale

    def spanning(self, width, dtype=None):
        """The quantisation of a range of about this width."""
        limits = np.iinfo(dtype or self.dtype)
        zero = 0 if limits.bits == 16 else limits.min + pick(0, *rng.integers(60, 196, 3))
        return scaled(self.scale(width / 2**limits.bits), zero)

    def activations(self, name, *shape, width=8):
        return self.input(name, shape, self.dtype, self.spanning(width))

    def parameters(self, x, shape, axis, per_channel=True):
        """Weights and a bias."""
        count, depth = shape[axis], np.prod(shape) // shape[axis]
        if self.dtype == "uint8":
            scales = self.scale(0.01 / depth**0.5, 1)
            weights = self.constant(integers(0, 256, *shape, dtype=np.uint8), scaled(scales, rng.integers(118, 138)))
        else:
            scales = self.scale(0.01 / depth**0.5, count if per_channel else 1)
            weights = self.constant(integers(-127, 128, *shape, dtype=np.int8), scaled(scales, 0, axis))
        units = scales * x.quantization.scale
        bias = np.round(normal(count) / units).astype(np.int64 if self.is_wide else np.int32)
        return weights, self.constant(bias, scaled(units))

    def result(self, name, inputs, settings=None, width=8):
        return self.show(name, inputs, settings, quantization=self.spanning(width))


def activation():
    return pick(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)


def window(*sizes):
    return {"padding": pick(SAME, VALID), "strideH": pick(1, 2), "strideW": pick(1, 2)} | dict(
        zip(("filterHeight", "filterWidth"), sizes, strict=False)
    )


@spread("int8", "uint8", "int16")
def products(g):
    channels = pick(3, 8, 18)
    x = g.activations("x", 1, 5, 6, channels)
    for kernel in [(1, 1), (3, 3), (2, 3)]:
        settings = options("Conv2D", activation(), dilationHFactor=pick(1, 2), **window())
        g.result("CONV_2D", [x, *g.parameters(x, (pick(5, 17), *kernel, channels), 0)], settings)
    for multiplier in (1, 2):
        settings = options("DepthwiseConv2D", activation(), depthMultiplier=multiplier, **window())
        g.result("DEPTHWISE_CONV_2D", [x, *g.parameters(x, (1, 3, 3, multiplier * channels), 3)], settings)
    if g.dtype != "uint8":
        pairs = g.op("CONCATENATION", [x, x], options("Concatenation", axis=3))
        g.result("CONV_2D", [pairs, *g.parameters(x, (6, 2, 2, channels), 0)], options("Conv2D", **window()))
    for per_channel in (True, False):
        parameters = g.parameters(x, (9, 2 * channels), 0, per_channel)
        g.result("FULLY_CONNECTED", [x, *parameters], options("FullyConnected", activation()))
    weights, bias = g.parameters(x, (2, 3, pick(1, 4), channels), 0)
    settings = options("TransposeConv", activation(), padding=SAME, strideH=2, strideW=2)
    g.show("TRANSPOSE_CONV", [[1, 10, 11, 2], weights, x, bias], settings, to=g.dtype, quantization=g.spanning(8))
    if g.dtype != "uint8":
        g.result("BATCH_MATMUL", [x, g.activations("y", 5, 4, channels)], options("BatchMatMul", adjY=True), width=100)


@spread("int8", "uint8", "int16")
def arithmetic(g):
    x, y = g.activations("x", 2, 8, 17), g.activations("y", 8, 17, width=5)
    for name in ("Add", "Sub", "Mul"):
        for fused in (NONE, activation()):
            general = {} if name == "Mul" else {"potScaleInt16": False}
            g.result(name.upper(), [x, y], options(name, fused, **general), width=12)
    if g.is_wide and g.is_round:
        finer = g.input("finer", [2, 8, 17], "int16", scaled(x.quantization.scale / 4))
        g.show("ADD", [x, finer], options("Add", potScaleInt16=True))
    limits = np.iinfo(g.dtype)
    byte = "int8" if g.is_wide else g.dtype
    slopes = g.constant(integers(0, 256, 17, dtype=byte), g.spanning(2, byte))
    g.result("PRELU", [x, slopes])
    if g.dtype == "int8":
        g.result("SQUARED_DIFFERENCE", [x, y], options("SquaredDifference"), width=30)
    if not g.is_wide:
        # Quotients near 0 have a case of their own.
        least = g.constant(np.array(x.quantization.zeroPoint[0] + 1, g.dtype), x.quantization)
        dividends = (integers(20, 128, 17) * rng.choice([-1, 1], 17) + limits.min + 128).astype(g.dtype)
        operands = [g.constant(dividends, scaled(g.scale(0.02), limits.min + 128)), g.op("MAXIMUM", [x, least])]
        g.result("DIV", operands, options("Div"))
    for name in ("MAXIMUM", "MINIMUM"):
        g.show(name, [x, g.op("REVERSE_V2", [x, [1]])])


@case
def small_quotients(name):
    """Below half a step the kernel may shift by more than 31 bits, which C leaves undefined. There 0 is expected."""
    g, unit, step = Graph(), 0.03, 0.47
    feeds = {"x": np.arange(-128, 128, dtype=np.int8)[:, None], "y": np.int8([-128, -101, -52, -3, -1, 1, 7, 65, 127])}
    operands = [g.input(key, array.shape, "int8", scaled(unit)) for key, array in feeds.items()]
    g.show("DIV", operands, options("Div"), quantization=scaled(step))
    is_small = np.abs(feeds["x"] / feeds["y"]) < step / 2
    results = run(g.bytes(), feeds, OpResolverType.BUILTIN_REF)
    write(name, g.bytes(), feeds, {key: np.where(is_small, np.int8(0), y) for key, y in results.items()})


@spread("int8", "uint8")
def comparisons(g):
    """The kernel takes numbers for equal that are less than 2^-8 apart."""
    x, y = g.activations("x", 40, 1, width=0.2), g.activations("y", 16, width=0.3)
    for name in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
        g.show(name, [x, y], to="bool")


@spread("uint8")
def concatenation(g):
    parts = [g.activations(name, 2, 128, width=width) for name, width in {"x": 8, "y": 2, "z": 4}.items()]
    g.show("CONCATENATION", parts, options("Concatenation", axis=-1))


@spread("int16")
def deep_products(g):
    """The sums of these could leave int32."""
    x = g.activations("x", 1, 3, 3, 128)
    g.result("CONV_2D", [x, *g.parameters(x, (2, 3, 3, 128), 0)], options("Conv2D", padding=SAME, strideH=1, strideW=1))
    row = g.op("TILE", [g.op("RESHAPE", [x, [1, -1]]), [1, 16]])
    g.result("BATCH_MATMUL", [row, row], options("BatchMatMul", adjY=True), width=400_000)


@spread("int8", "uint8", "int16")
def functions(g):
    x, floats = g.activations("x", 258), g.input("floats", [100])
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")[: 2 if g.is_wide else 4]:
        g.result(name, [x], width=pick(2, 8, 30))
    for alpha in (0.1, 0.5, -1.3):
        g.result("LEAKY_RELU", [x], options("LeakyRelu", alpha=alpha))
    for dtype in ("int8", "int16") if g.is_wide else ("int8", "uint8"):
        g.show("QUANTIZE", [x], to=dtype, quantization=g.spanning(pick(4, 30), dtype))
    g.show("QUANTIZE", [floats], to=g.dtype, quantization=g.spanning(12))
    g.show("DEQUANTIZE", [x], to="float32")
    if g.dtype != "uint8":
        g.result("ABS", [x])
    if g.is_wide:
        for name in ("LOGISTIC", "TANH"):
            g.show(name, [x], quantization=scaled(2**-15))
        g.result("EXP", [x], width=40)
        return
    least = np.iinfo(g.dtype).min
    g.show("LOGISTIC", [x], quantization=scaled(1 / 256, least))
    g.show("TANH", [x], quantization=scaled(1 / 128, least + 128))
    g.result("HARD_SWISH", [x], width=5)
    g.result("GELU", [x], options("Gelu", approximate=pick(False, True)))
    if g.dtype == "int8":
        positive = g.input("positive", [256], "int8", scaled(g.scale(0.02), least))
        for name, operand in {"ELU": x, "EXP": x, "RSQRT": positive}.items():
            g.result(name, [operand])
        g.result("LOG", [g.op("MAXIMUM", [positive, g.constant(np.int8(-127), positive.quantization)])])


@spread("int8", "uint8", "int16")
def reductions(g):
    x = g.activations("x", 1, 5, 6, 10)
    for name in ("AVERAGE_POOL_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D"):
        g.show(name, [x], options("Pool2D", activation(), **window(pick(2, 3, 4), pick(1, 2, 3))))
    for axes in ([1, 2], [-1], [1]):
        g.result("MEAN", [x, axes], options("Reducer", keepDims=pick(False, True)), width=3)
    g.result("SUM", [x, [2]], options("Reducer"), width=30)
    g.show("REDUCE_MAX", [x, [1]], options("Reducer"))
    g.show("CONCATENATION", [g.op("PAD", [x, [[0, 0], [1, 0], [0, 0], [0, 0]]]), x], options("Concatenation", axis=1))
    for name, kind in {"RESIZE_BILINEAR": "ResizeBilinear", "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor"}.items():
        settings = options(kind, **pick({}, {"alignCorners": True}, {"halfPixelCenters": True}))
        g.show(name, [x, [pick(3, 7, 10), pick(4, 6, 9)]], settings)
    if g.is_wide:
        g.show("SOFTMAX", [x], options("Softmax", beta=pick(1, 3)), quantization=scaled(2**-15))
        return
    least = np.iinfo(g.dtype).min
    for beta in (1, pick(0.3, 7)):
        g.show("SOFTMAX", [x], options("Softmax", beta=beta), quantization=scaled(1 / 256, least))
    g.show("SOFTMAX", [x], options("Softmax", beta=1), to="int16", quantization=scaled(2**-16, -(2**15)))
    g.show("LOG_SOFTMAX", [x], options("LogSoftmax"), quantization=scaled(1 / 16, least + 255))
    g.show("L2_NORMALIZATION", [x], options("L2Norm"), quantization=scaled(1 / 128, least + 128))


SEQUENCES = [BATCH, 3 * STEPS, WIDTH]


def calibrated(g):
    samples = [[normal(*SEQUENCES)] for _ in range(20)]
    quantizer = calibrator.Calibrator(calibrator.add_intermediate_tensors(g.with_shapes()))
    return quantizer.calibrate_and_quantize(lambda: samples, tf.int8, tf.int8, False)


def quantized_lstm(settings, **variant):
    g = Graph()
    x = g.input("x", SEQUENCES)
    g.show("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_operands(g, x, **variant), sequence_lstm(TANH, **settings))
    return calibrated(g)


@case
def lstm_between_layers(name):
    """Each layer works along time."""
    g = Graph()
    image = g.op("EXPAND_DIMS", [g.input("x", SEQUENCES), 2])
    settings = options("Conv2D", RELU, padding=SAME, strideH=1, strideW=1)
    features = g.op("CONV_2D", [image, normal(WIDTH, 3, 1, WIDTH, scale=0.4), normal(WIDTH)], settings)
    x = g.op("SQUEEZE", [features], options("Squeeze", squeezeDims=[2]))
    y = g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_operands(g, x), sequence_lstm(TANH))
    for reduction in ("MEAN", "REDUCE_MAX"):
        g.show(reduction, [y, [1]], options("Reducer"))
    record_exactly(name, calibrated(g))


@case
def saturated_lstm(name):
    """The input's share of the cell gate saturates at 8. The first unit's output then takes nearly as much away."""
    g = Graph()
    biases = [np.full(CELLS, bias, np.float32) for bias in (20, -20, 20, 20)]
    operands = lstm_operands(g, g.input("x", SEQUENCES), biases=biases)
    for weights in operands[1:9]:
        weights[0] = 0
    operands[7] = np.zeros((CELLS, CELLS), np.float32)
    operands[7][1:, 0] = np.linspace(-9.5, -11.5, CELLS - 1)
    g.show("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, sequence_lstm(TANH))
    record_exactly(name, calibrated(g))


@spread("int8")
def lstm(g):
    return quantized_lstm({"cellClip": 0.8 if g.is_round else 0}, peepholes=g.is_round, coupled=g.is_round)


@spread("int8")
def projected_lstm(g):
    return quantized_lstm({"projClip": 1.5 if g.is_round else 0}, projection=5, norm=not g.is_round, peepholes=True)


@spread("int8")
def svdf(g):
    x = g.activations("x", 2, 20)
    scales = g.scale(0.001, 2)
    operands = [
        g.constant(integers(-127, 128, 12, 20, dtype=np.int8), scaled(g.scale(0.005))),
        g.constant(integers(-1000, 1000, 12, 3, dtype=np.int16), scaled(scales[0])),
        g.constant(integers(-(10**6), 10**6, 6), scaled(np.prod(scales))),
        g.variable(2, 36, dtype="int16", quantization=scaled(scales[1])),
    ]
    for _ in range(3):
        g.result("SVDF", [x, *operands], options("SVDF", RELU, rank=2), width=20)


@case
def keyword_spotter(name):
    """MLPerf Tiny's DS-CNN, as TensorFlow's converter quantises it, with seeded weights."""
    width, classes = 64, 12

    def kernel(*shape, depth):
        return normal(*shape, scale=(2 / depth) ** 0.5), normal(shape[-1] if shape[-1] > 1 else width, scale=0.2)

    first, dense = kernel(10, 4, 1, width, depth=40), kernel(width, classes, depth=2 * width)
    blocks = [(kernel(3, 3, width, 1, depth=9), kernel(1, 1, width, width, depth=width)) for _ in range(4)]

    @tf.function(input_signature=[tf.TensorSpec((1, 49, 10, 1), name="features")])
    def spot(x):
        x = tf.nn.relu(tf.nn.conv2d(x, first[0], 2, "SAME") + first[1])
        for depthwise, pointwise in blocks:
            x = tf.nn.relu(tf.nn.depthwise_conv2d(x, depthwise[0], [1, 1, 1, 1], "SAME") + depthwise[1])
            x = tf.nn.relu(tf.nn.conv2d(x, pointwise[0], 1, "SAME") + pointwise[1])
        x = tf.reshape(tf.nn.avg_pool2d(x, (25, 5), 1, "VALID"), [1, width])
        return tf.nn.softmax(x @ dense[0] + dense[1], name="words")

    converter = tf.lite.TFLiteConverter.from_concrete_functions([spot.get_concrete_function()])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[rng.uniform(-1, 1, (1, 49, 10, 1)).astype("f4")] for _ in range(8)]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    record_exactly(name, converter.convert())
