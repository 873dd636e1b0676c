"""Steps that call a function: one of keras.ops in Keras 3, and one of TensorFlow's in Keras 2."""

from choices import Code

FLAG = [True, False]
UNARY = """abs negative sign square exp expm1 erf erfc floor ceil round sin cos tan sinh cosh tanh sigmoid softplus log
    log1p sqrt rsqrt reciprocal logical_not"""
UNARY_3 = """absolute arcsin arccos arctan arcsinh arccosh arctanh log2 log10 isnan isinf isfinite trunc relu relu6 selu
    silu softsign hard_sigmoid hard_silu hard_tanh log_sigmoid tanh_shrink sparse_plus sparse_sigmoid stop_gradient copy
    ravel"""
UNARY_2 = "asin acos atan asinh acosh atanh is_nan is_inf is_finite log_sigmoid"
BINARY = """add subtract multiply divide divide_no_nan maximum minimum equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_xor"""
BINARY_3 = "true_divide floor_divide mod arctan2"
BINARY_2 = "truediv floordiv floormod atan2 squared_difference multiply_no_nan"


def unary(c):
    if c.is_3:
        return f"o.{c.word(f'{UNARY} {UNARY_3}')}({c.x})"
    others = f"tf.{c.word('nn.relu nn.relu6 nn.elu nn.selu nn.softsign nn.silu identity stop_gradient shape')}({c.x})"
    return others if c.chance(0.2) else f"tf.math.{c.word(f'{UNARY} {UNARY_2}')}({c.x})"


def binary(c):
    x, y = c.pick(*[(c.x, c.operand())] * 3, (c.operand(), c.x))
    if c.chance(0.3):
        return f"({x!r}) {c.word('+ - * / // % < >= == !=')} ({y!r})"
    name = f"o.{c.word(f'{BINARY} {BINARY_3}')}" if c.is_3 else f"tf.math.{c.word(f'{BINARY} {BINARY_2}')}"
    return f"{name}({x!r}, {y!r})"


def power(c):
    """Integers stay small, since onnxruntime saturates where Keras wraps."""
    tensors = [c.x, c.like()]
    if not c.is_small(*tensors):
        return None
    x, y = c.rng.sample([c.x, c.pick(tensors[1], 0, 1, 2, 3, -1, 2.0, 0.5, -1.5)], 2)
    return c.pick(f"({x}) ** ({y})", f"{'o.power' if c.is_3 else 'tf.pow'}({x}, {y})")


def product(c):
    x, y, module = c.x, c.like(), "o" if c.is_3 else "tf"
    matrix, vector = c.array(c.dims[-1], 2), c.array(c.dims[-1])
    calls = [f"matmul({x}, {c.pick(y, matrix, vector)})", f"tensordot({x}, {matrix}, {c.pick(1, [[-1], [0]])})"]
    if c.is_3:
        calls += [f"dot({x}, {c.pick(matrix, vector, 2, 0.5)})", f"einsum('...a,...b->...ab', {x}, {y})"]
    return f"{module}.{c.pick(*calls)}" if c.is_small(x, y) else None


def reduction(c):
    options = c.some(axis=[c.axis(), c.axis(1), c.axes(), None, []], keepdims=[True, True, False])
    name = c.word(f"sum sum mean prod max min any all std logsumexp {'amax amin var' if c.is_3 else 'variance'}")
    if c.overflows(name):
        return None
    return f"o.{name}({c.x}{options})" if c.is_3 else f"tf.math.reduce_{name}({c.x}{options})"


def norm(c):
    orders = [None, 1, 2, 3, 0, -1, 0.5, "fro", Code("inf"), Code("-inf")]
    options = c.some(ord=orders, axis=[c.axis(), tuple(c.axes(count=2)), None]) + f", keepdims={c.chance(0.7)}"
    axis = c.some(axis=[c.axis(), c.axes(), None], epsilon=[0.5])
    if c.is_3:
        return c.pick(f"o.norm({c.x}{options})", f"o.normalize({c.x}{axis}{c.some(order=[1, 2, 3])})")
    return c.pick(f"tf.norm({c.x}{options})", f"tf.math.l2_normalize({c.x}{axis})")


