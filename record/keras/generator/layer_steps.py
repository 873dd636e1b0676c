"""Steps that call a layer. Keras refuses many of them, and those are dropped."""

import numpy as np
from choices import Code

FLAG = [True, False]
LAYOUTS = ["channels_last", "channels_last", "channels_first"]
ACTIVATIONS = "linear relu tanh sigmoid elu selu softplus softsign hard_sigmoid gelu swish mish exponential softmax"
ACTIVATIONS_3 = """celu glu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 soft_shrink
    sparse_plus sparse_sigmoid sparsemax squareplus tanh_shrink"""


def activation(c):
    return c.word(f"{ACTIVATIONS} {ACTIVATIONS_3}" if c.is_3 and c.chance(0.5) else ACTIVATIONS)


def policy(c, integers=False):
    if integers and c.chance(0.3) and c.fits(dtype := c.word("uint8 int32")):
        return f", dtype='{dtype}'"
    if c.precision != "float32" and c.chance(0.6):
        return f", dtype='{c.word('mixed_ mixed_ -').strip('-')}{c.precision}'"
    return ", dtype='float64'" * c.chance(0.05)


def layer(c, name, arguments="", call=None, integers=False):
    source = f"L.{name}({(str(arguments) + policy(c, integers)).strip(', ')})"
    training = f", training={c.pick(True, True, False)}" if c.trains and c.chance(0.5) else ""
    return source, f"f({call or c.x}{training})"


def rate(c):
    """Random numbers cannot be compared, so a model that trains drops nothing."""
    return 0.0 if c.trains else 0.3


def spatial_rank(c):
    return min(max(c.rank - 2, 1), 3)


def given_mask(c, dims, name="mask"):
    """Now and then, a mask that the call names: a tensor of any type, or a constant."""
    # A mask of floats may be multiplied by 1e9, so it must be exact.
    masks = [y for y in c.known if y.data.shape == dims and (y.name[0] == "x" or "float" not in y.data.dtype.name)]
    if c.chance(0.05):
        return f", {name}=tf.constant({c.array(1, *dims[1:], dtypes=['int32'])} > 1)"
    return f", {name}={c.pick(*masks)}" if masks and c.chance(0.4) else ""


def mask_maker(c):
    if c.rank == 2:
        return layer(c, "Embedding", f"7, {c.count(2, 4)}, mask_zero={c.chance(0.9)}")
    return layer(c, "Masking", c.pick("", "", "", "1.0", "-1", "0.25"))


def dense(c):
    options = c.some(activation=[activation(c), Code("L.LeakyReLU(0.1)")], use_bias=FLAG)
    inner = f"L.Dense({c.count(1, 4)}{options}{policy(c)})"
    return c.pick(
        *[layer(c, "Dense", f"{c.count(1, 4)}{options}")] * 3,
        layer(c, "EinsumDense", f"'...c,cd->...d', {c.count()}{c.some(bias_axes=['d'])}"),
        layer(c, "TimeDistributed", inner),
        layer(c, "SpectralNormalization", inner) if c.is_small(c.x) else None,
    )


def activating(c):
    limits = c.some(max_value=[0.5, 2, 6, 2.5], negative_slope=[0.0, 0.25], threshold=[0.0, 0.5, 1.0])
    return c.pick(
        *[layer(c, "Activation", repr(activation(c)), integers=True)] * 3,
        layer(c, "ReLU", limits, integers=True),
        layer(c, c.word("LeakyReLU ELU ThresholdedReLU"), c.pick("", "0.5", "0.0", "2.0")),
        layer(c, "PReLU", c.some(shared_axes=[[1], [c.rank - 1]])),
    )


def softmax(c):
    return layer(c, "Softmax", c.some(axis=[c.axis(), c.axes(1), None]), f"{c.x}{given_mask(c, c.dims)}")


