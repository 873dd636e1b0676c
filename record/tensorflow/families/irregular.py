"""Segments, sparse and ragged tensors, input pipelines and hash tables."""

import numpy as np
import tensorflow as tf
from sketch import each, feed, integers, normal, op


def segments():
    x = feed("x", normal(5, 2), normal(3, 2))
    ordered = feed("ordered", [0, 0, 2, 2, 3], [1, 1, 1], np.int32)
    ids = feed("ids", [2, -1, 0, 2, 0], [1, 3, 1], np.int32)
    picks, count = tf.abs(ids) % 3, tf.shape(x)[0] + 1
    for rows in (x, tf.cast(x * 9, tf.int32)):
        yield each("SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean", rows, ordered)
        yield each("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", rows, ids, count)
    yield op.UnsortedSegmentSum(x, tf.stack([ids, picks], 1), 4), op.SegmentSum(x[:0], ordered[:0])
    for name in ("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"):
        yield each(name, x, picks, ordered), each(f"{name}WithNumSegments", x, picks, ordered, 5)
    none, table = tf.constant([], tf.int32), tf.stack([ordered, picks])
    yield each("Bincount DenseBincount", ordered, 3, none), each("Bincount DenseBincount", ordered, count, x[:, 0])
    yield op.DenseBincount(table, 3, none, binary_output=True), op.DenseBincount(table, 3, tf.transpose(x))


def sparse():
    places = feed("places", [[0, 1], [0, 3], [2, 0]], [[1, 2]], np.int64)
    values = feed("values", normal(3), normal(1))
    shape = feed("shape", [4, 4], [2, 6], np.int64)
    yield op.SparseToDense(places, shape, values, -1.0)
    yield op.SparseToDense(places[0, 1], shape[1:], 2, 0), op.SparseToDense(places[:1, 1], shape[1:], 2, 7)
    yield op.SparseReshape(places, shape, [2, -1, 2]), op.SparseFillEmptyRows(places, values, shape, 9.0)
    for axis in (0, 1):
        dense = tf.constant(normal(6, 2))[: shape[1 - axis]]
        yield op.SparseTensorDenseMatMul(
            places, values, shape, tf.transpose(dense) if axis else dense, axis == 1, axis == 1
        )
    a, b = (feed(name, integers(0, 6, 3, size), integers(0, 4, 2, 3)) for name, size in (("a", 5), ("b", 4)))
    yield [op.DenseToDenseSetOperation(a, b, kind) for kind in ("a-b", "b-a", "intersection", "union")]
    logits = feed("logits", normal(7, 2, 3), normal(4, 3, 3))
    lengths = feed("lengths", [7, 5], [4, 0, 2], np.int32)
    yield op.CTCGreedyDecoder(logits, lengths), op.CTCGreedyDecoder(logits, lengths, True, blank_index=0)


def ragged():
    values = feed("values", normal(6, 2), normal(3, 2))
    splits = feed("splits", [0, 2, 2, 5, 6], [0, 0, 3], np.int64)
    outer = feed("outer", [0, 1, 4], [0, 2, 2, 2], np.int64)
    picks = feed("picks", [[3, 0], [1, 2]], [[1, 1]], np.int32)
    rows = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    nested = tf.RaggedTensor.from_row_splits(rows, outer, validate=False)
    ids = feed("ids", [0, 0, 2, 2, 2, 3], [1, 1, 1], np.int64)
    yield rows.to_tensor(), nested.to_tensor(-1.0), rows.to_tensor(7.0, shape=[3, 2, None])
    yield (
        rows.to_tensor([4.0, 5.0]),
        rows.to_tensor([4.0, 5.0], shape=[5, 4, 2]),
        rows.to_tensor(7.0, shape=[5, None, 2]),
    )
    yield tf.RaggedTensor.from_value_rowids(values[:, 0], ids, 5, validate=False).to_tensor()
    yield op.RaggedTensorToSparse([splits], values[:, 0]), op.RaggedTensorToSparse([outer, splits], values)
    yield op.RaggedRange(picks[0], [7, -4], [2, -3]), op.RaggedRange(0.5, values[:, 0] * 3, 0.75, Tsplits=tf.int32)
    yield op.RaggedGather([splits], values, picks, 2), op.RaggedGather([outer, splits], values, [1, 0, 1], 2)


