"""Models that call functions on their tensors. Results of one shape are joined, to keep the outputs few."""

import numpy as np
import tensorflow as tf

SHARED_UNARY = "abs negative sign square exp expm1 erf floor ceil round sin cos tan sinh cosh tanh sigmoid softplus"
POSITIVE_UNARY = "log log1p sqrt rsqrt reciprocal"
BINARY = "add subtract multiply maximum minimum divide divide_no_nan"
COMPARISONS = "equal not_equal less less_equal greater greater_equal"


def elementwise(module, x, positive, names):
    """`names` adds to the tables above: functions of anything, of a number between 0 and 1, and of two."""
    unary, fraction, binary = names
    results = [getattr(module, name)(x) for name in f"{SHARED_UNARY} {unary}".split()]
    results += [getattr(module, name)(positive) for name in f"{POSITIVE_UNARY} {fraction}".split()]
    results += [getattr(module, name)(x, positive) for name in f"{BINARY} {binary}".split()]
    tests = [getattr(module, name)(x, positive) for name in COMPARISONS.split()]
    tests += [getattr(module, f"logical_{name}")(tests[2], x > 0) for name in ("and", "or", "xor")]
    return results, [*tests, module.logical_not(tests[2])]


def tf_functions(k):
    x, ids = k.Input((None, 4), name="x"), k.Input((None,), dtype="int32", name="ids")
    m, positive = tf.math, tf.sigmoid(x)
    names = ("erfc atan asinh", "asin acos atanh", "squared_difference atan2 floormod")
    results, tests = elementwise(m, x, positive, names)
    results += [getattr(tf.nn, name)(x) for name in "relu relu6 elu selu softsign silu gelu leaky_relu softmax".split()]
    results += [
        2 - x,
        positive**x,
        x // 0.5,
        x * np.float32([1, 2, 3, 4]),
        tf.nn.log_softmax(x, 1),
        tf.nn.bias_add(x, [1.0, 2.0, 3.0, 4.0]),
        tf.add_n([x, positive, x]),
        m.l2_normalize(x, 1),
        m.cumsum(x, 1, exclusive=True),
        m.cumprod(x, 2, reverse=True),
        tf.clip_by_value(x, -0.5, 0.25),
        tf.where(x > 0, x, 7.0),
        tf.reverse(tf.stop_gradient(x), [1]),
        tf.roll(tf.identity(x), 1, 2),
        tf.zeros_like(x) + tf.ones_like(x),
        tf.one_hot(ids, 4),
        tf.cast(tf.expand_dims(ids, -1), "float32"),
        tf.pad(x, [[0, 0], [0, 0], [1, 2]], "REFLECT"),
        tf.tile(x, [1, 1, 2]),
        tf.gather(x, [3, 0], axis=2),
        tf.slice(x, [0, 0, 1], [-1, -1, 2]),
        tf.stack(tf.unstack(x, axis=2)[::-1], -1),
        *tf.split(x, [1, 3], -1),
        tf.split(x, 2, 2)[1],
        x[:, :, ::-2],
        x[:, :, 1, None],
        tf.norm(x, axis=2, keepdims=True),
        m.top_k(x, 2)[0],
    ]
    results += [getattr(m, f"reduce_{name}")(x, -1, True) for name in "sum mean prod max min std logsumexp".split()]
    tests += [m.reduce_any(x > 0, 2, True), m.reduce_all(x > -1, 2, True), m.is_finite(x)]
    shape = tf.shape(x)
    image = tf.reshape(x, [shape[0], -1, 1, 4])
    outputs = [
        tf.concat(results, -1),
        tf.concat(tests, -1),
        tf.argmax(x, 1),
        tf.linalg.band_part(tf.matmul(x, x, transpose_b=True), -1, 0),
        tf.squeeze(tf.image.resize(tf.nn.depth_to_space(image, 2), (3, 5)), -1),
        tf.broadcast_to(tf.range(shape[1]), [2, shape[1]]),
        tf.transpose(x, [2, 0, 1]),
    ]
    return [x, ids], outputs


