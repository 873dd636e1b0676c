"""Models that between them call every built-in layer. Each takes Keras 2 or 3, and gives its inputs and outputs."""

import numpy as np


def is_3(k):
    return hasattr(k, "ops")


def core(k):
    L = k.layers
    x, ids = k.Input((None, 4), name="x"), k.Input((None,), dtype="int32", name="ids")
    y = x
    for layer in (L.Dropout, L.GaussianDropout, L.GaussianNoise, L.AlphaDropout, L.SpatialDropout1D):
        y = layer(0.5)(y)
    y = L.Identity()(L.ActivityRegularization(l2=0.1)(y))
    outputs = [
        L.Dense(3, "tanh", kernel_constraint="max_norm", kernel_regularizer="l2")(y),
        L.Dense(2, L.LeakyReLU(0.1), use_bias=False)(x),
        L.EinsumDense("abc,cde->abde", (None, 2, 3), "relu", bias_axes="d")(x),
        L.Embedding(9, 3)(ids),
        L.ReLU(1.5, 0.2, 0.3)(x),
        L.ReLU(0.6)(x),
        L.ELU(0.7)(x),
        L.LeakyReLU()(x),
        L.PReLU(shared_axes=[1])(x),
        L.Softmax(1)(x),
        L.Softmax([1, 2])(x),
    ]
    names = "elu exponential gelu hard_sigmoid mish selu softmax softplus softsign swish".split()
    if is_3(k):
        names += "celu glu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 soft_shrink".split()
        names += "sparse_plus sparse_sigmoid sparsemax squareplus tanh_shrink".split()
        tied, untied = L.ReversibleEmbedding(9, 4), L.ReversibleEmbedding(9, 4, tie_weights=False, logit_soft_cap=0.5)
        outputs += [layer(layer(ids), reverse=True) for layer in (tied, untied)]
        outputs += [L.SpectralNormalization(L.Dense(2))(x), L.TernaryDense(3)(x), L.TernaryDense(3, threshold=0.3)(x)]
    else:
        outputs += [L.ThresholdedReLU(0.4)(x)]
    wide = L.Rescaling(3.0)(x)
    return [x, ids], [*outputs, L.Concatenate()([L.Activation(name)(wide) for name in names])]


def convolutions(k):
    L = k.layers
    a, b = k.Input((None, 4), name="a"), k.Input((None, None, 2), name="b")
    c = k.Input((3, 4, 3, 2), name="c")
    outputs = [
        L.Conv1D(3, 3, padding="causal", dilation_rate=2, activation="relu")(a),
        L.Conv1D(4, 2, 2, "same", groups=2)(a),
        L.Conv2D(3, (2, 3), (2, 1), "same")(L.SpatialDropout2D(0.5)(b)),
        L.Conv3D(2, (2, 3, 1), (1, 2, 1), "same")(L.SpatialDropout3D(0.5)(c)),
        L.DepthwiseConv1D(3, 2, "same", 2)(a),
        L.DepthwiseConv2D((2, 3), dilation_rate=(2, 1), depth_multiplier=2)(b),
        L.SeparableConv1D(3, 2, depth_multiplier=2)(a),
        L.SeparableConv2D(3, 3, 2, "same", activation="tanh")(b),
        L.Conv1DTranspose(2, 2, 3)(a),
        L.Conv1DTranspose(2, 3, padding="same", dilation_rate=2)(a),
        L.Conv2DTranspose(1, (3, 4), 2, "same")(b),
        L.Conv2DTranspose(1, (3, 2), 2, "same", output_padding=(0, 1))(b),
        L.Conv3DTranspose(1, 2, (2, 1, 1), output_padding=None)(c),
    ]
    if not is_3(k):
        d, e = L.Reshape((6, 6, 2))(c), L.Reshape((12, 6))(c)
        outputs += [
            L.Conv2D(2, 2, use_bias=False)(c),
            L.LocallyConnected1D(2, 3, 2)(e),
            L.LocallyConnected2D(2, (3, 2), (1, 3), activation="tanh")(d),
            L.LocallyConnected2D(2, 2, 2, data_format="channels_first")(d),
        ]
    return [a, b, c], outputs