def ragged_loops():
    values = feed("values", normal(6, 2), normal(3, 2))
    splits = feed("splits", [0, 2, 2, 5, 6], [0, 0, 3], np.int64)
    outer = feed("outer", [0, 1, 4], [0, 2, 2, 2], np.int64)
    rows = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    nested = tf.RaggedTensor.from_row_splits(rows, outer, validate=False)
    flat = tf.RaggedTensorSpec([None], tf.int32, ragged_rank=0, row_splits_dtype=tf.int32)
    for result in (
        tf.map_fn(lambda row: tf.reduce_sum(row, 0), rows, fn_output_signature=tf.float32),
        tf.map_fn(lambda row: tf.concat([row, -row[:1]], 0), rows),
        tf.map_fn(lambda row: tf.range(tf.cast(row, tf.int32)), splits, fn_output_signature=flat),
        tf.map_fn(lambda part: part.with_values(part.values * 2), nested),
    ):
        yield tf.nest.flatten(result, expand_composites=True)


def pipelines():
    """What comes out of a queue or an iterator becomes an input."""
    batches = tf.data.Dataset.from_tensors((normal(2, 3), np.int32(4))).repeat()
    x, count = tf.compat.v1.data.make_one_shot_iterator(batches).get_next()
    queue = tf.queue.FIFOQueue(4, [tf.float32], [[3]])
    one, many, some = queue.dequeue(), queue.dequeue_many(2), queue.dequeue_up_to(2)
    for edge, shapes in ((x, [(2, 3)] * 2), (one, [(3,)] * 2), (many, [(2, 3)] * 2), (some, [(2, 3), (1, 3)])):
        tf.compat.v1.add_to_collection("feeds", (edge, [normal(*shape) for shape in shapes]))
    tf.compat.v1.add_to_collection("feeds", (count, np.int32([4, 5])))
    yield x * one - many + some, count + 1


def tables():
    words = feed("words", [["Ab", "cD"], ["", "Ab"]], [["Ünï", "Zz"]])
    numbers = feed("numbers", [[3, -40], [999, 7]], [[2**40, 1158]], np.int64)
    many = np.arange(-40, 1160, 3)[::-1]
    for fill, keys, entries, fallback, wanted in (
        (op.InitializeTableV2, ["cD", "", "Zz"], np.int64([5, 6, 7]), -1, words),
        (op.LookupTableImportV2, np.int64([7, 2**40, 3]), ["seven", "big", "three"], "?", numbers),
        (op.LookupTableImportV2, many, many.astype(np.float32) / 2, 0.25, tf.concat([numbers - 1, numbers], 0)),
    ):
        keys, entries = tf.constant(keys), tf.constant(entries)
        table = op.HashTableV2(keys.dtype, entries.dtype, shared_name=keys.op.name)
        tf.compat.v1.add_to_collection("initializers", fill(table, keys, entries))
        yield op.LookupTableFindV2(table, wanted, tf.constant(fallback, entries.dtype)), op.LookupTableSizeV2(table)


def sparse_arithmetic():
    places = feed("spots", [[0, 1], [0, 3], [2, 0], [2, 1]], [[1, 2]], np.int64)
    values, shape = feed("entries", normal(4), normal(1)), np.int64([3, 4])
    x = places, values, shape
    yield op.SparseReorder(places[::-1], values, shape), op.SparseSoftmax(*x), op.SparseTensorDenseAdd(*x, normal(3, 4))
    yield each("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", *x, normal(3, 1))
    yield op.SparseReduceSum(*x, [-1]), op.SparseReduceSum(*x, [0, 1], keep_dims=True)
    yield op.SparseSlice(*x, [0, 1], [9, 2]), op.SparseConcat(*([part, part] for part in x), 1)
    yield op.SparseBincount(places, places[:, 1], shape, 3, values)
