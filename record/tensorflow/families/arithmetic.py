"""Elementwise operators, reductions and quantisation."""

from itertools import product

import numpy as np
import tensorflow as tf
from sketch import each, feed, integers, normal, op, uniform


def unary():
    x = feed("x", 3 * normal(2, 3), [[-2.5, -0.5, 0], [0.5, 1.5, 7], [-30, 30, -1]], np.float32)
    unit = feed("unit", uniform(-0.9, 0.9, 4), uniform(-0.9, 0.9, 2))
    odd = feed("odd", [np.inf, -np.inf, np.nan, 0, 1], [2, np.nan], np.float32)
    whole = feed("whole", [-7, 0, 3], [9, -1], np.int32)
    yield each("Abs Neg Sign Exp Erf Erfc Floor Ceil Round Rint Square Sin Cos Atan Sinh Cosh Asinh Expm1", x)
    yield each("Tanh Sigmoid Relu Relu6 Elu Selu Softplus Softsign Softmax LogSoftmax LeakyRelu Reciprocal Inv", x)
    yield each("Log Sqrt Rsqrt Acosh Log1p", tf.abs(x) + 1), each("Asin Acos Atanh Tan", unit)
    yield op.LeakyRelu(x, alpha=1.5), each("IsInf IsNan IsFinite Log1p Expm1", odd), op.LogicalNot(x > 0)
    yield each("Abs Neg Sign Square Round Invert Relu Relu6", whole), each("Abs Neg Sign", tf.cast(whole, tf.int64))
    yield [result * 1e7 for result in each("Log1p Expm1", unit * 1e-7)]
    yield each("Exp Log Sqrt Tanh Sigmoid Floor Erf Softplus", tf.cast(tf.abs(x), tf.float64))
    yield [op.Cast(x, dtype) for dtype in (tf.int32, tf.int64, tf.int8, tf.bool, tf.float64)]
    yield [op.Cast(whole * 50, dtype) for dtype in (tf.uint8, tf.int16, tf.bool, tf.float32)]
    yield op.Cast(op.Cast(x, tf.float16), tf.float32), op.Cast(x > 0, tf.float32)


def binary():
    x = feed("x", normal(2, 4), [[5.5, -5.5, 0, 0], [-5.5, 5.5, 3, -3], [0, 4, -4, 1]], np.float32)
    y = feed("y", normal(4), [2, 2, -2, -1.25], np.float32)
    zeros = feed("zeros", [0, 1, 0, 2], [3, 0, 0, 0], np.float32)
    i = feed("i", [[7, -7, 7, -7]], [[0, 6, -6, -1], [2**31 - 1, -(2**31), 5, 2**24 + 1]], np.int32)
    j = feed("j", [2, 2, -2, -2], [-3, 3, 3, 5], np.int32)
    comparisons = "Less LessEqual Greater GreaterEqual Equal NotEqual Maximum Minimum"
    divisions = "Div FloorDiv TruncateDiv Mod FloorMod TruncateMod"
    yield each(f"Add AddV2 Sub Mul RealDiv SquaredDifference Atan2 {comparisons} {divisions}", x, y)
    yield each("DivNoNan Atan2", x, zeros), each("Xdivy Xlogy", zeros, zeros), op.MulNoNan(1 / zeros, zeros)
    yield op.Xlog1py(zeros, zeros - 1)
    yield op.Pow(tf.abs(x) + 0.5, y), op.Pow(x, 3.0), op.Pow(j, tf.abs(j)), op.AddN([x, x * y, x])
    yield each(f"{comparisons} {divisions} BitwiseAnd BitwiseOr BitwiseXor", i, j)
    yield each(divisions, tf.cast(i, tf.int64) * (2**31 + 1), tf.cast(j, tf.int64))
    yield each("FloorDiv FloorMod AddV2 Mul Maximum", tf.cast(i, tf.uint8), tf.cast(j, tf.uint8))
    yield each("FloorDiv FloorMod", tf.shape(x)[0] - 4, 3), each("LogicalAnd LogicalOr Equal NotEqual", x > 0, y > 0)
    for dtype in (tf.int32, tf.int64, tf.uint8, tf.uint32):
        yield each("LeftShift RightShift", tf.cast(i, dtype), tf.constant([0, 1, 5, 70], dtype))
    yield op.ClipByValue(x, -1.0, 0.5), op.ClipByValue(x, y[0], y[0] + 1), op.ClipByValue(x, x * 0 + y, x * 0 + 3)
    yield op.ClipByValue(i, -2, 5), op.SelectV2(y > 0, x, 2.0), op.SelectV2(j > 0, i > 0, i < 0)
    yield [op.Select(condition, x, x * y) for condition in (x > 0, x[:, 0] > 0, y[0] > 0)]


