"""Linear systems, the functions of statistics, and bits."""

import numpy as np
import tensorflow as tf
from sketch import each, feed, normal, op


def systems():
    swapped = np.float32([[0, 2], [3, 1]])
    x = feed("x", normal(2, 3, 3) + 2 * np.eye(3, dtype=np.float32)[::-1], swapped[None])
    right = feed("right", normal(2, 3, 2), normal(1, 2, 1))
    yield op.MatrixInverse(x, adjoint=True), op.MatrixSolve(x, right), op.LogMatrixDeterminant(x)
    yield op.LogMatrixDeterminant([[1.0, 2], [2, 4]])[0]
    positive = tf.matmul(x, x, transpose_b=True)
    yield op.Cholesky(op.MatrixBandPart(positive, -1, 0))
    yield op.Cholesky(feed("indefinite", np.float32([[[1, 2], [2, 1]], [[4, 1], [1, 3]]])))
    yield op.MatrixTriangularSolve(positive[0], right, lower=False, adjoint=True)
    yield op.Diag(right[0]), op.DiagPart(x[0]), op.Cross(feed("vectors", normal(2, 3)), normal(2, 3))


def statistics():
    x = feed("points", [-4.3, -0.5, 1e-4, 0.3, 1, 2.5, 9, 40], [-2, 0, 0.5, 1.4616, 3.75, -7.9, 20, 1e-3], np.float32)
    yield each("Lgamma Digamma BesselI0 BesselI0e", x), op.Lgamma(x * 1e12)
    yield op.Erfinv(feed("shares", [-1, -0.9999, -0.3, 0, 0.7, 0.999, 1, 2], dtype=np.float32))
    yield op.AccumulateNV2([x, x, x], [8]), op.ApproximateEqual(x, tf.round(x), tolerance=0.01)


def bits():
    x = feed("numbers", [1.5, -3e38, 2e-38, 0, -0.0, np.inf], [-7, -np.inf, 1, -1, 0.1, 65504], np.float32)
    words = feed("words", [0x3FC00000, -(2**31), 0x7F800000, 0x7FC00000, -12345678, 0x00800001], dtype=np.int32)
    yield op.Bitcast(x, tf.int32), op.Bitcast(words, tf.float32), op.Bitcast(words, tf.uint32)
    yield op.Bitcast(op.Bitcast(x, tf.uint8), tf.int32), op.Bitcast(op.Bitcast(words, tf.int16)[:4, 1], tf.float16)


def quantized(values, dtype):
    return tf.constant(np.array(values).astype(dtype.as_numpy_dtype), dtype)


def stored_weights():
    levels = feed("levels", [[0, 1, 128], [200, 255, 7]], dtype=np.uint8)
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        for dtype, values in ((tf.quint8, [[0, 1, 128], [200, 255, 7]]), (tf.qint8, [[-128, 0, 127]])):
            yield op.Dequantize(quantized(values, dtype), -0.7, 1.9, mode=mode) * tf.cast(levels, tf.float32)
    yield op.Dequantize(quantized([[-5, 9], [3, 127]], tf.qint8), [-1.0, -4], [2.0, 3], "SCALED", True, 0)