def spatial(k):
    """Pools, pads, crops and enlargements in each rank."""
    L = k.layers
    inputs = [k.Input((None, 2), name="a"), k.Input((None, 5, 2), name="b"), k.Input((3, 4, 3, 1), name="c")]
    outputs = []
    for rank, x in enumerate(inputs, 1):
        margins = [(1, 2), ((0, 1), (2, 0)), ((1, 0), (0, 2), (1, 1))][rank - 1]
        outputs += [
            getattr(L, f"MaxPooling{rank}D")(2)(x),
            getattr(L, f"AveragePooling{rank}D")(3, 2, "same")(x),
            getattr(L, f"GlobalMaxPooling{rank}D")(keepdims=True)(x),
            getattr(L, f"GlobalAveragePooling{rank}D")(data_format="channels_first" if rank == 2 else None)(x),
            getattr(L, f"ZeroPadding{rank}D")(margins)(x),
            getattr(L, f"Cropping{rank}D")(margins)(x),
            getattr(L, f"UpSampling{rank}D")([3, (1, 2), (2, 1, 2)][rank - 1])(x),
        ]
    a, b, c = inputs
    line, plane = L.Reshape((-1, 4))(c), L.Reshape((6, 6, 1))(c)
    outputs += [
        L.UpSampling2D((2, 3), interpolation="bilinear")(b),
        L.UpSampling2D(2, interpolation="bicubic")(plane),
        L.ZeroPadding2D(1, "channels_first")(b),
        L.Flatten()(a),
        L.Flatten("channels_first")(c),
        L.Permute((3, 1, 2))(b),
        L.RepeatVector(2)(L.Flatten()(line)),
    ]
    if is_3(k):
        for kind in ("Max", "Average"):
            for rank, (x, size) in enumerate([(line, 4), (plane, (3, 2)), (c, (2, 2, 2))], 1):
                outputs.append(getattr(L, f"Adaptive{kind}Pooling{rank}D")(size)(x))
    return inputs, outputs


def channels_first(k):
    L, first = k.layers, {"data_format": "channels_first"}
    x = k.Input((2, None, 5), name="x")
    y = L.BatchNormalization(axis=1)(L.Conv2D(3, (2, 3), padding="same", **first)(x))
    y = L.UpSampling2D(2, **first)(L.MaxPooling2D(2, padding="same", **first)(y))
    y = L.SeparableConv2D(2, 2, **first)(L.Cropping2D((1, 0), **first)(y))
    return [x], [L.Conv2DTranspose(2, 3, 2, **first)(L.AveragePooling2D(2, 1, **first)(y))]


def normalizations(k):
    L = k.layers
    x, y = k.Input((None, 3, 4), name="x"), k.Input((None, 3, 4), name="y")
    row, other = L.GlobalMaxPooling2D()(x), L.GlobalAveragePooling2D()(y)
    outputs = [
        L.BatchNormalization()(x),
        L.BatchNormalization(2, center=False, epsilon=0.1)(x),
        L.BatchNormalization(scale=False)(x, training=not is_3(k)),
        L.LayerNormalization()(x),
        L.LayerNormalization([2, 3], scale=False)(x),
        L.LayerNormalization(2, center=False)(x),
        L.GroupNormalization(2)(x),
        L.GroupNormalization(-1, 2)(x),
        L.UnitNormalization([2, 3])(x),
        *(layer()([x, y]) for layer in (L.Subtract, L.Maximum, L.Minimum, L.Multiply)),
        L.Add()([x, row]),
        L.Average()([x, y, x]),
        L.Concatenate(2)([x, y]),
        L.Dot(1, normalize=True)([row, other]),
        L.Dot((1, 2))([row, L.Reshape((-1, 4))(y)]),
        L.Dot((2, 2))([L.Reshape((-1, 4))(x), L.Reshape((-1, 4))(y)]),
    ]
    if is_3(k):
        outputs += [L.RMSNormalization()(x), L.LayerNormalization(rms_scaling=True)(x)]
    return [x, y], outputs


