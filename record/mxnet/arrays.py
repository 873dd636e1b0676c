"""Operators without weights."""

import mxnet as mx
import numpy as np
from recording import case

S, I, C = mx.sym, mx.sym._internal, mx.sym.contrib  # noqa: E741
BINARY = "mod power maximum minimum hypot equal not_equal greater greater_equal lesser lesser_equal".split()
LOGICAL = ["logical_and", "logical_or", "logical_xor"]


def each(namespace, names, *operands, **attributes):
    return [getattr(namespace, name)(*operands, **attributes) for name in names.split()]


@case
def unary(r):
    x, positive = r.input("x", "N,5", -0.9, 0.9), r.input("positive", "N,5", 1.1, 4)
    halves = r.integers("halves", "N,8", -7, 7) / 2
    r.save(
        each(S, "abs arccos arcsin arcsinh arctan arctanh cbrt cos cosh degrees erf exp expm1 log1p negative", x)
        + each(S, "radians relu sigmoid sin sinh softsign square tan tanh identity BlockGrad MakeLoss make_loss", x)
        + each(S, "arccosh log log10 log2 rcbrt reciprocal rsqrt sqrt", positive)
        + each(S, "ceil fix floor rint round sign trunc logical_not hard_sigmoid", halves)
        + [S.hard_sigmoid(halves, alpha=0.4, beta=0.3), S.clip(x, -0.25, 0.5), S.Dropout(x, p=0.3, axes=(1,))]
        + [S.cast_storage(x, "default"), S.amp_cast(x, dtype="float32")]
    )


@case
def binary(r):
    x, y, row = r.integers("x", "N,6", -3, 3), r.integers("y", "N,6", -2, 2), r.integers("row", "6", -2, 2)
    r.save(
        [getattr(I, f"_{name}")(x, y) for name in BINARY + LOGICAL]
        + [getattr(S, f"broadcast_{name}")(x, row) for name in BINARY + LOGICAL + ["add", "sub", "mul"]]
        + [x + y, x - y, x * y, x / (y + 0.5), S.broadcast_div(x, row + 0.5), S.add_n(x, y, x)]
    )


@case
def scalars(r):
    x = r.integers("x", "N,7", -4, 4) / 2
    names = BINARY + LOGICAL + ["plus", "minus", "mul", "div", "rminus", "rmod", "rpower"]
    r.save(
        [getattr(I, f"_{name}_scalar")(x, scalar=2 if name == "power" else 1.5) for name in names]
        + [3 / (x + 0.25), x % -1.5, x * 1e-05]
    )


@case
def integers(r):
    x, y = r.integers("x", "N,6", -9, 9, dtype="int32"), r.integers("y", "N,6", -3, 3, dtype="int32")
    wide, pixels = S.Cast(x, "int64"), r.integers("pixels", "N,3", 0, 255, dtype="uint8")
    r.save(
        [x + y, x * 2.5, x / 2, x % y, x > y, x >= 1.5, S.abs(x), S.sum(x, axis=1), S.argmax(x, axis=1)]
        + [wide - 3, S.maximum(wide, 1), S.Cast(pixels, "float32") / 255, S.Cast(S.Cast(x, "float32") / 4, "int32")]
        + [S.Cast(x, "float64"), S.Cast(x, "float16"), S.shape_array(x), S.size_array(x), S.where(y, x, y)]
    )


@case
def reshapes(r):
    x, other = r.input("x", "N,2,3,4"), r.input("other", "N,6,2,2")
    shapes = [(0, -1), (-1, 0, 0, 2), (-2,), (0, -3, -2), (-3, -3), (0, 0, 0, -4, -1, 2), (-4, 1, -1, -2), (0, -2, 1)]
    r.save(
        [S.reshape(x, shape=shape) for shape in shapes]
        + [S.reshape(x, shape=(-1, 0), reverse=True), S.reshape(x, shape=(-2, -3), reverse=True)]
        + [S.Reshape(x, target_shape=(0, 12)), S.Reshape(x, target_shape=(9, 0, 4), keep_highest=True)]
        + [S.reshape_like(x, other), S.reshape_like(x, other, lhs_begin=1, lhs_end=-1, rhs_begin=1, rhs_end=2)]
        + [S.flatten(x), S.expand_dims(x, -1), S.squeeze(S.expand_dims(x, 1), axis=1)]
        + [S.squeeze(r.input("fixed", "1,3,1")), S.squeeze(r.input("single", "1,1"))]
    )