def tf_operators(k):
    """TensorFlowOpLayer, which TensorFlow 2.0 to 2.3 saved in the place of TFOpLambda."""
    from tf_keras.src.engine.base_layer import TensorFlowOpLayer

    def operator(op, count, constants, **attr):
        definition = {"name": op, "op": op, "input": [f"in{i}" for i in range(count)], "attr": attr}
        return TensorFlowOpLayer(definition, op, {i: np.array(*value) for i, value in constants.items()})

    x, real, index = k.Input((None, 4), name="x"), {"type": "DT_FLOAT"}, {"type": "DT_INT32"}
    y = operator("Sub", 2, {0: (2, "float32")}, T=real)([x])
    y = operator("ConcatV2", 3, {2: (-1, "int32")}, T=real, Tidx=index, N={"i": "2"})([x, y])
    return [x], [operator("Mean", 2, {1: ([1], "int32")}, T=real, Tidx=index, keep_dims={"b": True})([y[..., 1:]])]


def keras_ops(k):
    x, ids = k.Input((None, 4), name="x"), k.Input((None,), dtype="int32", name="ids")
    o, positive = k.ops, k.ops.sigmoid(x)
    unary = (
        "arctan arcsinh relu relu6 selu silu softsign hard_sigmoid hard_silu hard_tanh log_sigmoid tanh_shrink "
        "sparse_plus sparse_sigmoid leaky_relu elu celu gelu softmax log_softmax normalize stop_gradient copy ones_like"
    )
    results, tests = elementwise(o, x, positive, (unary, "arcsin arccos arctanh log2 log10", "arctan2 mod"))
    column = o.expand_dims(ids, -1)
    results += [
        2 - x,
        positive**x,
        x // 0.5,
        x * np.float32([1, 2, 3, 4]),
        column * 0.5,
        column / 2 + x,
        o.round(x, 1),
        o.cumsum(x, 1),
        o.cumprod(x, 2),
        o.clip(x, -0.5, 0.25),
        o.where(x > 0, x, 7),
        o.flip(x, 1),
        o.roll(x, 1, 2),
        o.one_hot(ids, 4),
        o.pad(x, [[0, 0], [0, 0], [1, 2]], constant_values=0.5),
        o.tile(x, [2]),
        o.repeat(x, 2, -1),
        o.take(x, [3, 0], 2),
        o.stack(o.unstack(x, axis=2)[::-1], -1),
        *o.split(x, [1], -1),
        o.split(x, 2, 2)[1],
        x[..., ::-2],
        x[:, :, 1, None],
        o.dot(x, np.float32([[1], [2], [3], [4]])),
        o.norm(x, axis=2, keepdims=True),
        o.top_k(x, 2)[0],
    ]
    results += [getattr(o, name)(x, -1, True) for name in "sum mean prod max amin var std logsumexp".split()]
    tests += [o.any(x > 0, 2, True), o.all(column, 2, True), o.isfinite(x), o.cast(column, "bool")]
    image = o.depth_to_space(o.expand_dims(x, 2), 2)
    outputs = [
        o.concatenate(results, -1),
        o.concatenate(tests, -1),
        o.argmax(x, 1),
        o.tril(o.matmul(x, o.swapaxes(x, 1, 2))),
        o.einsum("btc,btd->bcd", x, positive),
        o.squeeze(o.image.resize(image, (3, 5)), -1),
        o.moveaxis(o.transpose(x), 0, 1),
        o.reshape(x, (-1, 2)),
    ]
    return [x, ids], outputs