def preprocessing(k):
    L = k.layers
    x, image = k.Input((3,), name="x"), k.Input((6, 5, 3), name="image")
    ids, free = k.Input((3,), dtype="int32", name="ids"), k.Input((None, None, 1), name="free")
    adapted = L.Normalization()
    adapted.adapt(np.random.default_rng(1).normal(1, 2, (20, 3)))
    augmented = L.RandomCrop(6, 5)(L.RandomTranslation(0.1, 0.1)(L.RandomFlip()(image)))
    scaled = ["Brightness", "Contrast", "Rotation", "Zoom"]
    plain = []
    if is_3(k):
        scaled += ["ColorDegeneration", "Hue", "Saturation", "Sharpness", "Shear"]
        plain += ["AugMix", "CutMix", "MixUp", "RandAugment", "AutoContrast", "Solarization"]
        plain += [f"Random{name}" for name in "ColorJitter ElasticTransform Erasing GaussianBlur Grayscale".split()]
        plain += ["RandomInvert", "RandomPerspective"]
        augmented = L.RandomPosterization(4)(augmented)
    else:
        scaled += ["Height", "Width"]
    for layer in [getattr(L, f"Random{name}")(0.2) for name in scaled] + [getattr(L, name)() for name in plain]:
        augmented = layer(augmented)
    outputs = [
        augmented,
        L.Rescaling([1.0, 2.0, 3.0], -0.5)(image),
        adapted(x),
        L.Normalization(mean=[1.0, 2.0, 3.0], variance=[0.5, 1.0, 4.0], invert=True)(image),
        L.Normalization(None, 0.5, 2.0)(x),
        L.Resizing(4, 7)(free),
        L.Resizing(3, 5, "nearest", crop_to_aspect_ratio=True)(free),
        L.CenterCrop(3, 2)(image),
        L.CenterCrop(7, 4)(image),
        L.Discretization([-0.5, 0.0, 1.0])(x),
        L.Discretization([-0.5, 0.0, 1.0], output_mode="multi_hot")(x),
        *(L.CategoryEncoding(9, mode)(ids) for mode in ("multi_hot", "count")),
    ]
    if not is_3(k):
        return [x, image, ids, free], [*outputs, L.CenterCrop(6, 4)(free), L.RandomCrop(3, 4)(image)]
    sound = k.Input((40, 2), name="sound")
    outputs += [
        L.CategoryEncoding(9, "one_hot")(ids),
        L.Resizing(4, 9, pad_to_aspect_ratio=True, fill_value=0.5)(image),
        L.Pipeline([L.Rescaling(2.0), L.CenterCrop(2, 2)])(image),
        *(L.STFTSpectrogram(mode, 8, 6, 8)(sound) for mode in ("log", "psd", "real")),
        L.STFTSpectrogram("stft", 6, 6, 8, padding="same", expand_dims=True)(sound),
        L.MelSpectrogram(16, 12, 10, sampling_rate=800, num_mel_bins=3)(L.Flatten()(sound)),
        L.MelSpectrogram(16, 12, 11, "hamming", 800, 3, power_to_db=False, mag_exp=1.0)(L.Flatten()(sound)),
    ]
    return [x, image, ids, free, sound], outputs


def lookups(k):
    L = k.layers
    ids = k.Input((5,), dtype="int32", name="ids")
    adapted = L.IntegerLookup()
    adapted.adapt(np.array([7, 7, 2, 5, 5, 5]))
    return [ids], [
        adapted(ids),
        L.IntegerLookup(vocabulary=[8, 3, 1], mask_token=5, num_oov_indices=3)(ids),
        L.IntegerLookup(vocabulary=[8, 3, 1], mask_token=5, output_mode="count")(ids),
    ]


