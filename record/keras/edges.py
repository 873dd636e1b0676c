"""Models that show Keras's element types, masks and defaults. Each takes Keras 2 or 3, as in models.py."""

import numpy as np
import tensorflow as tf
from models import is_3


def typed_inputs(k, shape, names):
    return [k.Input(shape, dtype=name, name=name) for name in names.split()]


def promotions(k):
    """The types of Keras 3's functions."""
    o = k.ops
    inputs = u8, i8, i32, i64, flag, x, wide = typed_inputs(k, (3,), "uint8 int8 int32 int64 bool float32 float64")
    return inputs, [
        (u8 - 128.0) / 128.0,
        u8 - 100,
        u8 - np.float32([124, 117, 104]),
        x * np.float64([1, 2, 3]),
        u8 + i8,
        flag + 1,
        o.less(u8, 300),
        o.mod(u8, 300),
        i64 + (2**60 + 1),
        i64 / 2,
        u8 / -1,
        o.sqrt(i64),
        wide + 0.1,
        o.where(flag, 1.0, 0.0),
        o.concatenate([u8, i8], 1),
        o.sum(u8, 1),
        o.prod(i8, 1),
        o.cumsum(u8, 1),
        o.cumsum(flag, 1),
        o.square(flag),
        o.power(-1, u8 % 8),
        o.sigmoid(i8),
        o.round(i32, -1),
        o.clip(i32, 2, 5),
        o.matmul(i8, np.int8([[100], [100], [100]])),
        o.floor_divide(o.cast(i32, "float32"), 0.1),
    ]


def tf_promotions(k):
    inputs = u8, i32, flag = typed_inputs(k, (3,), "uint8 int32 bool")
    return inputs, [
        u8 / 2,
        i32 / 2,
        u8 - 100,
        tf.reduce_mean(u8, 1),
        tf.where(flag, 1.0, 0.0),
        tf.one_hot(i32, 4, 2, -1),
        tf.range(1.0, tf.cast(tf.shape(i32)[1], "float32")),
        tf.norm(i32, 1, 1),
        tf.nn.leaky_relu(i32),
        tf.sequence_mask(i32 / 2),
    ]


def tf_mixtures(k):
    """Products of bfloat16 and float32, and masks that have two axes fewer than the tensors that are joined."""
    L = k.layers
    x = k.Input((None, 3), name="padded")
    whole = tf.round(x[:, 0] * 4)
    short = tf.cast(whole, "bfloat16")
    products = [tf.tensordot(short, [[1.0], [257.0], [0.5]], 1), tf.matmul(short, whole + 256, transpose_b=True)]
    masked = L.Masking()(x)
    wide = L.MultiHeadAttention(1, 2, output_shape=(2, 2))(masked, masked)
    last = L.ConvLSTM1D(1, 1)(L.Concatenate(2)([wide, wide]))
    return [x], [*products, last]


def integer_layers(k):
    """Layers that are given integers, or have an integer policy."""
    L = k.layers
    image, row, x = k.Input((4, 4, 2), dtype="uint8", name="image"), *typed_inputs(k, (3, 2), "int8 float32")
    outputs = [
        L.GlobalAveragePooling2D()(image),
        L.Average()([row, row]),
        L.ReLU(6)(row),
        L.Masking(1)(row),
        L.Resizing(3, 5, dtype="uint8")(image),
        L.Resizing(3, 5)(image),
        L.Resizing(5, 3, dtype="int32")(L.Rescaling(0.3)(image)),
        L.UpSampling2D(2, interpolation="bilinear")(image),
        L.Rescaling(2, 1, dtype="uint8")(image),
        L.Dense(2, L.LeakyReLU(0.1), dtype="float64")(row),
    ]
    if is_3(k):
        outputs += [
            L.Activation("tanh")(row),
            L.Add()([row, x]),
            L.Multiply()([row, row, x]),
            L.Dot(2)([x > 0, x > 0]),
            L.Dot(2)([row, row]),
            L.Flatten(dtype="int32")(L.Rescaling(10.0)(x)),
            L.LayerNormalization()(row),
            L.Discretization([-0.5, 0.5], dtype="int32")(x),
            L.SimpleRNN(2)(x, initial_state=L.GlobalMaxPooling1D()(row)),
            L.RNN(L.GRUCell(2), dtype="float64")(x),
            L.CategoryEncoding(9, "count")(k.ops.mod(row, 9)),
            k.ops.image.resize(image, (3, 5)),
        ]
    return [image, row, x], outputs