def passing(c):
    return c.pick(
        *[layer(c, c.word("Dropout AlphaDropout GaussianDropout GaussianNoise"), rate(c))] * 2,
        (f"L.SpatialDropout{spatial_rank(c)}D({rate(c)})", f"f({c.x})"),
        *[layer(c, c.word("Identity ActivityRegularization"), integers=True)] * 2,
    )


def convolution(c):
    rank = spatial_rank(c)
    name = c.word("Conv#D Conv#D Conv#DTranspose DepthwiseConv#D SeparableConv#D LocallyConnected#D")
    stride = c.pick("strides", "dilation_rate")
    options = c.some(
        padding=["same", "same", "valid", "causal" if rank == 1 else "same"],
        activation=[activation(c)],
        use_bias=FLAG,
        data_format=LAYOUTS,
        **{stride: [c.counts(rank), c.count()]},
        **({"depth_multiplier": [2]} if name.startswith(("Depth", "Sep")) else {}),
        **({"output_padding": [0, 1]} if "Transpose" in name else {}),
    )
    groups = ", groups=2" * (name == "Conv#D" and c.chance(0.2))
    filters = "" if name.startswith("Depth") else f"{c.pick(1, 2, 4)}, "
    return layer(c, name.replace("#", str(rank)), f"{filters}{c.counts(rank)}{options}{groups}")


def average(c):
    if c.overflows("sum"):
        return None
    options = c.some(keepdims=FLAG, data_format=LAYOUTS)
    return layer(c, "GlobalAveragePooling1D", options, f"{c.x}{given_mask(c, c.dims[:2])}")


def pooling(c):
    rank, kind, layout = spatial_rank(c), c.word("Max Average"), c.some(data_format=LAYOUTS)
    if kind == "Average" and c.overflows("mean"):
        return None
    window = c.some(strides=[c.counts(rank), None], padding=["same", "valid"])
    return c.pick(
        layer(c, f"{kind}Pooling{rank}D", f"{c.counts(rank)}{window}{layout}"),
        layer(c, f"Global{kind}Pooling{rank}D", c.some(keepdims=FLAG) + layout, integers=True),
        layer(c, f"Adaptive{kind}Pooling{rank}D", f"{c.counts(rank)}{layout}"),
    )


def normalization(c):
    # Keras loses the offset beside a large mean. Among floats, the disturbed copies show that.
    if "int" in c.x.data.dtype.name and np.abs(c.x.data.astype(float)).max() > 255:
        return None
    affine = c.some(center=FLAG, scale=FLAG, epsilon=[1e-5, 0.1])
    # Its result has no bound, and Keras casts that to the input's type.
    scaling = {"rms_scaling": FLAG} if c.is_3 and "float" in c.x.data.dtype.name else {}
    return c.pick(
        *[layer(c, "BatchNormalization", affine + c.some(axis=[c.axis(1)], trainable=FLAG))] * (4 if c.trains else 1),
        layer(c, "LayerNormalization", affine + c.some(axis=[c.axis(1), c.axes(1)], **scaling)),
        layer(c, "GroupNormalization", f"{c.pick(1, 2, -1)}{affine}{c.some(axis=[c.axis(1)])}"),
        layer(c, "RMSNormalization", c.some(axis=[c.axis(1), c.axes(1)], epsilon=[0.1])),
        layer(c, "UnitNormalization", c.some(axis=[c.axis(1), c.axes(1)])),
    )


def merge(c):
    operands = [c.x, *(c.like() for _ in range(c.pick(1, 1, 2)))]
    if c.chance(0.05):
        operands[-1] = Code(f"tf.constant({c.array(1, *c.dims[1:], dtypes=['float32'])})")
    c.rng.shuffle(operands)
    dot = layer(c, "Dot", f"{c.pick(c.axis(1), (c.axis(1), c.axis(1)))}{c.some(normalize=FLAG)}", operands[:2])
    return c.pick(
        *[layer(c, c.word("Add Subtract Multiply Average Maximum Minimum"), "", operands, integers=False)] * 4,
        *[layer(c, "Concatenate", c.some(axis=[c.axis(1)]), operands)] * 2,
        dot if all(isinstance(y, Code) or c.is_small(y) for y in operands) else None,
    )