def attention(k):
    L = k.layers
    x, memory = k.Input((None, 4), name="x"), k.Input((None, 4), name="memory")
    grid = k.Input((2, 3, 4), name="grid")
    outputs = [
        *L.Attention(use_scale=True)([x, memory], return_attention_scores=True),
        L.Attention(use_scale=True, score_mode="concat")([x, x, x], use_causal_mask=True),
        L.AdditiveAttention()([x, memory]),
        L.MultiHeadAttention(2, 3, 2, output_shape=(2, 3))(x, memory, L.Dense(3)(memory)),
        L.MultiHeadAttention(2, 2, use_bias=False)(x, x, use_causal_mask=True),
        *L.MultiHeadAttention(2, 2)(grid, grid, return_attention_scores=True),
        L.MultiHeadAttention(2, 2, attention_axes=[2])(grid, grid),
    ]
    if is_3(k):
        outputs += [
            L.MultiHeadAttention(2, 2, use_gate=True, sliding_window=2)(x, x),
            L.GroupQueryAttention(2, 4, 2)(x, memory, use_causal_mask=True),
        ]
    return [x, memory, grid], outputs


def recurrent(k):
    """Layers that are each exactly an RNN, a GRU or an LSTM."""
    L, both = k.layers, {"return_sequences": True, "return_state": True}
    x, h = k.Input((None, 2), name="x"), k.Input((3,), name="h")
    c = L.Dense(3)(h)
    outputs = [
        *L.SimpleRNN(3, "relu", go_backwards=True, **both)(x, initial_state=h),
        *L.GRU(3, reset_after=False, recurrent_activation="hard_sigmoid", **both)(x, initial_state=h),
        *L.LSTM(3, use_bias=False, **both)(x, initial_state=[h, c]),
        L.RNN([L.LSTMCell(3), L.GRUCell(2), L.SimpleRNNCell(4)], go_backwards=True)(x),
        *L.Bidirectional(L.LSTM(3, **both), "ave")(x, initial_state=[h, c, c, h]),
        *L.Bidirectional(L.GRU(2, go_backwards=not is_3(k), return_sequences=True), None)(x),
        L.Bidirectional(L.GRU(2), "mul", backward_layer=L.LSTM(2, go_backwards=True))(x),
    ]
    if not is_3(k):
        outputs += [L.GRU(3, time_major=True, return_sequences=True)(x)]
    return [x, h], outputs


def scanned(k):
    """Recurrent layers that no single operator computes."""
    L = k.layers
    x, clip = k.Input((None, 2), name="x"), k.Input((None, 4, 3, 2), name="clip")
    h = L.GlobalAveragePooling1D()(x)
    output, state = L.LSTMCell(2)(h, [h, h])
    outputs = [
        output,
        state[1],
        L.LSTM(3, "swish", return_sequences=True)(x),
        L.Bidirectional(L.GRU(2, "gelu", reset_after=False), "sum")(x),
        L.ConvLSTM1D(2, 2, go_backwards=True, return_sequences=True)(L.Reshape((-1, 12, 2))(clip)),
        *L.ConvLSTM2D(2, (3, 2), padding="same", dilation_rate=(2, 1), return_state=True)(clip),
        L.ConvLSTM3D(1, (2, 2, 1), (2, 1, 1))(L.Reshape((-1, 4, 3, 2, 1))(clip)),
        L.TimeDistributed(k.Sequential([L.Conv2D(2, 2), L.BatchNormalization(), L.Flatten()]))(clip),
    ]
    return [x, clip], outputs


def stateful(k):
    L = k.layers
    x = k.Input((None, 2), batch_size=2, name="x")
    y = L.LSTM(3, stateful=True, return_sequences=True)(x)
    return [x], [y, L.GRU(2, stateful=True)(y)]


