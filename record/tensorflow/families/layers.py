"""Products, convolutions, pools, normalisations and recurrent cells."""

from itertools import product

import numpy as np
import tensorflow as tf
import tf_keras
from sketch import each, feed, normal, op, stand_in, uniform

PADDINGS = ("SAME", "VALID")


def channels_first(x):
    return tf.transpose(x, [0, 3, 1, 2])


def products():
    x, y = feed("x", normal(2, 3, 4), normal(1, 2, 4)), feed("y", normal(2, 4, 5), normal(1, 4, 2))
    for left, right in product((False, True), repeat=2):
        p, q = (tf.linalg.matrix_transpose(z) if flip else z for z, flip in ((x, left), (y, right)))
        yield op.MatMul(p[0], q[0], left, right), op.BatchMatMul(p, q, left, right)
        yield op.BatchMatMulV2(p, q[0], left, right)
    i, j = tf.cast(x * 20, tf.int8), tf.cast(y * 20, tf.int8)
    yield op.BatchMatMulV3(i, j, tf.int32), op.MatMul(tf.cast(i[0], tf.int32), tf.cast(j[0], tf.int32))
    yield [op.Einsum([x, y], equation) for equation in ("bij,bjk->bki", "...ij,...jk->...", "aij,bjk->iab")]
    yield op.Einsum([x[:, :2, :2]], "bii->bi"), each("BiasAdd BiasAddV1", x, normal(4))
    yield op.BiasAdd(y, normal(4), data_format="NCHW")
    weights, bias, slope = normal(4, 3), normal(3), normal(4)
    dense = tf.matmul(x[0], weights) + bias
    for step, result in {
        "Relu": tf.nn.relu(dense),
        "Elu": tf.nn.elu(dense),
        "Tanh": tf.tanh(dense),
        "Sigmoid": tf.sigmoid(dense),
        "GeluExact": tf.nn.gelu(dense),
        "GeluApproximate": tf.nn.gelu(dense, approximate=True),
    }.items():
        yield stand_in("_FusedMatMul", [x[0], weights, bias], [result], fused_ops=["BiasAdd", step], num_args=1)
    yield stand_in("Prelu", [x, slope], [tf.nn.relu(x) - slope * tf.nn.relu(-x)])


