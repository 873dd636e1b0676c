"""Shapes, slices, indexing and matrices."""

from itertools import product

import numpy as np
import tensorflow as tf
from sketch import each, feed, integers, normal, op, stand_in


def shapes():
    x = feed("x", normal(2, 1, 3), normal(4, 1, 2))
    n = feed("n", 3, 1, np.int32)
    yield each("Identity Snapshot StopGradient PreventGradient Shape Size Rank ZerosLike OnesLike", x)
    yield op.IdentityN([x, n]), op.CheckNumerics(x, "checked"), op.EnsureShape(x, [None, 1, None])
    with tf.control_dependencies([op.Assert(n > 0, ["n is", n])]):
        yield op.CheckNumericsV2(x, "checked")
    yield op.ShapeN([x, x[0]]), each("Shape Size", x, out_type=tf.int64), each("ZerosLike OnesLike", x > 0)
    yield [op.Reshape(x, shape) for shape in ([-1], [2, -1], [tf.shape(x)[2], -1], [n, 1, -1])]
    yield op.Reshape(x[:0], [3, 0]), op.Reshape(x[:0], [n, n - n]), op.Reshape(x[:1, :, :1], tf.constant([], tf.int32))
    yield op.ExpandDims(x, -1), op.ExpandDims(x, [1]), op.Squeeze(x, axis=[-2]), op.Squeeze(tf.reshape(n, [1, 1]))
    yield op.Transpose(x, [2, 0, 1]), op.Fill([2, n], 1.5), op.Fill([n], x[0, 0, 0]), op.Fill([n - 1], True)
    yield op.BroadcastTo(x, [2, tf.shape(x)[0], n, tf.shape(x)[2]]), op.BroadcastArgs(tf.shape(x), [n, 1])
    yield op.Tile(x, [1, n, 2]), op.Tile(x, [1, n - 1, 1])
    yield op.Range(0, n, 1), op.Range(7, n, -2), op.Range(0.5, tf.cast(n, tf.float32), 0.75), op.Range(n, n, 1)
    yield op.LinSpace(-1.0, x[0, 0, 0], n), op.LinSpace(0.0, 1.0, 5)


def slices():
    x = feed("x", integers(0, 99, 2, 4, 3), integers(0, 99, 3, 6, 3), np.float32)
    n = feed("n", 1, 2, np.int32)
    lengths = feed("lengths", [3, 1], [0, 2, 3], np.int32)
    yield op.Concat(1, [x, x[:, :1]]), op.ConcatV2([x, x[..., :0], -x], -1), op.Pack([x, -x], axis=-2), op.Pack([n])
    yield op.Unpack(x, 3, axis=-1), op.Split(1, x, 2), op.Split(0, x, 1)
    yield op.SplitV(x, [1, -1, 0], 1, 3), op.SplitV(x, [n, -1], -1, 2), op.SplitV(x, [2, 1], 2, 2)
    yield op.Slice(x, [1, 1, 0], [1, -1, 2]), op.Slice(x, [0, n, n], [n, n - 2, 1])
    yield x[1], x[-1, ::2], x[:, ::-1], x[..., None, 1], x[None, :, -3:-1, None], x[:, 9:], x[:, 100:-100:-2]
    yield x[:, -100::-1], x[:, -5::-1], x[n - 1, n:], x[:, ::n], x[:, :: 3 - 2 * n], x[-n, ..., n], x[:, n::-1, -1]
    yield x[:, -5 * n :: 3 - 2 * n], x[:, 2:1], tf.shape(x)[::-1], x[:, :-n]
    yield op.ReverseV2(x, [0, -1]), op.ReverseV2(x > 50, [1]), op.ReverseV2(x, tf.constant([], tf.int32))
    yield op.ReverseSequence(x, lengths, 1), op.ReverseSequence(x, lengths, 2)
    yield op.ReverseSequence(tf.transpose(x, [1, 0, 2]), lengths, 0, batch_dim=1)
    yield op.Roll(x, [1, -7], [0, 1]), op.Roll(x, n, -1), op.Roll(x, [n, 1], [1, 1])
    yield op.Pad(x, [[0, 1], [2, 0], [0, 0]]), op.PadV2(x, [[0, 0], [n, 0], [0, n]], -1.5), op.Pad(lengths, [[1, n]])
    for mode, pads in product(("REFLECT", "SYMMETRIC"), ([1, 1], [2, 3], [n, 0])):
        yield op.MirrorPad(x, [[0, 0], pads, [1, 0]], mode)
    blocks = op.SpaceToBatchND(x, [2, 2], [[1, 1], [0, 1]])
    yield blocks, op.BatchToSpaceND(blocks, [2, 2], [[0, 1], [1, 0]]), op.BatchToSpaceND(blocks, [4], [[n, 0]])
    tiles = op.SpaceToBatch(x[..., None], [[n, n], [1, 0]], 2)
    yield op.SpaceToBatchND(x, [2], [[n, n]]), tiles, op.BatchToSpace(tiles, [[1, 0], [0, 1]], 2)