def reshaping(c):
    rank, layout = spatial_rank(c), c.some(data_format=LAYOUTS)
    margins = c.pick(c.count(0, 2), tuple(c.counts(2, 0, 2) for _ in range(rank)) if rank > 1 else c.counts(2, 0, 2))
    method = c.some(interpolation=c.methods("bicubic")) * (rank == 2)
    return c.pick(
        layer(c, "Reshape", c.pick((-1,), (-1, c.dims[-1]), (1, -1, 1), c.dims[:0:-1]), integers=True),
        layer(c, "Flatten", layout),
        layer(c, "Permute", c.order(1)),
        layer(c, "RepeatVector", c.count()),
        layer(c, f"{c.word('ZeroPadding Cropping')}{rank}D", f"{margins}{layout * (rank > 1)}"),
        layer(c, f"UpSampling{rank}D", f"{c.counts(rank) if rank > 1 else c.count()}{method}{layout * (rank > 1)}"),
    )


def cell_options(c, name):
    return c.some(
        activation=["tanh", "relu", "linear", activation(c)],
        use_bias=FLAG,
        dropout=[rate(c)],
        **({"recurrent_activation": ["sigmoid", "hard_sigmoid"]} if name != "SimpleRNN" else {}),
        **({"reset_after": FLAG} if name == "GRU" else {}),
    )


def recurrent(c):
    name, units = c.word("SimpleRNN GRU LSTM"), c.count(1, 4)
    options = f", return_sequences={c.chance(0.7)}" + c.some(go_backwards=FLAG, zero_output_for_mask=FLAG)
    options += ", return_state=True" * c.chance(0.2) + ", unroll=True" * c.chance(0.1)
    options += ", stateful=True" * c.chance(0.2)
    call = f"{c.x}{given_mask(c, c.dims[:2])}"
    if c.rank > 3:
        window = c.some(padding=["same"], strides=[1, 2], data_format=LAYOUTS)
        return layer(c, f"ConvLSTM{c.rank - 3}D", f"2, {c.counts(c.rank - 3)}{window}{options}")
    if c.chance(0.15):
        cells = [Code(f"L.{kind}Cell({c.count()}{cell_options(c, kind)})") for kind in (name, c.word("GRU LSTM"))]
        return layer(c, "RNN", f"{c.pick(cells, cells[0])}{options}", call)
    state = c.tensor(lambda dims: len(dims) == 2 and dims[0] == c.dims[0])
    is_twofold = c.chance(0.3)
    if state.data.ndim == 2 and c.chance(0.5):
        units = state.data.shape[1]
        call += f", initial_state={[state] * (1 + (name == 'LSTM')) * (1 + is_twofold)}"
    arguments = f"{units}{cell_options(c, name)}{options}"
    if not is_twofold:
        return layer(c, name, arguments, call)
    dtype = policy(c)
    merge_mode = c.some(merge_mode=["sum", "mul", "ave", "concat", None])
    return f"L.Bidirectional(L.{name}({arguments}{dtype}){merge_mode}{dtype})", f"f({call})"


