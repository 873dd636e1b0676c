"""NaN, infinities, ties, and values outside an operator's usual range."""

import numpy as np
import tensorflow as tf
from sketch import each, feed, op

NAN, INF = np.nan, np.inf


def edges():
    x = feed("x", [NAN, INF, -INF, 0, -0.0, 1], dtype=np.float32)
    yield op.Atan2(x[:, None], x), each("LowerBound UpperBound", [[-INF, 0, 0, INF]], x[None])
    yield op.Bucketize(x, boundaries=[-1.0, 0.0, 1.0])
    yield op.NonMaxSuppressionV2(np.float32([[i, 0, i + 1, 1] for i in range(4)]), x[:4], 4, 0.5)
    yield op.HSVToRGB(feed("hsv", [[1.3, 0.5, 1], [-0.2, 0.5, 1], [0.4, 2, 1], [1, 1, 1]], dtype=np.float32))
    parts = feed("parts", [[3e25, 3e-25, 0, 1e38, INF], [4e25, -4e-25, 0, 2e38, 1]], dtype=np.float32)
    z = tf.complex(parts[0], parts[1])
    yield op.Log(op.ComplexAbs(z)), op.Imag(op.RealDiv(tf.complex(parts[1, :2], 0.0), z[:2]))
    quarters = feed("quarters", np.arange(-30, 30) / 4, dtype=np.float32)
    for low, high, bits in [(-2.5, 4.5, 3), (-6.0, 6.0, 8)]:
        settings = {"num_bits": bits, "narrow_range": bits == 3}
        yield op.FakeQuantWithMinMaxArgs(quarters, low, high, **settings)
        yield op.FakeQuantWithMinMaxVars(quarters, low, high, **settings)