@case
def rearrangements(r):
    x, column, image = r.input("x", "N,2,3"), r.input("column", "N,1,1"), r.input("image", "N,8,2,4")
    r.save(
        [S.transpose(x), S.transpose(x, (1, 2, 0)), S.swapaxes(x, 0, 2), S.reverse(x, (0, 2)), S.flip(x, 1)]
        + [S.tile(x, (2,)), S.tile(x, (2, 1, 1, 2)), S.repeat(x, 2), S.repeat(x, 2, axis=0), S.repeat(x, 3, axis=-2)]
        + [S.concat(x, x * 2), S.concat(x, x, dim=-1), S.stack(x, -x), S.stack(x, -x, axis=-1)]
        + [S.broadcast_to(column, (0, 2, 3)), S.broadcast_axis(column, axis=(2, 1), size=(2, 3))]
        + [S.broadcast_like(column, x), S.broadcast_like(column, x, lhs_axes=(1,), rhs_axes=(-1,))]
        + [S.depth_to_space(image, 2), S.space_to_depth(image, 2)]
    )


@case
def slices(r):
    x, like = r.input("x", "N,4,W"), r.input("like", "N,2,3")
    r.save(
        [S.slice(x, (None, 1), (None, 3)), S.slice(x, (0, -1, None), (1, None, None), (None, -2, 2))]
        + [S.slice_axis(x, 2, 1, None), S.slice_axis(x, -1, -3, -1), S.slice_like(x, like)]
        + [S.slice_like(x, like, axes=(-1,)), S.split(x, 2), S.split(x, 4, squeeze_axis=True), S.split(x, 3, axis=-1)]
        + [S.split(x, 1), S.split_v2(x, 2, axis=1), S.split_v2(x, (1, 4), axis=2)]
        + [S.split_v2(x, 4, axis=1, squeeze_axis=True)[2]]
    )


@case
def gathers(r):
    x, wild, rows = r.input("x", "N,4,3"), r.integers("wild", "N,3", -6, 6), r.integers("rows", "N", 0, 3)
    pairs = r.integers("pairs", "2,3,2", 0, 1)
    r.save(
        [S.take(x, wild), S.take(x, wild, axis=1, mode="wrap"), S.take(x, rows + 0.5, axis=-2, mode="raise")]
        + [S.pick(x, wild, axis=1), S.pick(x, wild, axis=1, mode="wrap", keepdims=True)]
        + [S.batch_take(S.flatten(x), S.Cast(rows, "int32")), S.gather_nd(x, pairs)]
        + [S.one_hot(wild, 4), S.one_hot(rows, 5, on_value=3, off_value=-1, dtype="int32")]
        + [S.where(x > 0, x, -2 * x), S.where(rows - 1, x, -x), S.Embedding(wild, input_dim=5, output_dim=2)]
    )


@case
def reductions(r):
    x = r.distinct("x", "N,3,4") / 2
    holes = S.sqrt(x)
    r.save(
        each(S, "sum mean max min prod norm", x, axis=(0, 2))
        + each(S, "sum mean max norm argmax argmin", x)
        + each(S, "sum_axis min argmax argmin", x, axis=-2, keepdims=True)
        + [S.sum(x, axis=1, exclude=True), S.mean(x, axis=(0, 1, 2)), S.max(x, keepdims=True)]
        + [S.norm(x, ord=1, axis=1), S.argmax(x, axis=-1), S.argmax(x, keepdims=True), S.argmax_channel(S.flatten(x))]
        + [S.nansum(holes, axis=1), S.nanprod(holes, axis=1), S.cumsum(x, axis=1), S.cumsum(x)]
    )


@case
def orderings(r):
    x = r.distinct("x", "N,3,4")
    r.save(
        [S.topk(x), S.topk(x, k=2, axis=1, ret_typ="value"), S.topk(x, k=3, ret_typ="both", is_ascend=True)]
        + [S.topk(x, k=2, ret_typ="mask"), S.topk(x, k=0, dtype="int32"), S.sort(x), S.sort(x, 0, is_ascend=False)]
        + [S.argsort(x), S.argsort(x, axis=1, is_ascend=False, dtype="int32")]
        + [S.topk(x, axis=None, k=2), S.sort(x, axis=None), S.argsort(x, axis=None)]
    )


@case
def products(r):
    x, y, matrix, vector = r.input("x", "N,2,3"), r.input("y", "N,3,4"), r.input("m", "3,2"), r.input("v", "3")
    cube = r.input("cube", "3,2,2")
    r.save(
        [S.dot(x, matrix), S.dot(vector, vector), S.dot(matrix, matrix, transpose_a=True), S.dot(x, cube)]
        + [S.dot(x, x, transpose_b=True), S.dot(cube, matrix, transpose_a=True), S.dot(x, vector)]
        + [S.batch_dot(x, y), S.batch_dot(y, x, transpose_a=True, transpose_b=True)]
        + [S.linalg.gemm2(x, y, alpha=0.5), S.linalg.gemm2(x, x, transpose_b=True)]
        + [S.linalg.gemm(x, y, S.batch_dot(x, y), alpha=2, beta=-0.5)]
    )