def tf_sequence_functions(k):
    x, ids = k.Input((None, 4), name="x"), k.Input((None,), dtype="int32", name="ids")
    lengths = tf.math.count_nonzero(ids > 3, 1)
    results = [
        tf.reverse_sequence(x, lengths, 1, 0),
        tf.expand_dims(tf.sequence_mask(lengths, tf.shape(x)[1], tf.float32), -1),
        tf.repeat(x, 2, axis=2),
        tf.tensordot(x, np.arange(8, dtype="f").reshape(4, 2), 1),
        tf.tensordot(x, np.arange(8, dtype="f").reshape(2, 4), [[2], [1]]),
        tf.sort(x, direction="DESCENDING"),
        tf.cast(tf.argsort(x, 1), "float32"),
        *tf.nn.moments(x, [2], keepdims=True),
        tf.math.log_sigmoid(x),
        tf.math.multiply_no_nan(x, tf.nn.relu(x)),
        tf.realdiv(x, 3.0),
        tf.ensure_shape(x, [None, None, 4]),
    ]
    last = tf.gather_nd(x, tf.expand_dims(tf.maximum(lengths - 1, 0), -1), batch_dims=1)
    return [x, ids], [tf.concat(results, -1), tf.linalg.matvec(x, last), tf.sequence_mask(lengths), tf.size(x)]


def keras_sequence_ops(k):
    x, o = k.Input((None, 4), name="x"), k.ops
    results = [getattr(o, name)(x) for name in "glu hard_shrink trunc sort diff".split()]
    results += [
        o.soft_shrink(x, 0.3),
        o.take_along_axis(x, o.argsort(x), 2),
        o.tensordot(x, np.arange(8, dtype="f").reshape(2, 4), [[2], [1]]),
        *o.moments(x, [2], keepdims=True),
        o.append(x, x * 2, -1),
        o.full_like(x, 2.5),
    ]
    return [x], [o.concatenate(results, -1), o.count_nonzero(x > 0, 1)]


def keras_numerics(k):
    x, ids, o = k.Input((3, 4), name="x"), k.Input((3, 4), dtype="int32", name="ids"), k.ops
    y, odd = o.flip(x, 2), o.log(x) / o.round(x)
    names = "fabs exp2 cbrt deg2rad rad2deg sinc squareplus fliplr flipud"
    results = [getattr(o, name)(x) for name in names.split()]
    results += [getattr(o, name)(x, y) for name in "hypot logaddexp logaddexp2 fmod cdist".split()]
    results += [o.erfinv(o.tanh(x)), o.lgamma(o.exp(x)), o.nan_to_num(odd, 2.0, 3.0), o.fmax(odd, y), o.fmin(y, odd)]
    results += [o.threshold(x, 0.5, -2.0), o.sparsemax(x, 1), o.heaviside(o.round(x), y)]
    results += [o.inner(x, np.eye(2, 4, 1, "f"))]
    results += [o.median(x, 2, True), o.ptp(x, 2, True), o.dstack([x, y]), o.rot90(x, 2, (1, 2)), o.inv(x[..., :3])]
    results += [*o.fft((x, y)), *o.fft2((x, y)), *o.ifft2((x, y)), *o.rfft(x, 6)]
    rows = [o.average(x, 1), o.average(x, 1, np.float32([1, 2, 4])), o.diagonal(x, 1, 1, 2), o.multi_hot(ids[:, 0], 9)]
    rows += [o.trace(x, -1, 1, 2)[:, None], o.det(x[..., 1:])[:, None], o.outer(x[:, 0, 0], np.float32([1, 2]))]
    integers = [getattr(o, f"bitwise_{name}")(ids, 6) for name in ("and", "or", "xor")]
    integers += [o.digitize(x, np.float32([-1, 0.5]))]
    tests = [o.isposinf(odd), o.isneginf(odd)]
    others = [o.hstack([o.rot90(x, -1, (1, 2)), x[..., :3]]), o.vstack([x, y]), o.extract_sequences(x, 3, 1)]
    return [x, ids], [*(o.concatenate(group, -1) for group in (results, rows, integers, tests)), *others]