def masked_recurrences(k):
    L, both = k.layers, {"return_sequences": True, "return_state": True}
    ids, h = k.Input((None,), dtype="int32", name="ids"), k.Input((3,), name="h")
    x = L.Embedding(9, 2, mask_zero=True)(ids)
    outputs = [
        *L.GRU(3, **both)(x, initial_state=h),
        *L.SimpleRNN(3, **both)(x, initial_state=h, mask=k.ops.not_equal(ids, 0) if is_3(k) else None),
        L.SimpleRNN(2)(L.LSTM(2, return_sequences=True)(x)),
        L.GRU(2, go_backwards=True, return_sequences=True)(x),
        L.SimpleRNN(2, zero_output_for_mask=True)(x),
        L.GRU(2)(L.TimeDistributed(L.Dense(2))(L.Bidirectional(L.SimpleRNN(2, return_sequences=True))(x))),
        L.RNN([L.GRUCell(2), L.SimpleRNNCell(2)], return_sequences=True)(x),
    ]
    return [ids, h], outputs


def masks(k):
    """Each branch ends in an average, which shows the mask that reached it."""
    L = k.layers
    ids, x = k.Input((None,), dtype="int32", name="ids"), k.Input((None, 3), name="padded")
    words, frames, plain = L.Embedding(9, 3, mask_zero=True)(ids), L.Masking()(x), L.Dense(3)(x)
    own = [L.Embedding(9, 3, mask_zero=True)(ids) for _ in range(2)]
    branches = [
        *(layer()([words, frames]) for layer in (L.Add, L.Multiply, L.Maximum, L.Concatenate)),
        L.Add()([words, plain]),
        L.Concatenate()([words, plain]),
        L.Conv1D(2, 1)(frames),
        k.Sequential([L.Dense(2), L.Dropout(0.5), L.LayerNormalization()])(frames),
        L.Attention()([words, frames]),
        L.Add()([own[0], L.MultiHeadAttention(2, 2)(own[0], own[0])]),
        L.MultiHeadAttention(1, 2, dropout=0.1)(own[1], L.Masking()(x)),
    ]
    averages = L.Concatenate()([L.GlobalAveragePooling1D()(branch) for branch in branches])
    return [ids, x], [averages, L.Concatenate()(branches[1:3] + branches[-3:])]


def early_masks(k):
    """As much of `masks` as every Keras 3 can run, which takes fixed sizes."""
    L = k.layers
    ids, x = k.Input((6,), 4, dtype="int32", name="ids"), k.Input((6, 3), 4, name="padded")
    words, frames = L.Embedding(9, 3, mask_zero=True)(ids), L.Masking()(x)
    own = L.Embedding(9, 3, mask_zero=True)(ids)
    attended = L.MultiHeadAttention(2, 2)(own, own)
    branches = [layer()([words, frames]) for layer in (L.Add, L.Multiply, L.Concatenate)]
    branches += [L.Add()([words, L.Dense(3)(x)]), L.Add()([own, attended])]
    return [ids, x], [L.Concatenate()([L.GlobalAveragePooling1D()(branch) for branch in branches]), attended]


def nesting(k, across=True):
    """Models within models, frozen and shared layers, and dictionaries for inputs and outputs.

    Keras 2 writes a broken .h5 file where a layer is shared `across` models.
    """
    L = k.layers
    shared, inner = L.Dense(3, "tanh"), k.Input((3,))
    frozen = k.Sequential([k.Input((3,)), L.Dense(3, trainable=False), L.BatchNormalization(), L.Dense(3)])
    pair = k.Model(inner, [shared(frozen(inner)), L.BatchNormalization()(shared(inner))])
    a, b = k.Input((3,), name="a"), k.Input((3,), name="b")
    first, second = pair(a), pair(shared(b) if across else b)
    return {"b": b, "a": a}, {"z": second[1], "y": L.Dense(2)(L.Add()([*first, second[0]]))}


def mixed_precision(k):
    L = k.layers
    x = k.Input((None, 3), name="x")
    y = L.Dense(4, "tanh", dtype="mixed_float16")(x)
    return [x], [y, L.Softmax(dtype="float32")(y), L.Dense(2, dtype="float64")(x)]


def applications(k):
    """The layers that keras.applications defines."""
    from keras.src.applications import convnext, inception_resnet_v2

    x = k.Input((4,), name="x")
    y = convnext.StochasticDepth(0.5)(convnext.LayerScale(0.1, 4)(x))
    return [x], [inception_resnet_v2.CustomScaleLayer(0.17)([x, y])]