@case
def attention(r):
    qkv, queries, memory = r.input("qkv", "T,N,18"), r.input("queries", "2,N,6"), r.input("memory", "T,N,12")
    own = C.interleaved_matmul_selfatt_qk(qkv, heads=2)
    cross = C.interleaved_matmul_encdec_qk(queries, memory, heads=2)
    r.save(
        [own, C.interleaved_matmul_selfatt_valatt(qkv, S.softmax(own), heads=2), C.div_sqrt_dim(queries)]
        + [cross, C.interleaved_matmul_encdec_valatt(memory, S.softmax(cross), heads=2)]
    )


@case
def creation(r):
    x = r.input("x", "N,3")
    r.save(
        [S.zeros((2, 3)), S.ones((2,), dtype="int32"), S.full((1, 2), 2.5), S.zeros_like(x), S.ones_like(x)]
        + [S.arange(4), S.arange(1, 3, 0.75, repeat=2), S.arange(5, 0, -2, dtype="int32")]
        + [C.arange_like(x), C.arange_like(x, start=2, step=0.5, axis=0), S.ones((0, 3)) + x]
    )


@case
def chance(r):
    """No two generators agree, so the outputs are moments of many draws, rounded far beyond their spread."""
    many = S.tile(r.input("x", "N,1"), (1, 4000))
    draws = [S.random.uniform(2, 6, (2, 4000)), S.random.normal(-3, 2, (2, 4000))]
    draws += [S.random.uniform_like(data=many, low=-4, high=0), S.random.normal_like(data=many, loc=5, scale=1)]
    certain = S.one_hot(r.integers("classes", "N", 0, 3), 4)
    odds = r.input("odds", "N,2", make=lambda dims, _: np.broadcast_to([0.25, 0.75], dims))
    r.save(
        [S.round(S.mean(draw, axis=1)) for draw in draws]
        + [S.round(S.sqrt(S.mean(S.square(S.broadcast_sub(draw, S.mean(draw)))))) for draw in draws]
        + [S.random.multinomial(certain, get_prob=False), S.random.multinomial(certain, shape=(2, 3))]
        + [S.round(4 * S.mean(S.random.multinomial(odds, shape=4000, dtype="float32")[0], axis=1))]
    )


@case
def boxes(r):
    def detections(dims, _):
        corner, sides = r.uniform((*dims[:-1], 2), -0.1, 0.4), r.uniform((*dims[:-1], 2), -0.05, 0.7)
        classes, scores = r.rng.randint(-1, 3, (*dims[:-1], 1)), r.rng.randint(-1, 9, (*dims[:-1], 1)) / 8
        return np.concatenate([classes, scores, corner, corner + sides], -1)

    x, offsets, anchors = r.input("x", "N,14,6", make=detections), r.input("d", "N,3,4"), r.input("a", "1,3,4", 0, 2)
    r.save(
        [C.box_nms(x, overlap_thresh=0.2), C.box_nms(x, overlap_thresh=0.1, id_index=0, valid_thresh=0.2, topk=9)]
        + [C.box_nms(x, overlap_thresh=0.3, id_index=0, background_id=1, force_suppress=True, out_format="center")]
        + [C.box_nms(S.reshape(x, (-3, 0)), overlap_thresh=0.3, in_format="center"), C.box_nms(x, valid_thresh=2)]
        + [C.box_decode(offsets, anchors), C.box_decode(offsets, anchors, 0.1, 0.2, 0.3, 0.4, 0.1, "corner")]
    )


def listed(r, name, values, dtype=None):
    array = np.array(values)
    return r.input(name, ",".join(map(str, array.shape)), make=lambda *_: array, dtype=dtype)


@case
def edges(r):
    """NaN, infinities, bounds that cross or are too wide for the type, and integers in functions of real numbers."""
    nan, inf = np.nan, np.inf
    x = listed(r, "x", [nan, inf, -inf, 0, 0.49999997, -2.5, 3, -3, 1e25])
    rows = listed(r, "rows", [[nan, 1, 2], [1, nan, 0], [inf, -inf, nan], [2, 2, 1]])
    whole = listed(r, "whole", [0, 1, 7, 100, 20_000_001], "int32")
    pixels = listed(r, "pixels", [0, 3, 255], "uint8")
    image = S.reshape(rows, (1, 1, 4, 3))
    square = S.slice(rows, begin=(2, 0), end=(4, 2))
    r.save(
        [S.sign(x), S.round(x), S.clip(x, 2, -2), S.broadcast_hypot(x, S.expand_dims(x, 1))]
        + each(S, "argmax argmin", rows, axis=1)
        + [S.argmax_channel(rows), S.linalg_gemm(S.ones((2, 2)), S.ones((2, 2)), square, beta=0)]
        + [S.clip(-whole, -inf, -1.5), S.clip(whole, -1e30, 1e30), S.clip(whole, 9, 2), S.clip(pixels, -300, 300)]
        + each(S, "floor round sqrt radians nansum", whole)
        + [S.contrib.AdaptiveAvgPooling2D(image, output_size=(3, 2))]
        + [S.Pooling_v1(S.ones((1, 1, 5, 6)), kernel=(1, 1), stride=(2, 2), pooling_convention="full")]
    )