def keras_networks(k):
    x, o = k.Input((4, 5, 3), name="x"), k.ops
    draw = np.random.default_rng(0).integers
    shapes = [(2, 3, 3, 2), (2, 2, 3, 2), (1, 1, 6, 2), 3]
    kernel, spread, point, scale = (draw(-2, 3, shape).astype("f") for shape in shapes)
    heads = o.concatenate([x, -x], 2)
    results = [
        o.conv(x, kernel, 2, "same"),
        o.depthwise_conv(x, spread, dilation_rate=2),
        o.separable_conv(x, spread, point, 2),
        o.max_pool(x, 2),
        o.average_pool(x, (3, 2), 1, "same", "channels_first"),
        o.batch_normalization(x, scale, scale**2, -1, scale - 1, scale + 3),
        o.layer_normalization(x, np.arange(5, dtype="f"), axis=2),
        o.rms_normalization(x, scale, epsilon=0.1),
        o.dot_product_attention(heads, x, x * 2, is_causal=True),
        o.dot_product_attention(x, x, x, mask=o.swapaxes(x, 1, 2)[..., :1] > 0, scale=0.3),
        o.image.rgb_to_grayscale(x),
        o.image.hsv_to_rgb(o.image.rgb_to_hsv(o.sigmoid(x)) * 0.5),
        o.image.pad_images(x, 1, 0, target_height=7, right_padding=1),
        o.image.crop_images(x, bottom_cropping=1, left_cropping=2, target_height=2, target_width=2),
        o.image.extract_patches(x, 2),
    ]
    return [x], [in_rows(o, results)]


def in_rows(o, results):
    return o.concatenate([o.reshape(y, (-1, int(np.prod(y.shape[1:])))) for y in results], -1)


def keras_signals(k):
    x, o = k.Input((2, 12), name="x"), k.ops
    kernel = np.random.default_rng(0).integers(-2, 3, (3, 2, 12)).astype("f")
    mel = {"num_mel_bins": 3, "sampling_rate": 800, "power_to_db": False}
    results = [
        *o.stft(x, 5, 4, 8),
        *o.stft(x[:, 0], 4, 3, 8, None, False),
        k.layers.MelSpectrogram(8, 4, 4, None, **mel)(x[:, 1]),
        o.irfft((x[..., :3], x[..., 3:6])),
        o.irfft((x[..., :5], x[..., 5:10]), 6),
        o.conv_transpose(x, kernel, 2, "same"),
        o.conv_transpose(x, kernel, 2, output_padding=1),
        o.conv_transpose(x, kernel, dilation_rate=2),
        o.adaptive_max_pool(x, 5, "channels_first"),
        o.adaptive_average_pool(x[..., None], (1, 5)),
        o.cross(x[..., :3], x[:, :1, 3:6]),
        o.cross(o.reshape(x, (-1, 3, 8)), o.reshape(x**2, (-1, 3, 8)), axis=1),
    ]
    return [x], [in_rows(o, results)]


def keras_indexing(k):
    x, ids, o = k.Input((4, 2), 2, name="x"), k.Input((4,), 2, "int32", name="ids"), k.ops
    column, groups, places = x[0], ids[0] % 3, np.int32([[1, 0], [0, 3]])
    results = [*o.vsplit(x, 2), *o.hsplit(x, [1]), *o.dsplit(x, 2), *o.array_split(x, 3, 1)]
    results += [o.column_stack([x[:, 0], x[:, 1, 0]]), o.vdot(x, x), o.scatter(places, x[:, 0], (2, 4, 2))]
    results += [o.scatter_update(x, places, x[:, 1], reduction=how) for how in (None, "add", "max", "min")]
    results += [getattr(o, f"segment_{name}")(o.abs(column), groups, 3) for name in ("sum", "prod", "max", "min")]
    results += [o.segment_sum(column, o.sort(groups), sorted=True), o.segment_sum(column, np.int32([1, 0, 1, 1]))]
    results += [o.segment_prod(column, groups * 2), o.slice_update(x, [0, 3, 1], x[:, :2, :1])]
    integers = [getattr(o, name)(ids - 4, 2) for name in ("left_shift", "bitwise_left_shift", "right_shift")]
    integers += [o.bitwise_right_shift(ids, ids % 3), o.bitwise_not(ids), o.bitwise_invert(ids)]
    integers += [o.searchsorted(o.sort(ids[0]), ids, side) for side in ("left", "right")]
    tests = [o.isin(ids, ids[0]), o.isin(ids, np.int32([2, 3]), invert=True), o.isclose(x, o.round(x), 0.2, 0.1)]
    return [x, ids], [o.concatenate([o.ravel(y) for y in group]) for group in (results, integers, tests)]