def subscript(c):
    def item(size):
        bound = [None, None, c.count(-size - 1, size + 1)]
        span = f"slice({c.pick(*bound)}, {c.pick(*bound)}, {c.pick(None, None, 2, -1, -2)})"
        return c.pick(span, span, "slice(None)", c.count(-size, size - 1))

    items = [item(size) for size in c.dims[: c.count(1, c.rank)]]
    if c.chance(0.3):
        items = ["...", item(c.dims[-1])]
    if c.chance(0.2):
        items.insert(c.count(0, len(items)), None)
    return f"{c.x}[{', '.join(map(str, items))},]"


def casting(c):
    module = "o" if c.is_3 else "tf"
    dtype = c.some(dtype=[c.dtype()])
    return c.pick(
        *[f"{module}.cast({c.x}, '{c.dtype()}')"] * 4,
        f"{module}.{c.word('convert_to_tensor zeros_like ones_like')}({c.x}{dtype})",
    )


def margins(c):
    return [list(c.counts(2, 0, min(2, size))) for size in c.dims]


def shared_call(c):
    """The functions that the two spell alike."""
    x, axis = c.x, c.axis()
    return c.pick(
        f"where({c.like()}, {c.operand()!r}, {c.operand()!r})",
        f"stack({[x, c.like()]}{c.some(axis=[c.axis(spare=1)])})",
        f"unstack({x}, axis={axis})",
        f"expand_dims({x}, {c.axis(spare=1)})",
        f"squeeze({x}{c.some(axis=[axis, [axis]])})",
        f"reshape({x}, {c.pick([-1], [-1, c.dims[-1]], [-1, *c.dims[:0:-1]])})",
        f"transpose({x}{c.pick('', f', {c.order()}')})",
        f"broadcast_to({x}, {[2, *c.dims]})",
        f"tile({x}, {list(c.counts(c.pick(c.rank, c.rank, 1), 1, 2))})",
        f"repeat({x}, {c.count()}{c.some(axis=[axis])})",
        f"roll({x}, {c.pick(c.count(-4, 4), [1, -2])}, {c.pick(axis, c.axes(), None)})",
        f"{c.word('sort argsort')}({x}{c.some(axis=[axis, None])})",
        f"{c.word('argmax argmin')}({x}{c.some(axis=[axis, None])})",
        f"pad({x}, {margins(c)}{c.pick(c.some(mode=['reflect', 'symmetric']), c.some(constant_values=[c.number()]))})",
        f"slice({x}, {[c.count(0, size - 1) for size in c.dims]}, {[c.pick(1, -1) for _ in c.dims]})",
    )