def attention(c):
    # A row that is all hidden depends on how its scores are rounded, and onnxruntime leaves float16 unrounded.
    if c.form == "export" and c.precision == "float16":
        return None
    memory = c.tensor(lambda dims: len(dims) == c.rank and dims[0] == c.dims[0])
    keywords = c.some(use_causal_mask=FLAG) + ", return_attention_scores=True" * c.chance(0.2)
    dropout = c.some(dropout=[rate(c)])
    if c.chance(0.4):
        if not c.is_small(c.x, memory):
            return None
        options = c.some(use_scale=FLAG) + dropout
        name = c.pick("AdditiveAttention", "Attention", "Attention")
        mode = c.some(score_mode=["dot", "concat"]) * (name == "Attention")
        return layer(c, name, options + mode, f"{[c.x, memory, memory][: c.count(2, 3)]}{keywords}")
    keywords += given_mask(c, (*c.dims[:2], *memory.data.shape[1:2]), "attention_mask")
    call = f"{c.x}, {memory}{f', {memory}' * c.chance(0.2)}{keywords}"
    options = dropout + c.some(use_bias=FLAG)
    if c.is_3 and c.chance(0.2):
        options += c.some(use_gate=FLAG, sliding_window=[2])
    if c.is_3 and c.chance(0.25):
        return layer(c, "GroupQueryAttention", f"2, {c.pick(2, 4)}, {c.pick(1, 2)}{options}", call)
    options += c.some(value_dim=[1, 3], output_shape=[(2,), (2, 2)], attention_axes=[(1,), (c.rank - 2,)])
    return layer(c, "MultiHeadAttention", f"{c.count()}, {c.count()}{options}", call)


def distributed(c):
    inner = c.pick(
        "L.Conv1D(2, 2)", "L.LSTM(2)", "L.Flatten()", "L.Masking()", "L.BatchNormalization()", "L.Activation('relu')",
        "L.GlobalAveragePooling1D()", "L.Embedding(7, 2, mask_zero=True)", "L.Softmax()",
        "k.Sequential([L.Dense(2), L.LayerNormalization()])",
    )  # fmt: skip
    return layer(c, "TimeDistributed", inner)


def preprocessing(c):
    width, modes = c.dims[-1], ["one_hot", "multi_hot", "count"]
    row = [c.pick(0.5, 1.0, 2.0, 3) for _ in range(width)]
    lookup = c.some(mask_token=[0, 2], num_oov_indices=[1, 3], output_mode=["int", *modes])
    return c.pick(
        layer(c, "Rescaling", f"{c.pick(2, 0.5, 1 / 255, row)}{c.some(offset=[-1, 0.5, row])}", integers=True),
        layer(c, "Normalization", c.pick("", f"mean={row}, variance={row}", "None, 1.0, 4.0") + c.some(invert=FLAG)),
        (f"L.Discretization([-1.0, 0.0, 0.3, 2.0]{c.some(output_mode=modes, dtype=['float64'])})", f"f({c.x})"),
        layer(c, "CategoryEncoding", f"7{c.some(output_mode=modes)}", integers=True),
        (f"L.IntegerLookup(vocabulary=[5, 3, 1]{lookup})", f"f({c.x})"),
    )


def imaging(c):
    size = f"{c.count(1, 7)}, {c.count(1, 7)}"
    fit = c.pick("", "", ", crop_to_aspect_ratio=True", ", pad_to_aspect_ratio=True, fill_value=1.5")
    augmentation = c.pick(("RandomFlip", ""), ("RandomRotation", 0.2), ("RandomContrast", 0.2), ("RandomCrop", size))
    return c.pick(
        layer(c, "Resizing", f"{size}, '{c.pick(*c.methods(integers=True))}'{fit}", integers=True),
        layer(c, "Resizing", size + c.some(interpolation=["nearest", "bicubic", "area"]) + fit),
        layer(c, "CenterCrop", size, integers=c.form != "export") if c.precision == "float32" else None,
        layer(c, "AutoContrast", c.some(value_range=[(0, 1)])),
        None if c.trains else layer(c, *augmentation, integers=True),
    )


ANY_RANK = [dense, activating, softmax, passing, normalization, merge, merge, reshaping, preprocessing]
BY_RANK = {
    2: [mask_maker],
    3: [mask_maker, convolution, pooling, average, recurrent, recurrent, attention, distributed],
    4: [convolution, convolution, pooling, pooling, imaging, imaging, imaging, recurrent, attention, distributed],
    5: [convolution, convolution, pooling, pooling, recurrent, distributed],
}


def any_layer(c):
    return c.pick(*ANY_RANK, *BY_RANK.get(c.rank, []))(c)


def mask_reader(c):
    return c.pick(recurrent, recurrent, attention, attention, merge, merge, average, softmax, passing, dense)(c)