def half_rounding(k):
    """Each output is far from what float32 would give."""
    L, half = k.layers, {"dtype": "mixed_float16"}
    x = k.Input((3,), name="x")
    large = L.Rescaling(1.0, 4096.0)(x)
    back = L.Rescaling(1.0, -4096.0)
    return [x], [
        back(L.ReLU(**half)(large)),
        back(L.Add(**half)([x, large])),
        L.Rescaling(1.0, -256.0)(L.Rescaling(1.0, 256.0, dtype="mixed_bfloat16")(x)),
    ]


def handed_masks(k):
    """Each branch ends in an average, which shows whether the mask got through."""
    L, o = k.layers, k.ops if is_3(k) else tf
    ids, weights = k.Input((None,), dtype="int32", name="ids"), k.Input((None,), name="weights")
    words = L.Embedding(9, 3, mask_zero=True)(ids)
    inner = k.Input((None, 3), dtype="float64")
    branches = [
        o.cast(words, "float32"),
        o.cast(o.cast(words, "float64"), "float32"),
        o.convert_to_tensor(words),
        k.ops.swapaxes(words, 1, 1) if is_3(k) else tf.add_n([words]),
        o.stop_gradient(words),
        L.Identity()(words),
        L.Activation("tanh", dtype="float64")(words),
        k.Model(inner, L.ReLU()(inner))(words),
    ]
    shares = L.Activation("sigmoid")(weights)
    return [ids, weights], [
        L.Concatenate()([L.GlobalAveragePooling1D()(branch) for branch in branches]),
        L.GlobalAveragePooling1D()(words, mask=shares),
        L.Softmax()(weights, mask=shares),
    ]


def converted_masks(k):
    """Where it is traced, a preprocessing layer that converts its input loses the mask."""
    L = k.layers
    x = k.Input((None, 3), name="padded")
    floats = L.Masking()(x)
    integers = L.Masking(dtype="int32")(L.Rescaling(9.0)(x))
    branches = []
    for masked, dtype in [(floats, "float32"), (floats, "float64"), (integers, "float32")]:
        layers = [L.Rescaling(2.0, 1.0, dtype=dtype), L.Normalization(None, 1.0, 4.0, dtype=dtype)]
        branches += [layer(masked) for layer in [*layers, L.RandomFlip(dtype=dtype)]]
    return [x], [L.GlobalAveragePooling1D()(branch) for branch in branches]


def distributed_mask(k):
    """A mask of numbers reaches the layer within as it is."""
    L = k.layers
    x = k.Input((4, 3), name="x")
    return [x], [L.TimeDistributed(L.Softmax())(L.Softmax()(x, mask=x))]


def attention_masks(k):
    """Masks of more than two axes. Keras 3 gives the value's no axis for the queries, unless the layer is causal."""
    L = k.layers
    ids, x = k.Input((4,), batch_size=1, dtype="int32", name="ids"), k.Input((4, 3), batch_size=1, name="x")
    pairs = L.RepeatVector(4)(L.Rescaling(1.0)(ids)) > L.Dense(4)(x) * 8
    groups = L.Reshape((4, 4, 2))(L.Dense(8)(x))
    outputs = [
        L.Attention()([groups, groups], mask=[pairs, pairs]),
        L.AdditiveAttention()([groups, groups], mask=[pairs, pairs], use_causal_mask=True),
    ]
    if is_3(k):
        outputs.append(L.Attention()([x, x], mask=[ids > 2, pairs]))
    return [ids, x], outputs


def defaults(k):
    """Arguments at which the two versions, or a function and its neighbours, part ways."""
    L, o = k.layers, k.ops if is_3(k) else tf
    x = k.Input((3,), name="x")
    cube = L.Reshape((3, 2))(L.RepeatVector(2)(x))
    outputs = [
        L.Softmax(None)(x),
        L.Multiply()([x, tf.constant([[1.0, 2.0, 3.0]])]),
        *(o.norm(x, order, keepdims=True) for order in (1, np.inf)),
        *(o.norm(cube, order, axis) for order, axis in [(1, (2, 1)), (np.inf, (1, 2)), (3, 1)]),
    ]
    if not is_3(k):
        return [x], [*outputs, tf.nn.softmax(x, None), tf.reduce_logsumexp(x, [])]
    return [x], [
        *outputs,
        *(function(cube, axis) for function in (o.softmax, o.log_softmax) for axis in (None, (0, 2))),
        o.normalize(x, None),
        o.normalize(cube, 1, 1),
        o.norm(cube, -1, (1, 2)),
        o.roll(x, 2),
        o.roll(cube, 1, (1, 2)),
        o.diff(x, 2),
        o.one_hot(o.argsort(x), 3, -2),
        o.einsum("...a,...b->...ab", o.swapaxes(cube, 0, 1), x),
    ]