def convolutions():
    """The sizes are odd in one run and even in the other, so SAME pads them differently."""
    x, volume = (
        feed("x", normal(1, 5, 6, 4), normal(2, 6, 7, 4)),
        feed("v", normal(1, 3, 4, 5, 2), normal(1, 4, 3, 4, 2)),
    )
    kernel, depthwise, cube = normal(3, 2, 4, 2), normal(2, 3, 4, 2), normal(2, 3, 2, 2, 1)
    one, two = [1, 1, 1, 1], [1, 2, 2, 1]
    for padding in PADDINGS:
        for strides, dilations in ((one, one), ([1, 2, 3, 1], one), (one, two), ([1, 4, 5, 1], one)):
            y = op.Conv2D(x, kernel, strides, padding, dilations=dilations)
            # The CPU has no kernel for a dilated gradient, so the taps are spread out instead.
            spread = np.insert(np.insert(kernel, [1, 2], 0, 0), 1, 0, 1) if dilations == two else kernel
            back = op.Conv2DBackpropInput(tf.shape(x), spread / 4, y, strides, padding)
            attrs = {"strides": strides, "padding": padding, "dilations": dilations}
            if dilations == two:
                back = stand_in("Conv2DBackpropInput", [tf.shape(x), kernel / 4, y], [back], **attrs)
            yield y, back
        yield op.Conv2D(x, kernel, two, padding, dilations=two), op.DepthwiseConv2dNative(x, depthwise, two, padding)
        y = op.Conv3D(volume, cube, [1, 2, 1, 2, 1], padding)
        yield y, op.Conv3DBackpropInputV2(tf.shape(volume), cube, y, [1, 2, 1, 2, 1], padding)
        # These are spelled with SpaceToBatchND.
        yield tf.nn.atrous_conv2d(x, kernel, 2, padding)
        yield tf.nn.depthwise_conv2d(x, depthwise[..., :1], one, padding, dilations=[2, 2])
        yield tf.compat.v1.nn.convolution(x[:, 0], kernel[0], padding, dilation_rate=[3])
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}
    y = op.Conv2D(x, kernel, two, **explicit)
    yield y, op.Conv2DBackpropInput(tf.shape(x), kernel / 4, y, two, **explicit)
    yield (
        op.DepthwiseConv2dNative(x, depthwise[..., :1], two, **explicit),
        op.Conv2D(x, normal(2, 2, 2, 6), two, "SAME"),
    )
    yield op.Conv2D(x, x[0, :2, :2, :, None], two, "SAME")

    y, bias, slope = op.Conv2D(x, kernel, two, "SAME"), normal(2), normal(2)
    window = {"strides": two, "padding": "SAME"}
    first = {"strides": [1, 1, 2, 2], "padding": "SAME", "data_format": "NCHW"}
    yield stand_in("Conv2D", [channels_first(x), kernel], [channels_first(y)], **first)
    back = channels_first(op.Conv2DBackpropInput(tf.shape(x), kernel / 4, y, two, "SAME"))
    yield stand_in("Conv2DBackpropInput", [tf.shape(channels_first(x)), kernel / 4, channels_first(y)], [back], **first)
    statistics = [normal(2), normal(2), normal(2), uniform(0.5, 2, 2)]
    normalized = op.FusedBatchNorm(y, *statistics, epsilon=0.1, is_training=False)[0]
    for steps, operands, result in (
        (["BiasAdd", "Relu6"], [bias], tf.nn.relu6(y + bias)),
        (["BiasAdd", "LeakyRelu"], [bias], tf.nn.leaky_relu(y + bias, 0.3)),
        (["BiasAdd", "Prelu"], [bias, slope], tf.where(y + bias > 0, y + bias, (y + bias) * slope)),
        (["BiasAdd", "Add"], [bias, y], y + bias + y),
        (["FusedBatchNorm"], statistics, normalized),
    ):
        attrs = {"fused_ops": steps, "num_args": len(operands), "epsilon": 0.1, "leakyrelu_alpha": 0.3, **window}
        yield stand_in("_FusedConv2D", [x, kernel, *operands], [result], **attrs)
    y, bias = op.DepthwiseConv2dNative(x, depthwise, **window), normal(8)
    attrs = {"fused_ops": ["BiasAdd", "Relu"], "num_args": 1, **window}
    yield stand_in("FusedDepthwiseConv2dNative", [x, depthwise, bias], [tf.nn.relu(y + bias)], **attrs)
    yield stand_in("DepthwiseConv2d", [x, depthwise], [y], **window)


def pools():
    x, volume = (
        feed("x", normal(1, 5, 6, 2), normal(2, 6, 7, 2)),
        feed("v", normal(1, 3, 4, 5, 2), normal(1, 4, 3, 4, 2)),
    )
    for padding in PADDINGS:
        for size, strides in (([1, 3, 2, 1], [1, 2, 2, 1]), ([1, 2, 4, 1], [1, 1, 3, 1]), ([1, 1, 2, 1], [1, 3, 4, 1])):
            yield each("MaxPool MaxPoolV2 AvgPool", x, size, strides, padding)
        yield each("MaxPool3D AvgPool3D", volume, [1, 2, 3, 2, 1], [1, 2, 1, 2, 1], padding)
        for batched in (False, True):
            yield op.MaxPoolWithArgmax(x, [1, 3, 2, 1], [1, 2, 2, 1], padding, include_batch_in_index=batched)
    yield op.MaxPool(x, [1, 3, 3, 1], [1, 2, 2, 1], "EXPLICIT", explicit_paddings=[0, 0, 2, 0, 1, 2, 0, 0])
    average = channels_first(op.AvgPool(x, [1, 3, 2, 1], [1, 2, 1, 1], "SAME"))
    window = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 1], "padding": "SAME", "data_format": "NCHW"}
    yield stand_in("AvgPool", [channels_first(x)], [average], **window)
    deep = op.SpaceToDepth(x[:, :4, :6], 2)
    yield deep, op.DepthToSpace(deep[..., ::-1], 2)