def reductions():
    x = feed("x", normal(2, 3, 4), normal(1, 2, 4))
    i = feed("i", integers(-9, 9, 3, 4), [[1, 5, 5, -8], [-3, -3, -4, 0]], np.int32)
    axes = feed("axes", [0, -1], [1, 2], np.int32)
    empty = feed("empty", normal(2, 3), normal(0, 3))
    for axis, keep in ((1, False), ([0, -1], True), (tf.constant([], tf.int32), False)):
        yield each("Sum Mean Prod Max Min", x, axis, keep_dims=keep), each("Any All", x > -0.5, axis, keep_dims=keep)
    yield op.Sum(x, axes), op.Max(x, axes, keep_dims=True), op.EuclideanNorm(x, [1]), op.L2Loss(x)
    yield each("Sum Mean Prod Max Min ArgMax ArgMin", i, 1), each("Sum Prod Max Min", empty, 0)
    yield each("Any All", empty > 0, 0), each("Sum Max Min", tf.cast(i, tf.int64) * (2**33 + 1), 1)
    yield each("ArgMax ArgMin", x, -2, output_type=tf.int32), op.ArgMax(i > 0, 1)
    for exclusive, reverse in product((False, True), repeat=2):
        yield each("Cumsum Cumprod", tf.cast(i, tf.float32), -1, exclusive=exclusive, reverse=reverse)
    yield op.Cumsum(i, 0, reverse=True), op.Cumsum(x, axes[0]), op.Cumprod(x, 1, exclusive=True)
    yield op.TopKV2(x, 2), op.TopKV2(i, 3), op.TopKV2(x, axes[0] + 1, index_type=tf.int64)
    yield each("LowerBound UpperBound", tf.sort(i), i[:, 1:])
    yield op.SoftmaxCrossEntropyWithLogits(x[0], tf.nn.softmax(x[0] ** 2))
    yield op.SparseSoftmaxCrossEntropyWithLogits(x[0], i[:, 0] % 4)


def quantization():
    x = feed("x", 3 * normal(5, 3), [[-9, 0, 9], [0.5, 1.5, 2.5], [-0.5, -1.5, -2.5]], np.float32)
    low, high = feed("low", [-1, 0.3, -4], dtype=np.float32), feed("high", [2, 3, -0.5], dtype=np.float32)
    yield op.FakeQuantWithMinMaxArgs(x * 1.01), op.FakeQuantWithMinMaxArgs(x, min=-128, max=127)
    for attrs in ({}, {"num_bits": 4, "narrow_range": True}):
        yield [op.FakeQuantWithMinMaxVars(x * 1.01, low[k], high[k], **attrs) for k in range(3)]
        yield op.FakeQuantWithMinMaxVarsPerChannel(x * 1.01, low, high, **attrs)
        yield each("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", x * 1.01, -1.0, 2.0, **attrs)
    yield op.FakeQuantWithMinMaxVars(x, 0.0, 0.0), op.QuantizeAndDequantizeV3(x, -2.0, 3.1, 5)
    for mode in ("HALF_UP", "HALF_TO_EVEN"):
        yield op.QuantizeAndDequantizeV2(x, -128.0, 127.0, range_given=True, round_mode=mode)
    yield op.QuantizeAndDequantizeV2(x, 0.0, 2.1, range_given=True, signed_input=False)
    yield [op.QuantizeAndDequantizeV3(x * 1.01, low, high, 8, range_given=given, axis=1) for given in (False, True)]