def surprises(k):
    """What Keras does by accident, and a model that it trained relies on."""
    L = k.layers
    ids, x = k.Input((6,), dtype="int32", name="ids"), k.Input((6, 3), name="padded")
    words = L.Embedding(9, 3, mask_zero=True)(ids)
    outputs = [
        L.Bidirectional(L.SimpleRNN(2, return_sequences=True, unroll=True))(words),
        L.GlobalAveragePooling1D()(L.SimpleRNN(2, return_sequences=True)(x, mask=ids > 4)),
        L.MultiHeadAttention(1, 2, dtype="float64")(words, L.Dense(2)(x)),
        L.TimeDistributed(L.Dense(2, dtype="float64"))(x),
        L.TimeDistributed(L.ReLU(), dtype="float64")(x),
    ]
    if not is_3(k):
        outputs.append(L.SimpleRNN(3)(x, mask=tf.constant([[True, False] * 3]), initial_state=[x[:, 0]]))
        clips = L.MultiHeadAttention(1, 2, output_shape=(2, 1))(words, words)
        outputs.append(L.ConvLSTM1D(1, 1, return_sequences=True, zero_output_for_mask=True)(clips))
        return [ids, x], [*outputs, L.LayerNormalization([2, 1])(x)]
    outputs.append(L.SimpleRNN(2, go_backwards=True, zero_output_for_mask=True, unroll=True)(words))
    return [ids, x], [*outputs, L.Activation("sparsemax")(x), L.GroupQueryAttention(2, 2, 1)(x, x)]


def bare_layers(k):
    """Layers that save as little in an .h5 file as a function does."""
    x = k.Input((2, 3), name="x")
    return [x], [k.layers.Discretization([0.0, 1.0])(k.layers.SpatialDropout1D(0.5)(x))]


def training(k):
    """Keras 3.16 lets training=True hold for later layers, in the order in which it takes them."""
    L = k.layers
    x = k.Input((None, 3), name="padded")
    before = L.BatchNormalization()(x)
    after = L.BatchNormalization()(L.Dropout(0.0)(L.BatchNormalization()(before), training=True))
    inner = k.Input((None, 3))
    nested = k.Model(inner, L.BatchNormalization()(L.BatchNormalization()(inner), training=False))
    outputs = [after, L.BatchNormalization()(L.ReLU()(before)), nested(after, training=True)]
    return [x], [*outputs, L.BatchNormalization()(L.Masking()(x), training=True)] if is_3(k) else outputs


def shared_state(k):
    """Keras takes the two calls in the other order than they were made in, and the state goes from one to the other."""
    L = k.layers
    x = k.Input((3, 2), batch_size=2, name="x")
    shared = L.GRU(2, stateful=True, return_sequences=True)
    first = shared(x)
    second = shared(L.Dense(2)(x))
    return [x], [L.Subtract()([second, L.ELU()(L.ELU()(L.ELU()(first)))])]


def noise(k):
    L = k.layers
    x = k.Input((4, 4, 4), name="x")
    layers = [
        L.Dropout(0.25, name="plain"),
        L.Dropout(0.5, (None, 1, 4, 1), name="shaped"),
        L.SpatialDropout2D(0.5, "channels_first", name="spatial"),
        L.AlphaDropout(0.25, name="alpha"),
        L.GaussianDropout(0.25, name="scaled"),
        L.GaussianNoise(0.75, name="added"),
    ]
    attended = L.Attention(dropout=0.5, name="attention")([x, x], return_attention_scores=True, training=True)
    return [x], [*(layer(x, training=True) for layer in layers), attended[1]]


def recurrent_dropout(k):
    x = k.Input((None, 2), name="x")
    return [x], [k.layers.SimpleRNN(2, recurrent_dropout=0.5)(x, training=True)]


def masked_stack(k, sequential=False):
    """Whether the second LSTM sees the mask depends on the version of Keras."""
    L = k.layers
    ids = k.Input((None,), dtype="int32", name="ids")
    layers = [L.Embedding(9, 2, mask_zero=True, name="words"), L.LSTM(2, return_sequences=True), L.LSTM(2, name="y")]
    if sequential:
        return k.Sequential([ids, *layers])
    return k.Model([ids], layers[2](layers[1](layers[0](ids))))


def attended_masks(k):
    """From Keras 3.8, attention takes the mask off its input, and nothing in the architecture tells 3.7 from 3.8."""
    L = k.layers
    ids = k.Input((6,), dtype="int32", name="ids")
    words = L.Embedding(9, 2, mask_zero=True)(ids)
    return [ids], [L.Multiply(name="y")([words, L.MultiHeadAttention(1, 2)(words, words)])]


def cut(k):
    """What a cut at `frames` is fed, and what it gives."""
    L = k.layers
    x = k.Input((None, 2), name="padded")
    frames = L.Masking(name="frames")(x)
    return [x], [frames, L.GRU(2, name="steps")(frames), L.Dense(2, name="rows")(frames)]