def normalizations():
    x = feed("x", normal(2, 2, 3, 4) + 1, normal(1, 3, 1, 4))
    statistics = [normal(4), normal(4), normal(4), uniform(0.5, 2, 4)]
    for name in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
        yield getattr(op, name)(x, *statistics, is_training=False)[0]
    for training in (False, True):
        yield op.FusedBatchNormV3(channels_first(x), *statistics, 0.1, data_format="NCHW", is_training=training)[0]
    yield op.FusedBatchNormV3(x[None], *statistics, data_format="NDHWC", is_training=False)[0]
    nothing = tf.constant([], tf.float32)
    yield op.FusedBatchNormV3(x, *statistics[:2], nothing, nothing)[:3]
    yield op.FusedBatchNormV3(x, *statistics, exponential_avg_factor=0.25)[:3]
    yield op.LRN(x), op.LRN(x, 1, 2.0, 0.3, 0.75)


def block_cells():
    x = feed("x", normal(4, 2, 3), normal(2, 1, 3))
    cell, hidden = (feed(name, 3 * normal(2, 2), 3 * normal(1, 2)) for name in ("cell", "hidden"))
    parameters = [normal(5, 8), normal(2), normal(2), normal(2), normal(8)]
    steps = tf.shape(x, tf.int64)[0]
    yield op.LSTMBlockCell(x[0], cell, hidden, *parameters)
    yield op.LSTMBlockCell(x[0], cell, hidden, *parameters, forget_bias=0.5, cell_clip=0.7, use_peephole=True)
    yield op.BlockLSTM(steps, x, cell, hidden, *parameters), op.BlockLSTMV2(steps, x, cell, hidden, *parameters)[6]
    yield op.BlockLSTMV2(steps, x, cell, hidden, *parameters, cell_clip=0.7, use_peephole=True)[6]
    # Past the limit, TensorFlow fills in only these two.
    short = op.BlockLSTM(steps - 1, x, cell, hidden, *parameters, cell_clip=-1.0)
    yield short.cs, short.h
    yield op.GRUBlockCell(x[0], hidden, normal(5, 4), normal(5, 2), normal(4), normal(2))


def keras_direction(mode, x, state, lengths, backwards):
    """One direction of one layer, run by Keras: its results, and its weights and biases as cuDNN orders them."""
    units, gates = 2, {"lstm": 4, "gru": 3}.get(mode, 1)
    kernel, recurrent, bias = normal(x.shape[2], gates * units), normal(units, gates * units), normal(2, gates * units)
    layer = {"lstm": tf_keras.layers.LSTMCell, "gru": tf_keras.layers.GRUCell}.get(mode, tf_keras.layers.SimpleRNNCell)
    cell = layer(units, activation="relu" if mode == "rnn_relu" else "tanh")
    cell.kernel, cell.recurrent_kernel = tf.constant(kernel), tf.constant(recurrent)
    cell.bias, cell.built = tf.constant(bias if mode == "gru" else bias.sum(0)), True
    rows = [None] * x.shape[0]
    for t in range(x.shape[0])[:: -1 if backwards else 1]:
        running = (t < lengths)[:, None]
        y, following = cell(x[t], state)
        rows[t] = tf.where(running, y, 0.0)
        state = [tf.where(running, new, old) for new, old in zip(following, state, strict=True)]

    def split(array):
        parts = np.split(array, gates)
        return [parts[1], parts[0], parts[2]] if mode == "gru" else parts

    return tf.stack(rows), state, split(kernel.T) + split(recurrent.T), split(bias[0]) + split(bias[1])