def indexing():
    x = feed("x", normal(3, 4, 2), normal(4, 3, 2))
    picks = feed("picks", [[2, 0], [1, 1], [0, 2]], [[0, 0], [2, 1], [0, 0], [1, 2]], np.int32)
    ids = feed("ids", [[0, 3, -1], [4, 2, -4]], [[1, 9, 1]], np.int32)
    flat = feed("flat", [5, 1, 5, 2, 1, 5], [3], np.int32)
    rows, updates = picks[:, :1] % 2, x[:, 0] * 3
    yield op.Gather(x, picks), op.GatherV2(x, picks, 1), op.GatherV2(x, 1, -1), op.GatherV2(x, picks[:0], 0)
    yield op.GatherV2(x, picks, 1, batch_dims=1), op.GatherV2(x, picks % 2, 2, batch_dims=-1)
    yield op.GatherV2(x, picks[:, 0], 1, batch_dims=1), op.GatherNd(x, picks), op.GatherNd(x, picks[..., None])
    # Rows repeat, and their updates combine.
    yield op.ScatterNd(rows, updates, [3, 2]), op.ScatterNd(picks, picks[:, 0] + 1, tf.shape(x)[:2])
    yield op.ScatterNd(rows, updates > 0, [3, 2]), op.ScatterNd(rows[:0], updates[:0], [2, 2])
    yield each("TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin", x[0], rows, updates)
    yield op.TensorScatterUpdate(x, picks[:2], updates[:2])
    yield [op.OneHot(ids, 4, 1.0, 0.0, axis=axis) for axis in (-1, 0, 1, 2)]
    yield op.OneHot(ids, flat[0], 7, -2), op.OneHot(flat[0], 4, True, False), op.OneHot(ids, 2, x[0, 0, 0], 0.5)
    yield op.Where(x > 0), op.Where(ids), op.Where(x > 9)
    yield op.InvertPermutation(tf.argsort(x[0, :, 0])), op.Unique(flat), op.UniqueWithCounts(flat, out_idx=tf.int64)
    yield op.DataFormatDimMap(tf.range(-4, 4)), op.DataFormatVecPermute(tf.shape(x[None]), "NCHW", "NHWC")
    yield op.DataFormatVecPermute([[0, 1], [2, 3], [4, 5], [6, 7]]), op.DataFormatVecPermute([1, 2], "NHWC", "NCWH")
    yield op.Unique(tf.cast(flat, tf.float32)), op.DynamicPartition(x, picks[:, 0], 4)
    yield op.DynamicPartition(x[:, :2], picks, 3), op.DynamicStitch([[2, 0], 1, [[0]]], [x[:2], x[2], -x[None, :1]])
    yield op.ParallelDynamicStitch([[2, 0], [1]], [x[:2], x[2:3]])


def unshaped(x):
    """TensorFlow's shape rule for MatrixSetDiag wrongly refuses a band where sizes are dynamic."""
    return op.PlaceholderWithDefault(x, None)


def matrices():
    x = feed("x", integers(1, 99, 2, 3, 4), integers(1, 99, 1, 5, 3), np.float32)
    n = feed("n", 1, -1, np.int32)
    yield op.MatrixDeterminant(x[:, :3, :3] / 50), op.MatrixDiag(x[0]), op.MatrixDiagPart(x)
    yield op.MatrixSetDiag(x, -op.MatrixDiagPart(x))
    yield [op.MatrixBandPart(x, *band) for band in ((0, -1), (-1, 0), (1, 2), (0, 0), (-1, -1), (n, -n))]
    yield op.MatrixBandPart(x > 50, 0, 1), op.MatrixBandPart(tf.cast(x, tf.int32), 1, 0)
    for k in (1, -2, [-1, 2]):
        band = op.MatrixDiagPartV2(x, k, 9.0)
        yield band, op.MatrixSetDiagV2(x, unshaped(-band), k), op.MatrixDiagV2(band, k, -1, -1, 0.5)
    for align, k in product(("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"), ([-2, 2], [1, 2])):
        band = op.MatrixDiagPartV3(x, k, 9.0, align=align)
        yield band, op.MatrixSetDiagV3(x, unshaped(-band), k, align=align)
        yield op.MatrixDiagV3(band, k, tf.shape(x)[1], tf.shape(x)[2], 0.5, align=align)
    yield op.MatrixDiagV3(x[0, 0], 1, -1, 7, 0.0), op.MatrixDiagV3(x[0, 0], -1, 7, -1, 0.0)
    yield op.MatrixDiagV3(x[0, 0], 1, n * 0 - 1, n * 0 - 1, 0.0)


def updates():
    x, ids = feed("grid", normal(3, 4), normal(4, 4)), feed("picks", [2, 0], [1, 3], np.int32)
    yield each("DeepCopy GuaranteeConst DebugGradientIdentity", x), op.Empty(tf.shape(x), tf.int32, init=True)
    yield [getattr(op, name)(op.DeepCopy(x), ids, x[:2] * 2) for name in ("InplaceUpdate", "InplaceAdd", "InplaceSub")]
    yield op.ScatterNdNonAliasingAdd(x, ids[:, None], x[:2]), op.Reverse(x, [False, True])
    yield op.TensorStridedSliceUpdate(x, [0, -1], [0, 0], [2, -2], [7.0, 8], end_mask=1)
    yield op.UnravelIndex(ids + 4, [2, 4]), op.ListDiff([3, 2, 1, 0, 2], ids)
    yield each("UniqueV2 UniqueWithCountsV2", tf.stack([ids, ids + 1, ids], 1), [1])
    z = tf.complex(x, x * x)
    yield op.ConjugateTranspose(z, [1, 0]), op.Einsum([z, z], "ij,kj->ik")


def ranking():
    x, targets = (
        feed("ranked", normal(3, 4), np.float32([[1, 1, 1, 0], [9, 0, 0, 0]])),
        feed("targets", [0, 3, 4], [2, 0]),
    )
    yield op.InTopK(x, targets, 2), op.InTopKV2(x, targets, np.int64(1))
    yield op.NthElement(x, 1), op.NthElement(x, 0, reverse=True), op.HistogramFixedWidth(x, [-1.0, 1.2], 3)
    yield op.CumulativeLogsumexp(x[:1], 1), op.CumulativeLogsumexp(x[:1], -1, exclusive=True, reverse=True)
    yield stand_in("TopK", [x], list(op.TopKV2(x, 2)), k=2)