def keras_call(c):
    x, axis, y = c.x, c.axis(), c.like()
    along = c.some(axis=[axis, None])
    resizing = f", '{c.pick(*c.methods('bicubic'))}'"
    return c.pick(
        *[f"{c.word('softmax log_softmax')}({x}{c.some(axis=[axis, None, c.axes()])})"] * 2,
        f"{c.word('leaky_relu elu celu hard_shrink soft_shrink')}({x}{c.pick('', ', 0.25', ', 2.0')})",
        f"gelu({x}{c.some(approximate=FLAG)})",
        f"glu({x}{c.some(axis=[axis])})",
        f"round({x}, {c.pick(-1, 0, 1, 2)})",
        f"clip({x}, {c.number()}, {c.number()})",
        f"{c.word('argmax argmin')}({x}{along}, keepdims=True)",
        f"{c.word('cumsum cumprod')}({x}{along}{c.some(dtype=[c.dtype()])})",
        f"{'max' if c.overflows('prod') else 'prod'}({x}, {axis}, dtype='{c.dtype()}')",
        f"count_nonzero({x}{c.some(axis=[axis, c.axes()])})",
        f"moments({x}, {c.axes()}{c.some(keepdims=FLAG)})",
        f"top_k({x}, {c.count()})",
        f"concatenate({[x, y]}{c.some(axis=[axis])})",
        f"append({x}, {y}{along})",
        f"split({x}, {c.pick(1, 2, [1], [1, 2])}{c.some(axis=[axis])})",
        f"take({x}, {c.pick(0, -1, [0, -1, 0], [[0], [0]], y)}{along})",
        f"take_along_axis({x}, o.argsort({y}, {axis}), {axis})",
        f"{c.word('swapaxes moveaxis')}({x}, {axis}, {c.axis()})",
        f"flip({x}{c.some(axis=[axis, c.axes(), None])})",
        f"diff({x}{c.some(n=[0, 1, 2], axis=[axis])})",
        f"{c.word('tril triu')}({x}{c.some(k=[-1, 0, 2])})",
        f"full_like({x}, {c.pick(0, 3, 2.5, 1.0)}{c.some(dtype=[c.dtype()])})",
        f"one_hot({x}, 4{c.some(axis=[c.axis(spare=1)], dtype=[c.dtype()])})",
        f"{c.word('depth_to_space space_to_depth')}({x}, 2)",
        f"image.resize({x}, {c.counts(2, 1, 7)}{resizing})",
    )


def tensorflow_call(c):
    x, axis, y = c.x, c.axis(), c.like()
    levels = c.pick("", ", on_value=2, off_value=-1", ", on_value=1.0, off_value=0.0")
    return c.pick(
        f"nn.{c.word('softmax log_softmax')}({x}{c.some(axis=[axis, None])})",
        f"nn.leaky_relu({x}{c.some(alpha=[0.25, 2.0])})",
        f"nn.gelu({x}{c.some(approximate=FLAG)})",
        f"nn.bias_add({x}, {c.array(c.dims[-1])})",
        f"clip_by_value({x}, {c.operand()!r}, {c.operand()!r})",
        f"math.{c.word('cumsum cumprod')}({x}{c.some(axis=[axis], exclusive=FLAG, reverse=FLAG)})",
        f"math.count_nonzero({x}{c.some(axis=[axis, c.axes()], keepdims=FLAG, dtype=['int32', 'float32'])})",
        f"math.top_k({x}{c.some(k=[c.count()])})",
        f"math.add_n({[x, y, x][: c.count()]})",
        f"concat({[x, y]}, {axis})",
        f"split({x}, {c.pick(1, 2, [1, -1])}{c.some(axis=[axis])})",
        f"gather({x}, {c.pick(0, [0, 0], [[0], [0]], y)}{c.some(axis=[axis, None])})",
        f"reverse({x}, {c.axes()})",
        f"{c.word('sort argsort')}({x}, {axis}, 'DESCENDING')",
        f"linalg.band_part({x}, {c.count(-1, 2)}, {c.count(-1, 2)})",
        f"matmul({x}, {y}{c.pick(', transpose_a=True', ', transpose_b=True')})",
        f"one_hot({x}, 4{levels}{c.some(axis=[-1, 1])})",
        f"sequence_mask({x}{c.some(maxlen=[4], dtype=['float32', 'int32'])})",
        f"range({c.pick(0, 1.0, 0.5)}, tf.shape({x})[-1])",
        f"{c.word('zeros ones')}(tf.shape({x}){c.some(dtype=[c.dtype()])})",
        f"nn.{c.word('depth_to_space space_to_depth')}({x}, 2)",
        f"image.resize({x}, {c.counts(2, 1, 7)}{c.some(method=['nearest', 'bilinear', 'bicubic', 'area'])})",
    )


def shaped(c):
    if c.is_3:
        return f"o.{c.pick(shared_call, keras_call, keras_call)(c)}"
    return f"tf.{c.pick(shared_call, tensorflow_call)(c)}"


def any_function(c):
    return c.pick(
        *[unary] * 3, *[binary] * 4, *[reduction] * 2, *[casting] * 2, *[shaped] * 8, norm, power, product, subscript
    )(c)