def cudnn():
    """cuDNN needs a GPU, so the results are those of the Keras cells, which Keras swaps for it where there is one."""
    x = feed("x", normal(3, 2, 3), normal(3, 3, 3))
    h, c = (feed(name, normal(4, 2, 2), normal(4, 3, 2)) for name in "hc")
    ragged = feed("lengths", [3, 1], [2, 3, 1], np.int32)
    for name, mode, layers, directions, time_major in (
        ("CudnnRNN", "lstm", 1, 1, True),
        ("CudnnRNN", "gru", 2, 2, True),
        ("CudnnRNNV2", "rnn_tanh", 2, 1, True),
        ("CudnnRNNV2", "rnn_relu", 1, 2, True),
        ("CudnnRNNV3", "lstm", 2, 2, False),
        ("CudnnRNNV3", "gru", 1, 1, True),
    ):
        lengths = ragged if name == "CudnnRNNV3" else tf.fill(tf.shape(ragged), 3)
        y, finals, weights, biases = x, [], [], []
        for layer in range(layers):
            halves = []
            for direction in range(directions):
                state = [part[layer * directions + direction] for part in ((h, c) if mode == "lstm" else (h,))]
                half, final, own_weights, own_biases = keras_direction(mode, y, state, lengths, direction == 1)
                halves.append(half)
                finals.append(final)
                weights += own_weights
                biases += own_biases
            y = tf.concat(halves, 2)
        attrs = {"rnn_mode": mode, "direction": ["unidirectional", "bidirectional"][directions - 1]}
        buffer = np.concatenate([part.ravel() for part in weights + biases])
        if name != "CudnnRNN":
            packer = "CudnnRNNCanonicalToParams" + ("V2" if name == "CudnnRNNV3" else "")
            [buffer] = stand_in(packer, [layers, 2, 3, *weights, *biases], [buffer], **attrs)
        operands = [x, h[: layers * directions], c[: layers * directions]]
        results = [y, *map(tf.stack, zip(*finals, strict=True))]
        if not time_major:
            operands, results = ([tf.transpose(part, [1, 0, 2]) for part in parts] for parts in (operands, results))
        if name == "CudnnRNNV3":
            yield stand_in(name, [*operands, buffer, lengths], results, time_major=time_major, **attrs)
        else:
            yield stand_in(name, [*operands, buffer], results, is_training=False, **attrs)


def older_layers():
    x, kernel, vectors = feed("plane", normal(1, 4, 3, 2), normal(2, 3, 4, 2)), normal(2, 2, 2, 2), normal(4, 2) ** 2
    pairs, strides = [[0, 0], [1, 2], [2, 0], [0, 0]], [1, 2, 1, 1]
    # The fused kernels mix the rows of one image into the next, so they get only one.
    first = x[:1]
    yield op.Conv(x, kernel, strides, "SAME"), op.FusedPadConv2D(first, pairs, kernel, "REFLECT", strides, "VALID")
    yield op.FusedResizeAndPadConv2D(first, [5, 4], pairs, kernel, "SYMMETRIC", strides, "SAME", True)
    yield op.DepthwiseConv2dNativeBackpropInput(
        [1, 4, 4, 2], kernel, tf.tile(x[:1, :2, :2], [1, 1, 1, 2]), [1, 2, 2, 1], "SAME"
    )
    yield op.SparseMatMul(x[0, 0], vectors, transpose_b=True, a_is_sparse=True)
    mean, variance, offset, scale = vectors
    normalized = tf.nn.batch_normalization(x, mean, variance, offset, None, 0.5)
    settings = {"variance_epsilon": 0.5, "scale_after_normalization": False}
    yield stand_in("BatchNormWithGlobalNormalization", [x, mean, variance, offset, scale], [normalized], **settings)
